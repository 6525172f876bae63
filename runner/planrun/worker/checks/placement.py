"""The arguments as the code under test gets them: on the device, between guard bands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..arguments import Argument, Layout, bits

GUARD_BYTES = 1 << 16


class GuardedTensor:
    """A tensor on the device, within an allocation whose ends must stay as they are, as must any gaps in it."""

    def __init__(
        self,
        initial: torch.Tensor,
        device: torch.device,
        seed: int,
        layout: Layout | None = None,
        guard_bytes: int = GUARD_BYTES,
    ) -> None:
        self._shape, self._dtype = initial.shape, initial.dtype
        self._strides, offset = layout or Layout(torch.empty(initial.shape, device="meta").stride(), 0)
        margin = guard_bytes // initial.element_size()
        last = sum((size - 1) * stride for size, stride in zip(self._shape, self._strides, strict=True))
        self.span = last + 1 if initial.numel() else 0  # from the first element to the last, with the gaps
        self._first = margin + offset
        is_guard = torch.ones(self._first + self.span + margin, dtype=torch.bool)
        self._elements(is_guard).fill_(False)
        self._guard_indices = is_guard.nonzero().flatten()
        # Ordinary numbers that differ from tensor to tensor. A NaN would hide a stray `+= 1`, and a pattern a copy.
        noise = torch.rand(len(self._guard_indices), generator=torch.Generator().manual_seed(seed)) * 60 + 64
        self._guards = noise.to(torch.int8) if self._dtype == torch.bool else bits(noise.to(self._dtype))
        memory = torch.empty(len(is_guard), dtype=self._guards.dtype)
        memory[self._guard_indices] = self._guards
        self._allocation = self._with_values(memory, initial).to(device)
        self._make_tensor()

    def load(self, initial: torch.Tensor) -> None:
        """Put other values at the same addresses. A write that has strayed stays there to be found."""
        self._allocation.copy_(self._with_values(self._allocation.cpu(), initial))
        self._make_tensor()

    def keep(self) -> Callable[[], None]:
        """Return the means to put back, on the device alone, what the tensor holds now."""
        inside = self._allocation[self._first : self._first + self.span]
        kept = inside.clone()

        def put_back() -> None:
            inside.copy_(kept)
            self._make_tensor()

        return put_back

    def read(self) -> tuple[torch.Tensor, list[int]]:
        """Return the contents, and the places outside them that were written, counted from the first element."""
        memory = self._allocation.cpu()
        strays = self._guard_indices[memory[self._guard_indices] != self._guards] - self._first
        return self._elements(memory).view(self._dtype), strays.tolist()

    def _make_tensor(self) -> None:
        """Make a new view, since a call may have changed the last one's shape or given it a gradient."""
        self.tensor = self._elements(self._allocation.view(self._dtype))

    def _with_values(self, memory: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        # torch refuses to write along a stride of 0, where one write does for all.
        once = tuple(slice(None) if stride else slice(1) for stride in self._strides)
        self._elements(memory)[once].copy_(bits(values)[once])
        return memory

    def _elements(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self._shape, self._strides, self._first)


def own_allocation(argument: Argument, device: torch.device) -> torch.Tensor:
    """Copy a tensor to memory that ends with its last element, since guard bands would hide it from a sanitizer."""
    return GuardedTensor(argument.value, device, 0, argument.layout, guard_bytes=0).tensor


class Placed:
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
        """Put other values of the same arguments at the same addresses."""
        for argument in arguments:
            if argument.is_tensor:
                self.tensors[argument.name].load(argument.value)

    def keep(self) -> Callable[[], dict[str, Any]]:
        """Return the means to have the arguments again as they are now, whatever a call has done to them."""
        kept = [guarded.keep() for guarded in self.tensors.values()]

        def renew() -> dict[str, Any]:
            for put_back in kept:
                put_back()
            return self.values()

        return renew
