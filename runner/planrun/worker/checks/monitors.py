"""Intercepts a `function`'s calls to torch, to catch cases where a right answer would prove nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..arguments import poisoned_allocations
from ..protocol import TaskError
from .gradients import custom_backwards
from .operators import Operators, is_custom

_ALLOCATORS = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")


class ReferenceMonitor(TorchFunctionMode):  # type: ignore[misc]
    """Rejects a reference that launches a custom kernel. The sign is `data_ptr()`, which Triton calls to launch."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.data_ptr:
            raise TaskError(
                f"{self._title} runs a kernel that is not torch's, such as Triton's, which cannot be its own reference",
                remedy="Give `equals` an expression in plain torch.",
            )
        return function(*args, **(kwargs or {}))


class CallMonitor(TorchFunctionMode):  # type: ignore[misc]
    """Poisons the memory that the user's kernels allocate, and records whether data leaves the device.

    Poisoning needs torch's deterministic mode, which also changes its algorithms. So torch's own operators run without.
    """

    def __init__(self, operators: Operators) -> None:
        super().__init__()
        self.operators = operators
        self.to_host = ""  # the first call that brought a floating tensor from the device to the CPU

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_compiling():
            return function(*args, **(kwargs or {}))
        self.operators.record(function, args, kwargs or {})
        with poisoned_allocations() if _allocates_for_the_user(function, args) else contextlib.nullcontext():
            result = function(*args, **(kwargs or {}))
        if _is_data(result) and result.is_cpu and any(_is_data(each) and not each.is_cpu for each in args):
            self.to_host = self.to_host or getattr(function, "__name__", str(function))
        return result


def _allocates_for_the_user(function: Callable[..., Any], args: Sequence[Any]) -> bool:
    if function is torch.autograd.grad:
        # A compiled backward refuses to run if deterministic mode has changed since its forward.
        names = custom_backwards(args[0])
        return bool(names) and "CompiledFunction" not in names
    return is_custom(function) or getattr(function, "__name__", "") in _ALLOCATORS


def _is_data(value: Any) -> bool:
    """Return whether this is bulk floating-point data, unlike a loss or lengths, which right code often reads back."""
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex()) and value.numel() > 1
