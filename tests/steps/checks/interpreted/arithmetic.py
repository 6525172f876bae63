"""Right kernels that Triton's own interpreter refuses or gets wrong."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda.libdevice import tanh


def rows(kernel, count, x, *arguments, dtype=None):
    """Launch one program, which writes `count` rows as long as x."""
    out = x.new_empty(count, x.numel(), dtype=dtype)
    kernel[[1]](out, x, *arguments, x.numel())
    return out


@triton.jit
def narrow_arithmetic(out, x, y, N: tl.constexpr):
    i = tl.arange(0, N)
    a, b = tl.load(x + i), tl.load(y + i)
    tl.store(out + i, a + b)
    tl.store(out + N + i, -a * 3)
    tl.store(out + 2 * N + i, tl.where(a < b, a, 0.5))
    tl.store(out + 3 * N + i, tl.fma(a, b, a))
    tl.store(out + 4 * N + i, tl.sum(a))
    tl.store(out + 5 * N + i, (i - 9).to(a.dtype))


@triton.jit
def narrow_dot(out, x, N: tl.constexpr):
    square = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    tl.store(out + square, tl.dot(tl.load(x + square), tl.load(x + square)))


@triton.jit
def casts(out, x, N: tl.constexpr):
    i = tl.arange(0, N)
    a = tl.load(x + i)
    tl.store(out + i, a.to(tl.bfloat16))
    tl.store(out + N + i, a.to(tl.float16))
    tl.store(out + 2 * N + i, a.to(tl.float8e5))
    tl.store(out + 3 * N + i, a.to(tl.bfloat16, fp_downcast_rounding="rtz"))
    tl.store(out + 4 * N + i, (a * 1e6).to(tl.float8e5))


def cast_by_torch(x):
    x = x.float()
    nearest = [x.to(dtype).float() for dtype in (torch.bfloat16, torch.float16, torch.float8_e5m2)]
    saturated = (x * 1e6).clamp(-57344, 57344).to(torch.float8_e5m2).float()
    return torch.stack([*nearest, (x.view(torch.int32) & -65536).view(torch.float32), saturated])


@triton.jit
def tally(sums, x, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.atomic_add(sums + i % 4, tl.load(x + i), mask=i >= 4)


@triton.jit
def library(out, x, N: tl.constexpr):
    i = tl.arange(0, N)
    a = tl.load(x + i)
    tl.store(out + i, libdevice.rsqrt(a * a))
    tl.store(out + N + i, tanh(a))
    tl.store(out + 2 * N + i, libdevice.pow(a, 3))
    tl.store(out + 3 * N + i, libdevice.erf(a) + libdevice.fast_dividef(a, 2.0) + libdevice.floor(a))
    tl.store(out + 4 * N + i, libdevice.round(i - 8.5))
    tl.store(out + 5 * N + i, tl.maximum(tl.log(a), -1.0))  # the logarithm is NaN for half of them


def library_by_torch(x):
    halves = torch.arange(len(x)) - 8.5
    rest = [halves + halves.sign() / 2, x.clamp(min=0).log().clamp(min=-1)]
    return torch.stack([1 / x.abs(), x.tanh(), x**3, x.erf() + x / 2 + x.floor(), *rest])


@triton.jit
def scalars(out, x, factor, is_on, big: tl.int64, N: tl.constexpr):
    i = tl.arange(0, N)
    a = tl.load(x + i)
    tl.store(out + i, a * factor.to(tl.float32))
    tl.store(out + N + i, tl.where(is_on, a, 0))
    tl.store(out + 2 * N + i, a * (big * big // 2**40))
    for row in range(3, 3 + is_on.to(tl.int32)):
        tl.store(out + row.to(tl.int64) * N + i, a)
    tl.store(out + 4 * N + i, tl.where(a > 0 and not a > 1, a, 0))
    tl.store(out + 5 * N + i, min(a, 0.5))
