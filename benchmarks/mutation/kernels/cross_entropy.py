"""The cross entropy of each row of logits, with its backward."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(logits_ptr, target_ptr, loss_ptr, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    logits = tl.load(logits_ptr + row * n + cols, mask=cols < n, other=-float("inf"))
    row_max = tl.max(logits, axis=0)
    total = tl.sum(tl.exp(logits - row_max), axis=0)
    chosen = tl.load(logits_ptr + row * n + tl.load(target_ptr + row))
    tl.store(loss_ptr + row, tl.log(total) - (chosen - row_max))


@triton.jit
def backward_kernel(dloss_ptr, logits_ptr, target_ptr, dlogits_ptr, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    mask = cols < n
    logits = tl.load(logits_ptr + row * n + cols, mask=mask, other=-float("inf"))
    row_max = tl.max(logits, axis=0)
    weights = tl.exp(logits - row_max)
    probabilities = weights / tl.sum(weights, axis=0)
    one_hot = tl.where(cols == tl.load(target_ptr + row), 1.0, 0.0)
    tl.store(dlogits_ptr + row * n + cols, (probabilities - one_hot) * tl.load(dloss_ptr + row), mask=mask)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target):
        logits, target = logits.contiguous(), target.contiguous()
        rows, n = logits.shape
        loss = logits.new_empty(rows)
        forward_kernel[(rows,)](logits, target, loss, n, BLOCK=triton.next_power_of_2(n))
        ctx.save_for_backward(logits, target)
        return loss

    @staticmethod
    def backward(ctx, dloss):
        logits, target = ctx.saved_tensors
        rows, n = logits.shape
        dlogits = torch.empty_like(logits)
        backward_kernel[(rows,)](dloss.contiguous(), logits, target, dlogits, n, BLOCK=triton.next_power_of_2(n))
        return dlogits, None
