"""Causal attention in float16, a block of keys at a time, with an online softmax."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(q_ptr, k_ptr, v_ptr, out_ptr, length, scale, DIM: tl.constexpr, BLOCK: tl.constexpr):
    block = tl.program_id(0)
    head = tl.program_id(1) * length * DIM
    rows = block * BLOCK + tl.arange(0, BLOCK)[:, None]
    dims = tl.arange(0, DIM)[None, :]
    q = tl.load(q_ptr + head + rows * DIM + dims, mask=rows < length, other=0.0)
    largest = tl.full((BLOCK,), -float("inf"), dtype=tl.float32)
    total = tl.zeros((BLOCK,), dtype=tl.float32)
    out = tl.zeros((BLOCK, DIM), dtype=tl.float32)
    for step in range(block + 1):
        keys = step * BLOCK + tl.arange(0, BLOCK)
        offsets = head + keys[:, None] * DIM + dims
        mask = keys[:, None] < length
        k = tl.load(k_ptr + offsets, mask=mask, other=0.0)
        v = tl.load(v_ptr + offsets, mask=mask, other=0.0)
        scores = tl.dot(q, tl.trans(k))
        scores = tl.where(rows >= keys[None, :], scores, -float("inf"))
        new_max = tl.maximum(largest, tl.max(scores, axis=1))
        weights = tl.exp((scores - new_max[:, None]) * scale)
        decay = tl.exp((largest - new_max) * scale)
        total = total * decay + tl.sum(weights, axis=1)
        out = out * decay[:, None] + tl.dot(weights.to(tl.float16), v)
        largest = new_max
    tl.store(out_ptr + head + rows * DIM + dims, out / total[:, None], mask=rows < length)


def attention(q, k, v):
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    heads, length, dim = q.shape
    out = torch.empty_like(q)
    kernel[(triton.cdiv(length, 32), heads)](q, k, v, out, length, dim**-0.5, DIM=dim, BLOCK=32)
    return out
