"""Makes a large tensor by repeating a small one, and folds a large result back. A reproducer holds this source."""

from __future__ import annotations

import torch


def repeated(small: torch.Tensor, shape: list[int]) -> torch.Tensor:
    """Repeat a tensor until it has this shape."""
    for dim, size in reversed(list(enumerate(shape))):
        if size != small.shape[dim]:
            times = [-(-size // small.shape[dim]) if each == dim else 1 for each in range(len(shape))]
            small = small.repeat(times).narrow(dim, 0, size)
    return small.contiguous()


def extremes(large: torch.Tensor, shape: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the least and the greatest of each element's repeats, in the shape of what was repeated."""
    dims = [dim for dim, size in enumerate(shape) if size != large.shape[dim]]
    if not dims:
        return large, large
    dim, period = dims[0], shape[dims[0]]
    # In pieces, since a reduction may itself be wrong past 2**31 elements.
    whole, step = large.shape[dim] // period * period, max(1, 2**28 * large.shape[dim] // large.numel() // period)
    pieces = large.narrow(dim, 0, whole).unflatten(dim, [-1, period]).split(step, dim)
    last = large.narrow(dim, large.shape[dim] - period, period).roll(large.shape[dim] - whole, dim)
    ends = torch.stack([last, *(end for piece in pieces for end in piece.aminmax(dim=dim))]).aminmax(dim=0)
    return extremes(ends.min, shape)[0], extremes(ends.max, shape)[1]
