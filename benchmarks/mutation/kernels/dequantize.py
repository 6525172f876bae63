"""Unpacks 4-bit weights, two to a byte, and scales each group of them."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(packed_ptr, scales_ptr, out_ptr, n, group, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    byte = tl.load(packed_ptr + offsets // 2, mask=mask).to(tl.int32)
    nibble = (byte >> (offsets % 2 * 4)) & 15
    scale = tl.load(scales_ptr + offsets // group, mask=mask)
    tl.store(out_ptr + offsets, (nibble - 8.0) * scale, mask=mask)


def dequantize(packed, scales):
    groups, group = packed.shape[0], packed.shape[1] * 2
    out = torch.empty(groups, group, dtype=scales.dtype, device=scales.device)
    n = out.numel()
    kernel[(triton.cdiv(n, 512),)](packed.contiguous(), scales.contiguous(), out, n, group, BLOCK=512)
    return out
