"""Softmax of each row, with its backward. A row fits one block."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(x_ptr, y_ptr, row_stride, col_stride, n, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK).to(tl.int64)
    mask = cols < n
    x = tl.load(x_ptr + row * row_stride + cols * col_stride, mask=mask, other=-float("inf"))
    row_max = tl.max(x, axis=0)
    numerator = tl.exp(x - row_max)
    denominator = tl.sum(numerator, axis=0)
    tl.store(y_ptr + row * n + cols, numerator / denominator, mask=mask)


@triton.jit
def backward_kernel(dy_ptr, y_ptr, dx_ptr, n, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * n + cols
    mask = cols < n
    dy = tl.load(dy_ptr + offsets, mask=mask, other=0.0)
    y = tl.load(y_ptr + offsets, mask=mask, other=0.0)
    projection = tl.sum(dy * y, axis=0)
    tl.store(dx_ptr + offsets, y * (dy - projection), mask=mask)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        rows, n = x.shape
        y = x.new_empty(rows, n)
        forward_kernel[(rows,)](x, y, x.stride(0), x.stride(1), n, BLOCK=triton.next_power_of_2(n))
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        rows, n = y.shape
        dx = torch.empty_like(y)
        backward_kernel[(rows,)](dy.contiguous(), y, dx, n, BLOCK=triton.next_power_of_2(n))
        return dx
