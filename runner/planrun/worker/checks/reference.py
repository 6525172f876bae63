"""Computes the expected results: on the CPU in float64, and again with torch on the device as a cross-check."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..arguments import Argument, evaluate, is_fp8
from ..protocol import NotPassed, TaskError, TaskFailed, describe

# Each tensor of a value, by the name that a message gives it: `c`, or `result[1]`.
Tensors = dict[str, torch.Tensor]

_NOT_ON_THE_DEVICE = re.compile(r"not implemented for|Could not run '|Expected all tensors|can't convert \w+:\d")


class Reference(NamedTuple):
    """A way to compute the expected results from the arguments."""

    title: str  # for messages: "the reference for c, `a @ b`,"
    # Takes copies of the arguments by name, and returns the expected values by name. A tensor argument's name
    # stands for its contents after the call. Any other name, such as `result`, stands for a returned value.
    compute: Callable[[dict[str, Any]], Mapping[str, Any]]
    # False if this is the code under test itself, which is then computed only on the CPU.
    is_independent: bool = True


def from_equals(equals: Mapping[str, str]) -> list[Reference]:
    """Return a reference for each expression."""

    def reference(name: str, expression: str) -> Reference:
        title = f"the reference for {name}, `{expression}`,"
        return Reference(title, lambda copies: {name: evaluate(expression, copies)})

    return [reference(name, expression) for name, expression in equals.items()]


def on_cpu(reference: Reference, arguments: Sequence[Argument]) -> dict[str, Tensors]:
    """Compute a reference on the CPU, in float64. Return the tensors of each of its values."""
    try:
        with _default_dtype(torch.float64):
            values = reference.compute(_copies(arguments, torch.device("cpu"), torch.float64))
            expected = {name: as_tensors(name, value) for name, value in values.items()}
    except NotPassed:
        raise
    except BaseException as error:
        raise TaskError(f"{reference.title} cannot be computed: {describe(error)}") from None
    if not all(
        bool(torch.isfinite(_widened(tensor, torch.float32)).all()) for tensor in joined(expected.values()).values()
    ):
        raise TaskError(f"{reference.title} is not finite, so nothing can equal it")
    return expected


def on_device(reference: Reference, arguments: Sequence[Argument], device: torch.device) -> Tensors | None:
    """Compute a reference on the device. Return None if torch lacks the operation there, such as integer matmul."""
    try:
        return _compute(reference, _copies(arguments, device, torch.float32), device)
    except Exception as error:
        if _NOT_ON_THE_DEVICE.search(str(error)):
            return None
        raise TaskFailed(
            f"torch cannot compute {reference.title} on the device: {describe(error)}", details=str(error)
        ) from None


def in_own_types(reference: Reference, arguments: Sequence[Argument], device: torch.device) -> Tensors:
    """Compute a reference as a user of torch would, with no argument widened. Return {} if torch cannot."""
    try:
        return _compute(reference, _copies(arguments, device, None), device)
    except Exception:
        return {}


def _compute(reference: Reference, copies: dict[str, Any], device: torch.device) -> Tensors:
    # TF32 has only three digits. cuDNN uses it by default, and a function's source may have enabled it for BLAS.
    cudnn, blas = torch.backends.cudnn, torch.backends.cuda.matmul
    with _switched(cudnn, "allow_tf32", False), _switched(blas, "fp32_precision", "ieee"), device:
        return joined(as_tensors(name, value) for name, value in reference.compute(copies).items())


def as_tensors(name: str, value: Any) -> Tensors:
    """Name each tensor in a value. Raise TypeError unless it is a tensor, a number, or a sequence of those."""
    if isinstance(value, torch.Tensor):
        return {name: value.detach().cpu()}
    if _is_numbers(value):
        with _default_dtype(torch.float64):
            return {name: torch.tensor(value, device="cpu")}
    if isinstance(value, (tuple, list)):
        return joined(as_tensors(f"{name}[{index}]", item) for index, item in enumerate(value))
    raise TypeError(f"{name} is {'None' if value is None else f'a {type(value).__name__}'}, not a tensor or a number")


def joined(parts: Iterable[Tensors]) -> Tensors:
    return {label: tensor for part in parts for label, tensor in part.items()}


def _is_numbers(value: Any) -> bool:
    return all(map(_is_numbers, value)) if isinstance(value, (tuple, list)) else isinstance(value, (int, float))


def _copies(arguments: Sequence[Argument], device: torch.device, least: torch.dtype | None) -> dict[str, Any]:
    """Copy the arguments, since a reference may work in place. Floats are widened to `least`."""
    copies = {}
    for argument in arguments:
        value = argument.value
        if argument.is_tensor:
            value = (_widened(value, least) if least else value).to(device, copy=True)
        copies[argument.name] = value
    return copies


def _widened(tensor: torch.Tensor, least: torch.dtype) -> torch.Tensor:
    if not tensor.is_floating_point():
        return tensor
    return tensor.to(least if is_fp8(tensor.dtype) else torch.promote_types(tensor.dtype, least))


@contextlib.contextmanager
def _switched(owner: object, switch: str, value: object) -> Iterator[None]:
    """Set one of torch's flags until the block ends, if this torch has it."""
    before = _swap(owner, switch, value)
    try:
        yield
    finally:
        _swap(owner, switch, before)


def _swap(owner: object, switch: str, value: object) -> object:
    before = value
    with warnings.catch_warnings(), contextlib.suppress(AttributeError, RuntimeError):
        warnings.simplefilter("ignore")
        before = getattr(owner, switch)
        setattr(owner, switch, value)
    return before


@contextlib.contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)
