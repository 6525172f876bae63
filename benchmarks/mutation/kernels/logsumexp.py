"""Log-sum-exp of each row, in one pass with a running maximum."""

import triton
import triton.language as tl


@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    largest = -float("inf")
    total = 0.0
    for block in range(tl.cdiv(n, BLOCK)):
        cols = block * BLOCK + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * n + cols, mask=cols < n, other=-float("inf"))
        new_max = tl.maximum(largest, tl.max(x, axis=0))
        # A row may begin with masked logits.
        shift = tl.where(new_max == float("-inf"), 0.0, new_max)
        total = total * tl.exp(largest - shift) + tl.sum(tl.exp(x - shift), axis=0)
        largest = new_max
    tl.store(out_ptr + row, largest + tl.log(total))


def logsumexp(x):
    rows, n = x.shape
    out = x.new_empty(rows)
    kernel[(rows,)](x.contiguous(), out, n, BLOCK=256)
    return out
