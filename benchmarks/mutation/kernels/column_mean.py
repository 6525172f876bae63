"""The mean of each column in float16. Tiles add their sums to float32 by atomics."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x_ptr, sums_ptr, m, n, row_stride, col_stride, TILE: tl.constexpr):
    span = tl.arange(0, TILE).to(tl.int64)
    rows = tl.program_id(0) * TILE + span
    cols = tl.program_id(1) * TILE + span
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    x = tl.load(x_ptr + rows[:, None] * row_stride + cols[None, :] * col_stride, mask=mask, other=0.0)
    partial = tl.sum(x.to(tl.float32), axis=0)
    tl.atomic_add(sums_ptr + cols, partial, mask=cols < n)


def column_mean(x):
    m, n = x.shape
    sums = torch.zeros(n, dtype=torch.float32, device=x.device)
    kernel[(triton.cdiv(m, 32), triton.cdiv(n, 32))](x, sums, m, n, x.stride(0), x.stride(1), TILE=32)
    return (sums / m).to(x.dtype)
