"""Triton kernels, operators and modules for the search. Each takes a switch that makes it wrong."""

import copy

import torch
import triton
import triton.language as tl

CONFIGS = [triton.Config({"BLOCK": block}) for block in (256, 128, 64)]


@triton.autotune(CONFIGS, key=["count"])
@triton.jit
def twice_kernel(x, y, count, stride, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + index, 2 * tl.load(x + index * stride, mask=index < count), mask=index < count)


def twice(x, least_block=0):
    y, count = torch.empty(x.shape, dtype=x.dtype, device=x.device), x.numel()
    twice_kernel[lambda meta: (triton.cdiv(count, max(meta["BLOCK"], least_block)),)](x.contiguous(), y, count, 1)
    return y


def twice_by_its_stride(x):
    """Its offsets have 32 bits."""
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    twice_kernel.fn[(1,)](x, y, len(x), x.stride(0), 16)
    return y


@triton.jit
def dot_kernel(a, b, c, N: tl.constexpr):
    tile = tl.arange(0, N)[:, None] * N + tl.arange(0, N)
    tl.store(c + tile, tl.dot(tl.load(a + tile), tl.load(b + tile)))


def dot(a, b):
    c = torch.empty_like(a)
    dot_kernel[(1,)](a, b, c, len(a))
    return c


def as_pointer(x):
    """What a kernel sees that takes a tensor's address, and not its strides."""
    return x.as_strided([x.numel()], [1]).view(x.shape)


def refusing(x):
    assert x.is_contiguous(), "it takes no strides"
    return as_pointer(x)


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(context, x, read):
        context.read = read
        return 3 * x

    @staticmethod
    def backward(context, gradient):
        return 3 * context.read(gradient), None


def on_the_default_stream(x):
    with torch.cuda.stream(torch.cuda.default_stream()):
        return 2 * x


def define(name, fake):
    @torch.library.custom_op(f"search::{name}", mutates_args=())
    def row_sums(x: torch.Tensor) -> torch.Tensor:
        return x.sum(1)

    if fake:
        row_sums.register_fake(fake)


def wrong_gradient(module):
    module = copy.deepcopy(module)
    module.weight.register_hook(lambda gradient: 2 * gradient)
    return module
