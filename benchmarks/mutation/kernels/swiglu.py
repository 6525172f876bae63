"""silu(gate) * up, with its backward."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(gate_ptr, up_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    gate = tl.load(gate_ptr + offsets, mask=mask)
    up = tl.load(up_ptr + offsets, mask=mask)
    silu = gate * tl.sigmoid(gate)
    tl.store(out_ptr + offsets, silu * up, mask=mask)


@triton.jit
def backward_kernel(dy_ptr, gate_ptr, up_ptr, dgate_ptr, dup_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    dy = tl.load(dy_ptr + offsets, mask=mask)
    gate = tl.load(gate_ptr + offsets, mask=mask)
    up = tl.load(up_ptr + offsets, mask=mask)
    sigmoid = tl.sigmoid(gate)
    tl.store(dgate_ptr + offsets, dy * up * sigmoid * (1.0 + gate * (1.0 - sigmoid)), mask=mask)
    tl.store(dup_ptr + offsets, dy * (gate * sigmoid), mask=mask)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        gate, up = gate.contiguous(), up.contiguous()
        out = torch.empty_like(gate)
        n = gate.numel()
        forward_kernel[(triton.cdiv(n, 1024),)](gate, up, out, n, BLOCK=1024)
        ctx.save_for_backward(gate, up)
        return out

    @staticmethod
    def backward(ctx, dy):
        gate, up = ctx.saved_tensors
        dgate, dup = torch.empty_like(gate), torch.empty_like(up)
        n = gate.numel()
        backward_kernel[(triton.cdiv(n, 1024),)](dy.contiguous(), gate, up, dgate, dup, n, BLOCK=1024)
        return dgate, dup
