"""What each floating type can hold."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import torch

from ..arguments import bits


@functools.cache
def roundoff(dtype: torch.dtype) -> float:
    """Return the largest relative error of rounding to a type: half of its ulp at 1."""
    if dtype.is_complex:
        return float(torch.finfo(dtype).eps) / 2
    after_one = (bits(torch.ones(1, device="cpu").to(dtype)) + 1).view(dtype)  # finfo is wrong for float8_e5m2fnuz
    return (float(after_one.double()) - 1) / 2


def coarsest(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    """Return the least precise of these floating types, or float32 if there is none."""
    return max(dtypes, key=roundoff, default=torch.float32)


def underflow(dtype: torch.dtype) -> float:
    """Return the magnitude below which a GPU may give zero."""
    return 0.0 if dtype in (torch.float64, torch.complex128) else float(torch.finfo(torch.float32).tiny)


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def sizes_of(tensor: torch.Tensor) -> torch.Tensor:
    """Return each element's magnitude, with 0 for an infinity."""
    return wide(tensor).abs().nan_to_num(0, 0)


def typical_size(tensor: torch.Tensor) -> float:
    """Return the median nonzero magnitude, or less if half of the values are as huge as a mask's -1e9."""
    sizes = sizes_of(tensor).flatten()
    sizes = sizes[sizes != 0]
    if not (count := sizes.numel()):
        return 0.0
    if count > 1 << 16:
        sizes = sizes[torch.randint(count, [count := 1 << 14], generator=torch.Generator())]
    return min(float(sizes.median()), 3 * float(sizes.kthvalue(count // 4 + 1).values))
