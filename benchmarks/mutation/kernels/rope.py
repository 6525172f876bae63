"""Rotary position embedding, which turns each pair of a head's two halves."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x_ptr, cos_ptr, sin_ptr, out_ptr, heads, half, HEADS: tl.constexpr, HALF: tl.constexpr):
    token = tl.program_id(0)
    head = tl.arange(0, HEADS)[:, None]
    pair = tl.arange(0, HALF)[None, :]
    cos = tl.load(cos_ptr + token * half + pair, mask=pair < half)
    sin = tl.load(sin_ptr + token * half + pair, mask=pair < half)
    offsets = (token * heads + head) * 2 * half + pair
    mask = (head < heads) & (pair < half)
    first = tl.load(x_ptr + offsets, mask=mask)
    second = tl.load(x_ptr + offsets + half, mask=mask)
    tl.store(out_ptr + offsets, first * cos - second * sin, mask=mask)
    tl.store(out_ptr + offsets + half, second * cos + first * sin, mask=mask)


def rope(x, cos, sin):
    x, cos, sin = x.contiguous(), cos.contiguous(), sin.contiguous()
    tokens, heads, half = x.shape[0], x.shape[1], cos.shape[-1]
    out = torch.empty_like(x)
    blocks = {"HEADS": triton.next_power_of_2(heads), "HALF": triton.next_power_of_2(half)}
    kernel[(tokens,)](x, cos, sin, out, heads, half, **blocks)
    return out
