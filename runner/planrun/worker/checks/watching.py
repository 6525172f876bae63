"""Watching the calls that a Python function makes to torch, for what would make a right answer prove nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..protocol import TaskError
from .gradients import written_backwards
from .trial import poisoned_allocations

_ALLOCATORS = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")


class ReferenceWatch(TorchFunctionMode):  # type: ignore[misc]
    """Ends a reference that takes a tensor's address, as the launch of a Triton kernel does."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if function is torch.Tensor.data_ptr:
            raise TaskError(
                f"{self._title} runs a kernel that is not torch's, such as Triton's, which cannot be its own reference",
                remedy="Give `equals` an expression in plain torch.",
            )
        return function(*args, **(kwargs or {}))


class CallWatch(TorchFunctionMode):  # type: ignore[misc]
    """Poisons the memory that the user's kernels get, and notes whether data leaves the device.

    The switch for poison also makes torch choose other algorithms, so it is off for torch's own operators: the check
    is of those that users get.
    """

    def __init__(self) -> None:
        super().__init__()
        self.to_host = ""  # the first call that brought a floating tensor from the device to the CPU
        self.took_address = False  # as the launch of a Triton kernel does

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if torch.compiler.is_compiling():
            return function(*args, **(kwargs or {}))
        self.took_address |= function is torch.Tensor.data_ptr
        with poisoned_allocations() if _allocates_for_the_user(function, args) else contextlib.nullcontext():
            result = function(*args, **(kwargs or {}))
        if _is_data(result) and result.is_cpu and any(_is_data(each) and not each.is_cpu for each in args):
            self.to_host = self.to_host or getattr(function, "__name__", str(function))
        return result


def _allocates_for_the_user(function: Callable[..., Any], args: Sequence[Any]) -> bool:
    if function is torch.autograd.grad:
        # A compiled backward refuses to run under another setting of the switch than its forward did.
        names = written_backwards(args[0])
        return bool(names) and "CompiledFunction" not in names
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return not str(function).startswith("aten.")
    return getattr(function, "__name__", "") in _ALLOCATORS


def _is_data(value: Any) -> bool:
    """Tell tensors to compute with from what code often reads back: a loss, or a list of lengths."""
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex()) and value.numel() > 1
