"""An autotuned product in float16, of matrices with any strides."""

import triton
import triton.language as tl


@triton.autotune([triton.Config({"TILE": 32}, num_warps=2), triton.Config({"TILE": 64})], key=["m", "n", "k"])
@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, m, n, k, stride_am, stride_ak, stride_bk, stride_bn, TILE: tl.constexpr):
    span = tl.arange(0, TILE).to(tl.int64)
    rows = tl.program_id(0) * TILE + span[:, None]
    cols = tl.program_id(1) * TILE + span[None, :]
    total = tl.zeros((TILE, TILE), dtype=tl.float32)
    for tile in range(tl.cdiv(k, TILE)):
        inner = tile * TILE + span
        a_mask = (rows < m) & (inner[None, :] < k)
        b_mask = (inner[:, None] < k) & (cols < n)
        a = tl.load(a_ptr + rows * stride_am + inner[None, :] * stride_ak, mask=a_mask, other=0.0)
        b = tl.load(b_ptr + inner[:, None] * stride_bk + cols * stride_bn, mask=b_mask, other=0.0)
        total = total + tl.dot(a, b)
    c_mask = (rows < m) & (cols < n)
    tl.store(c_ptr + rows * n + cols, total.to(tl.float16), mask=c_mask)


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)

    def grid(meta):
        return triton.cdiv(m, meta["TILE"]), triton.cdiv(n, meta["TILE"])

    kernel[grid](a, b, c, m, n, k, a.stride(0), a.stride(1), b.stride(0), b.stride(1))
    return c
