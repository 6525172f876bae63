"""Checks the addresses of a launch's loads, stores and atomics against its tensors, and against one another."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from ...arguments import Layout
from ...protocol import TaskFailed
from .limits import place_in_kernel

Guarded = Callable[[], Iterable[torch.Tensor]]  # lists the check's arguments, whose storages hold guard bands too

_MOST_BYTES_FOLLOWED = 1 << 26


class _Region(NamedTuple):
    start: int
    end: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> _Region:
        """Return the memory from a tensor's first element to its last."""
        span = Layout(tensor.stride(), 0).span(tensor.shape)
        return cls(tensor.data_ptr(), tensor.data_ptr() + span * tensor.element_size())

    @classmethod
    def of_storage(cls, tensor: torch.Tensor) -> _Region:
        storage = tensor.untyped_storage()
        return cls(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


class Bounds:
    """The memory that one launch may touch."""

    def __init__(self, arguments: Mapping[str, Any], guarded: Guarded) -> None:
        self._tensors = dict(pair for name, value in arguments.items() for pair in _tensors_in(name, value))
        self._regions = {name: _Region.of(tensor) for name, tensor in self._tensors.items()}
        self._guarded = guarded
        self.makes_pointers = False  # from integers, which may be the address of any tensor
        self.synchronizes = False  # with an atomic on integers, as a lock or a counter does
        self._writers = {  # for each element, the program that last stored to it, counted from 1
            region: np.zeros((region.end - region.start) // self._tensors[name].element_size(), np.int32)
            for name, region in self._regions.items()
            if 0 < region.end - region.start <= _MOST_BYTES_FOLLOWED
        }
        self._programs: dict[str, int] = {}

    def check(self, addresses: Any, size: int, verb: str, program: Callable[[], str]) -> None:
        """Fail the check unless `size` bytes at each address are the launch's."""
        if not addresses.size:
            return
        first, last = int(addresses.min()), int(addresses.max())
        if region := next(
            (each for each in self._regions.values() if each.start <= first <= last <= each.end - size), None
        ):
            self._follow(region, addresses, verb, program())
            return
        strays = addresses[~_inside(addresses, size, self._regions.values())]
        if strays.size:
            strays = strays[~_inside(strays, size, self._buffers)]
        if strays.size and self.makes_pointers:
            strays = strays[_inside(strays, 1, self._arguments) & ~_inside(strays, size, self._arguments.values())]
        if strays.size:
            place = place_in_kernel(traceback.walk_stack(None))
            kind = "read" if verb == "reads" else "write"
            raise TaskFailed(
                f"a stray {kind} at {place}: program {program()} {verb} {self._show(int(strays.view(np.int64)[0]))}"
            )

    def _follow(self, region: _Region, addresses: Any, verb: str, program: str) -> None:
        """Fail the check if a program loads what another has stored, since a GPU runs them in any order."""
        if self.synchronizes or (writers := self._writers.get(region)) is None:
            return
        elements = (addresses.view(np.int64) - region.start) // ((region.end - region.start) // len(writers))
        number = self._programs.setdefault(program, len(self._programs) + 1)
        if verb == "writes":
            writers[elements] = number
        elif verb == "reads" and (others := (writers[elements] != 0) & (writers[elements] != number)).any():
            writer = list(self._programs)[writers[elements[others][0]] - 1]
            raise TaskFailed(
                f"a race in global memory at {place_in_kernel(traceback.walk_stack(None))}: program {program} reads "
                f"{self._show(int(addresses[others][0]), is_stray=False)}, and program {writer} writes it"
            )

    @functools.cached_property
    def _arguments(self) -> dict[_Region, _Region]:
        """The check's arguments, by their storages."""
        return {_Region.of_storage(tensor): _Region.of(tensor) for tensor in self._guarded()}

    @functools.cached_property
    def _buffers(self) -> list[_Region]:
        """What the launch's tensors are views of. A wrapper may pass `x[0]` for a kernel to walk on from there."""
        return [self._arguments.get(storage, storage) for storage in map(_Region.of_storage, self._tensors.values())]

    def _show(self, address: int, *, is_stray: bool = True) -> str:
        """Name an address by the nearest tensor."""
        storages = map(_Region.of_storage, self._tensors.values())
        if self.makes_pointers and not any(start <= address < end for start, end in storages):
            return f"the address {address:#x}, which is beside an argument of the call"
        distances = {name: max(start - address, address - end) for name, (start, end) in self._regions.items()}
        name = min(distances, key=distances.__getitem__)
        (start, end), tensor = self._regions[name], self._tensors[name]
        span = (end - start) // tensor.element_size()
        spread = "" if span == tensor.numel() else f" in the memory of {span}"
        index = ((end if is_stray and start <= address < end else address) - start) // tensor.element_size()
        return f"element {index} of {name}, which has {tensor.numel()}{spread}"


def _tensors_in(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _tensors_in(f"{name}[{index}]", item)
    elif hasattr(value, "base"):  # a tensor descriptor, or what `triton.reinterpret` gives
        yield from _tensors_in(name, value.base)


def _inside(addresses: Any, size: int, regions: Iterable[_Region]) -> Any:
    found = np.zeros(addresses.shape, bool)
    for start, end in regions:
        found |= (addresses.view(np.int64) >= start) & (addresses.view(np.int64) <= end - size)
    return found
