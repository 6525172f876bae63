"""Kernels that the interpreter cannot run, and mistakes that must not pass for those."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def add_one(x, HOW: tl.constexpr):
    a = tl.load(x + tl.arange(0, 16))
    if HOW == "assembly":
        a = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [a], tl.float32, True, 1)
    if HOW == "libdevice":
        a = libdevice.add_rz(a, 0.0)
    if HOW == "warps":
        a += 0 * tl.extra.cuda.num_warps()
    if HOW == "misspelt":
        a = libdevice.tahn(a)
    if HOW == "shapes":
        a += tl.arange(0, 8)
    if HOW == "asserted":
        tl.static_assert(HOW == "plain", "only plain")
    tl.store(x + tl.arange(0, 16), a + 1)


@triton.jit
def padded(x):
    tl.load(tl.make_block_ptr(x, (8,), (1,), (0,), (16,), (0,)), boundary_check=(0,), padding_option="nan")


def in_a_graph(x):
    @torch.library.triton_op("unusual::plus_one", mutates_args=())
    def plus_one(x: torch.Tensor) -> torch.Tensor:
        torch.library.wrap_triton(add_one)[(1,)](y := x.clone(), "plain")
        return y

    return torch.compile(lambda x: plus_one(x), backend="eager")(x)
