import os
from contextlib import nullcontext
from unittest import SkipTest

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

KERNELS = {
    "flash": (SDPBackend.FLASH_ATTENTION, torch.backends.cuda.flash_sdp_enabled),
    "efficient": (SDPBackend.EFFICIENT_ATTENTION, torch.backends.cuda.mem_efficient_sdp_enabled),
    "cudnn": (SDPBackend.CUDNN_ATTENTION, torch.backends.cuda.cudnn_sdp_enabled),
    "onednn": (SDPBackend.OVERRIDEABLE, torch._C._get_overrideable_sdp_enabled),
    "math": (SDPBackend.MATH, torch.backends.cuda.math_sdp_enabled),
}
kernel = "math"


def choose_kernel(name, backend):
    global kernel
    kernel = name
    if backend == "rocm":  # without this, torch has no fused attention for several Radeons
        os.environ.setdefault("TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL", "1")


def attention(q, k, v, mask, bias):
    options = {"is_causal": mask == "causal", "enable_gqa": q.shape[1] != k.shape[1]}
    if mask in ("boolean", "additive"):
        seen = (bias > -0.5) | (torch.arange(k.shape[2]) == 0)  # every query sees a key
        options["attn_mask"] = seen if mask == "boolean" else bias.detach()
    chosen, is_enabled = KERNELS[kernel]
    if q.dtype == torch.float64:  # the reference is fused too, and so shows what rounding does to such a kernel
        choice = sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH])
    else:  # torch chooses, if a workaround has turned the kernel off
        choice = sdpa_kernel(chosen) if is_enabled() else nullcontext()
    try:
        with choice:
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, **options)
    except RuntimeError as error:
        if str(error).startswith(("No available kernel", "No viable backend")):
            raise SkipTest(f"this torch has no {kernel} attention for these arguments here") from None
        raise
