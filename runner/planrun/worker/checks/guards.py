"""Puts the arguments on the device between guard bands, which reveal writes out of bounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..arguments import Argument, Layout, bits

GUARD_BYTES = 1 << 16


class GuardedTensor:
    """A tensor on the device with known values before it, after it and in its gaps. Nothing may change those."""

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
        is_guard = torch.ones(self._first + self.span + margin, dtype=torch.bool)
        self._elements(is_guard).fill_(False)
        self._guard_indices = is_guard.nonzero().flatten()
        # Use random numbers: a NaN would survive a stray `+= 1`, and a fixed pattern a copy from another guard.
        noise = torch.rand(len(self._guard_indices), generator=torch.Generator().manual_seed(seed)) * 60 + 64
        self._guards = noise.to(torch.int8) if self._dtype == torch.bool else bits(noise.to(self._dtype))
        memory = torch.empty(len(is_guard), dtype=self._guards.dtype)
        memory[self._guard_indices] = self._guards
        self._allocation = self._with_values(memory, initial).to(device)
        self._make_tensor()

    def load(self, initial: torch.Tensor) -> None:
        """Put new values at the same addresses. The guards are not reset, so an earlier stray write still shows."""
        self._allocation.copy_(self._with_values(self._allocation.cpu(), initial))
        self._make_tensor()

    def snapshot(self) -> Callable[[], torch.Tensor]:
        """Return a function that restores the tensor's present contents on the device alone, and returns the tensor."""
        inside = self._allocation[self._first : self._first + self.span]
        kept = inside.clone()

        def restore() -> torch.Tensor:
            inside.copy_(kept)
            return self._make_tensor()

        return restore

    def read(self) -> tuple[torch.Tensor, list[int]]:
        """Return the contents, and the index of each overwritten guard, counted from the tensor's first element."""
        memory = self._allocation.cpu()
        strays = self._guard_indices[memory[self._guard_indices] != self._guards] - self._first
        return self._elements(memory).view(self._dtype), strays.tolist()

    def _make_tensor(self) -> torch.Tensor:
        """Make a new view, since a call may have changed the last one's shape or given it a gradient."""
        self.tensor = self._elements(self._allocation.view(self._dtype))
        return self.tensor

    def _with_values(self, memory: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        # torch refuses to write along a stride of 0, so write only its first element.
        once = tuple(slice(None) if stride else slice(1) for stride in self._strides)
        self._elements(memory)[once].copy_(bits(values)[once])
        return memory

    def _elements(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self._shape, self._strides, self._first)


class GuardedArguments:
    """A call's arguments, with a guarded copy of each tensor."""

    def __init__(self, arguments: Sequence[Argument], device: torch.device, guard_bytes: int = GUARD_BYTES) -> None:
        self._arguments = arguments
        tensors = [argument for argument in arguments if argument.is_tensor]
        self.tensors = {
            each.name: GuardedTensor(each.value, device, seed, each.layout, guard_bytes)
            for seed, each in enumerate(tensors)
        }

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
