"""What each floating type can hold."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

import torch

from ..arguments import bits

_PIECE = 1 << 16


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
    return wide(tensor).abs().nan_to_num_(0, 0)


def pieces(flat: torch.Tensor) -> Iterator[slice]:
    """Cut a tensor into pieces whose temporaries stay in the cache. That is several times faster than all at once."""
    return (slice(start, start + _PIECE) for start in range(0, len(flat), _PIECE))


def largest_size(flat: torch.Tensor) -> float:
    return max((float(sizes_of(flat[piece]).max()) for piece in pieces(flat)), default=0.0)


def typical_size(tensor: torch.Tensor) -> float:
    """Return the median nonzero magnitude, or less if half of the values are as huge as a mask's -1e9."""
    flat = tensor.reshape(-1)
    if len(flat) > _PIECE:
        flat = flat[torch.randint(len(flat), [_PIECE], generator=torch.Generator())]
    sizes = sizes_of(flat)
    sizes = sizes[sizes != 0]
    return min(float(sizes.median()), 3 * float(sizes.kthvalue(len(sizes) // 4 + 1).values)) if len(sizes) else 0.0
