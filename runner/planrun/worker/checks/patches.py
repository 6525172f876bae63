"""Confines what a `function`'s source does to torch itself to the call, so that it cannot alter its own reference."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch

from ..protocol import TaskError


class Patches:
    """The functions of torch that have been replaced since this was made."""

    def __init__(self) -> None:
        layers: list[Any] = [
            each for each in vars(torch.nn).values() if isinstance(each, type) and issubclass(each, torch.nn.Module)
        ]
        modules = (torch, torch.nn, torch.nn.functional, torch.linalg, torch.special, torch.fft, math)
        self._originals: dict[Any, dict[str, Any]] = {module: dict(vars(module)) for module in modules}
        self._originals.update({each: {"forward": each.forward} for each in layers})
        self._originals[torch.Tensor] = {**vars(torch._C.TensorBase), **vars(torch.Tensor)}
        self._kernels = set(getattr(torch.library, "_impls", ()))
        self._patches: dict[tuple[Any, str], Any] = {}

    def take_back(self) -> None:
        """Put the originals back, and keep what replaced them for `applied`."""
        for owner, originals in self._originals.items():
            for name, now in list(vars(owner).items()):
                if now is not (original := originals.get(name, now)) and callable(original):
                    self._patches[owner, name] = now
                    setattr(owner, name, original)
        for kernel in set(getattr(torch.library, "_impls", ())) - self._kernels:
            library, name, key = kernel.split("/")
            if library == "aten" and key.startswith(("CPU", "Composite")):
                raise TaskError(
                    f"the source replaces torch's own {name} on the CPU, where the reference is computed",
                    remedy="Call your function directly, or register it for the GPU alone.",
                )

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        for (owner, name), patch in self._patches.items():
            setattr(owner, name, patch)
        try:
            yield
        finally:
            for owner, name in self._patches:
                setattr(owner, name, self._originals[owner][name])
