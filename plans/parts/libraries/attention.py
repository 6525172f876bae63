import os
from unittest import SkipTest

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

ENABLE = {
    "flash": torch.backends.cuda.enable_flash_sdp,
    "efficient": torch.backends.cuda.enable_mem_efficient_sdp,
    "cudnn": torch.backends.cuda.enable_cudnn_sdp,
    "onednn": torch._C._set_sdp_use_overrideable,
}
kernel = "math"


def choose_kernel(name, backend):
    global kernel
    kernel = name
    for each, enable in ENABLE.items():
        enable(each == name)
    if backend == "rocm":  # without this, torch has no fused attention for several Radeons
        os.environ.setdefault("TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL", "1")


def attention(q, k, v, mask, bias):
    """Call the chosen kernel, or math once a workaround has turned that off."""
    options = {"is_causal": mask == "causal", "enable_gqa": q.shape[1] != k.shape[1]}
    if mask in ("boolean", "additive"):
        seen = (bias.detach() > -0.5) | (torch.arange(k.shape[2]) == 0)  # every query sees a key
        options["attn_mask"] = seen if mask == "boolean" else bias.detach()
    if q.dtype == torch.float64:  # the reference is fused too, and so shows what rounding does to such a kernel
        with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
            return scaled_dot_product_attention(q, k, v, **options)
    torch.backends.cuda.enable_math_sdp(not is_fused())
    try:
        return scaled_dot_product_attention(q, k, v, **options)
    except RuntimeError as error:
        if str(error).startswith(("No available kernel", "No viable backend")):
            raise SkipTest(f"this torch has no {kernel} attention for these arguments here") from None
        raise


def is_fused():
    cuda = torch.backends.cuda
    flags = cuda.flash_sdp_enabled(), cuda.mem_efficient_sdp_enabled(), cuda.cudnn_sdp_enabled()
    return any(flags) or torch._C._get_overrideable_sdp_enabled()
