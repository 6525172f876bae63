"""RMS norm in float16, as a custom operator."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x_ptr, w_ptr, y_ptr, n, eps, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * n + cols
    mask = cols < n
    x = tl.load(x_ptr + offsets, mask=mask, other=0.0).to(tl.float32)
    mean_square = tl.sum(x * x, axis=0) / n
    scale = 1.0 / tl.sqrt(mean_square + eps)
    w = tl.load(w_ptr + cols, mask=mask)
    tl.store(y_ptr + offsets, x * scale * w, mask=mask)


@torch.library.custom_op("kernels::rms_norm", mutates_args=())
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    rows, n = x.shape
    y = x.new_empty(rows, n)
    kernel[(rows,)](x.contiguous(), weight.contiguous(), y, n, eps, BLOCK=triton.next_power_of_2(n))
    return y


@rms_norm.register_fake
def _(x, weight, eps):
    return x.new_empty(x.shape)
