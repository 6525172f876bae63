"""Computes the common functions of libdevice, which the interpreter lacks, with torch in float64."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from .limits import Lacking

_AS_IN_TORCH = """
    abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 expm1 floor fmod hypot i0
    isfinite isinf isnan ldexp lgamma log log10 log1p log2 pow rsqrt signbit sin sinh sqrt tan tanh trunc
    add sub mul div
"""
_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(torch, name) for name in _AS_IN_TORCH.split()},
    **dict.fromkeys(("rint", "llrint", "nearbyint"), torch.round),
    **dict.fromkeys(("round", "llround"), lambda x: (x.abs() + 0.5).floor().copysign(x)),
    **dict.fromkeys(("powi", "pown"), torch.pow),
    "cbrt": lambda x: (x.abs() ** (1 / 3)).copysign(x),
    "divide": torch.div,
    "erfcx": torch.special.erfcx,
    "exp10": lambda x: 10**x,
    "finite": torch.isfinite,
    "fma": lambda x, y, z: x * y + z,
    "normcdf": torch.special.ndtr,
    "normcdfinv": torch.special.ndtri,
    "rcp": torch.reciprocal,
    "saturate": lambda x: x.nan_to_num().clamp(0, 1),
}
# A symbol has the vendor's prefix, and its type as a letter on either side or as a suffix: __nv_fdiv_rn, __nv_erff.
_SYMBOL = re.compile(rf"__(?:nv|ocml|triton_hip)_(?:fast_)?[fd]??({'|'.join(_FUNCTIONS)})[fd]?(?:_rn|_f32|_f64)?")


def compute(symbol: str, arguments: Sequence[Any]) -> Any:
    """Call the function that has this symbol in a vendor's library on arrays."""
    if not (found := _SYMBOL.fullmatch(symbol)):
        raise Lacking(f"libdevice's {symbol}")
    return _FUNCTIONS[found[1]](*(torch.from_numpy(np.array(each, np.float64)) for each in arguments)).numpy()


def install() -> None:
    """Bind the vendors' builtins to the interpreter, and fill `tl.extra.libdevice`, which a compiler would replace."""
    neutral = importlib.import_module("triton.language.extra.libdevice")
    # NVIDIA's come last, and so win. A vendor may build Triton without the other's.
    for vendor in (getattr(tl.extra, name) for name in ("hip", "cuda") if hasattr(tl.extra, name)):
        vars(neutral).update(_bind(vendor.libdevice))
        _bind(vendor)


def _bind(module: ModuleType) -> dict[str, Any]:
    bound = {
        name: functools.partial(member, _semantic=interpreter.interpreter_semantic)
        for name, member in vars(module).items()
        if tl.core.is_builtin(member)
    }
    vars(module).update(bound)
    return bound
