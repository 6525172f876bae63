"""Kernels that the interpreter cannot run, and mistakes that must not pass for those."""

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
