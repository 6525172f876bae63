import os
from unittest import SkipTest

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

KERNELS = {
    "flash": "FLASH_ATTENTION",
    "efficient": "EFFICIENT_ATTENTION",
    "cudnn": "CUDNN_ATTENTION",
    "onednn": "OVERRIDEABLE",
    "math": "MATH",
}
kernel = "math"


def choose_kernel(name, backend):
    global kernel
    kernel = name
    if backend == "rocm":  # without this, torch has no fused attention for several Radeons
        os.environ.setdefault("TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL", "1")


def attention(q, k, v, **options):
    is_reference = q.dtype == torch.float64
    with sdpa_kernel(getattr(SDPBackend, KERNELS["math" if is_reference else kernel])):
        try:
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, **options)
        except RuntimeError as error:
            if str(error).startswith(("No available kernel", "No viable backend")):
                raise SkipTest(f"this torch has no {kernel} attention for these arguments here") from None
            raise
