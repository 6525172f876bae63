"""Puts the arguments on the device between guard bands, which reveal writes out of bounds."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch

from ..arguments import Argument, Layout, bits

GUARD_BYTES = 1 << 16
_PERIOD = 65521  # of the guards' values: a prime, so that no stride meets the same value again
_MOST_GAPS = 1 << 24  # elements; wider gaps are not guarded, and their memory is never touched


class GuardedTensor:
    """A tensor on the device with known values before it, after it and in its gaps. Nothing may change those."""

    _all: ClassVar[weakref.WeakSet[GuardedTensor]] = weakref.WeakSet()

    def __init__(
        self,
        initial: torch.Tensor,
        device: torch.device,
        seed: int,
        layout: Layout | None = None,
        guard_bytes: int = GUARD_BYTES,
    ) -> None:
        self._shape, self._dtype = initial.shape, initial.dtype
        layout = layout or Layout(torch.empty(initial.shape, device="meta").stride(), 0)
        self._strides, self.span = layout.strides, layout.span(initial.shape)
        margin = guard_bytes // initial.element_size()
        self._first = margin + layout.offset
        end = self._first + self.span
        self._is_sparse = self.span - initial.numel() > max(_MOST_GAPS, initial.numel())
        windows = [(0, self._first), (end, end + margin)] if self._is_sparse else [(0, end + margin)]
        self._guards = {start: _guards(self._dtype, seed, stop - start) for start, stop in windows}
        self._allocation = torch.empty(end + margin, dtype=self._guards[0].dtype, device=device)
        for start, guards in self._guards.items():
            self._allocation[start : start + len(guards)].copy_(guards)
        self.load(initial)
        self._all.add(self)

    @classmethod
    def in_use(cls) -> list[torch.Tensor]:
        return [each.tensor for each in cls._all]

    def load(self, initial: torch.Tensor) -> None:
        """Put new values at the same addresses. The guards are not reset, so an earlier stray write still shows."""
        self._distinct(self._elements(self._allocation)).copy_(self._distinct(bits(initial)))
        self._make_tensor()

    def snapshot(self) -> Callable[[], torch.Tensor]:
        """Return a function that restores the tensor's present contents on the device alone, and returns the tensor."""
        inside = self._distinct(self._elements(self._allocation))
        kept = inside.clone()

        def restore() -> torch.Tensor:
            inside.copy_(kept)
            return self._make_tensor()

        return restore

    def clear(self) -> None:
        self._distinct(self._elements(self._allocation)).zero_()

    def read(self) -> tuple[torch.Tensor, list[int]]:
        """Return the contents, and the index of each overwritten guard, counted from the tensor's first element."""
        strays = []
        for start, guards in self._guards.items():
            is_changed = self._allocation[start : start + len(guards)].cpu() != guards
            if not self._is_sparse:
                self._elements(is_changed).fill_(False)
            strays += (is_changed.nonzero().flatten() + start - self._first).tolist()
        return self._elements(self._allocation).cpu().view(self._dtype), strays

    def _make_tensor(self) -> torch.Tensor:
        """Make a new view, since a call may have changed the last one's shape or given it a gradient."""
        self.tensor = self._elements(self._allocation.view(self._dtype))
        return self.tensor

    def _distinct(self, tensor: torch.Tensor) -> torch.Tensor:
        """Keep only the first element along a stride of 0, since torch refuses to write along one."""
        return tensor[tuple(slice(None) if stride else slice(1) for stride in self._strides)]

    def _elements(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self._shape, self._strides, self._first)


class GuardedArguments:
    """A call's arguments, with a guarded copy of each tensor."""

    def __init__(self, arguments: Sequence[Argument], device: torch.device, guard_bytes: int = GUARD_BYTES) -> None:
        self._arguments = arguments
        self.tensors: dict[str, GuardedTensor] = {}
        for seed, each in enumerate(argument for argument in arguments if argument.is_tensor):
            shared = self.tensors.get(each.alias_of)
            self.tensors[each.name] = shared or GuardedTensor(each.value, device, seed, each.layout, guard_bytes)

    def values(self) -> dict[str, Any]:
        """Return every argument by its name, in order."""
        return {each.name: self.tensors[each.name].tensor if each.is_tensor else each.value for each in self._arguments}

    def load(self, arguments: Sequence[Argument]) -> None:
        """Put new values of the same arguments at the same addresses."""
        for argument in arguments:
            if argument.is_tensor:
                self.tensors[argument.name].load(argument.value)

    def snapshot(self) -> Callable[[], dict[str, Any]]:
        """Return a function that undoes whatever a call has done to the arguments, and returns them."""
        restorers = {name: guarded.snapshot() for name, guarded in self.tensors.items()}
        return lambda: self.values() | {name: restore() for name, restore in restorers.items()}


def _guards(dtype: torch.dtype, seed: int, count: int) -> torch.Tensor:
    return _period(dtype, seed).repeat(count // _PERIOD + 1)[:count]


@functools.cache
def _period(dtype: torch.dtype, seed: int) -> torch.Tensor:
    # Use random numbers: a NaN would survive a stray `+= 1`, and a fixed pattern a copy from another guard.
    noise = torch.rand(_PERIOD, dtype=torch.float32, generator=torch.Generator().manual_seed(seed)) * 60 + 64
    return noise.to(torch.int8) if dtype == torch.bool else bits(noise.to(dtype))
