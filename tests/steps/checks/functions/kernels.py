"""Triton kernels, right and wrong. The plan expects the lines that are marked."""

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=["count"])
@triton.jit
def scale_kernel(x, y, factor, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + index, tl.load(x + index, mask=index < count) * factor, mask=index < count)


@triton.jit
def misspelt_kernel(x):
    index = tl.arange(0, 16)
    tl.store(x + index, tl.lode(x + index))  # line 20


def scale(x, factor, out=None, extra=0):
    out = torch.empty_like(x) if out is None else out
    count = x.numel() + extra
    scale_kernel[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](x, out, factor, count)
    return out


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor, backward_factor, backward_extra):
        context.settings = {"factor": backward_factor, "extra": backward_extra}
        return scale(x, factor)

    @staticmethod
    def backward(context, upstream):
        return scale(upstream.contiguous(), **context.settings), None, None, None
