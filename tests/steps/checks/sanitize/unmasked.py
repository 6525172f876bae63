import torch
import triton
import triton.language as tl


@triton.jit
def _copy(x, y, count, readable, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at, mask=at < readable)
    tl.store(y + at, values, mask=at < count)


def copy(x, readable):
    y = torch.empty_like(x)
    _copy[(1,)](x, y, len(x), readable, BLOCK=128)
    return y
