"""Makes a check's arguments on the CPU: seeded inputs, and poison (values that mean "never written") for outputs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from .protocol import TaskError, describe

_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# By element size. Read as a float of that size, each is a NaN that no arithmetic produces.
_POISON = {1: -0x5B, 2: -0x5B, 4: -0x5A5A5B, 8: -0x5A5A5A5A5A5B}


class Layout(NamedTuple):
    """A tensor's strides and storage offset, in elements."""

    strides: tuple[int, ...]
    offset: int

    def span(self, shape: Sequence[int]) -> int:
        """Count the elements from a tensor's first to its last, gaps included."""
        last = sum((size - 1) * stride for size, stride in zip(shape, self.strides, strict=True))
        return 0 if 0 in shape else last + 1


class Geometry(NamedTuple):
    """A kernel's launch."""

    grid: list[int]
    block: list[int]
    shared_mem: int


@dataclass
class Argument:
    name: str
    value: Any  # a scalar, or a contiguous tensor on the CPU that the code under test never sees
    is_output: bool = False
    layout: Layout | None = None  # of the copy that the code under test gets; None if that is contiguous
    alias_of: str = ""  # the earlier argument whose memory the code under test gets for this one too
    is_rough: bool = False  # its last bit means nothing, as in made-up data that is full of ties
    is_rounded: bool = False  # it is itself a result, and has the error of one

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.value, torch.Tensor)


def make_arguments(specs: Sequence[Mapping[str, Any]], seed: int, sizes: Mapping[str, int] = {}) -> list[Argument]:
    """Make the values that `args` describes, on the CPU. A search may add `then`, an expression that changes a fill."""
    torch.default_generator.manual_seed(seed)
    arguments: list[Argument] = []
    for spec in specs:
        try:
            arguments.append(_make_argument(spec, arguments, sizes))
        except TaskError:
            raise
        except BaseException as error:
            raise TaskError(f"cannot make the argument {spec['name']}: {describe(error)}") from None
    return arguments


def _make_argument(spec: Mapping[str, Any], earlier: Sequence[Argument], sizes: Mapping[str, int]) -> Argument:
    name = spec["name"]
    if "value" in spec:
        return Argument(name, spec["value"])
    tensor = torch.zeros(spec["shape"], dtype=getattr(torch, spec.get("dtype", "float32")))
    layout = Layout(*spec["layout"]) if "layout" in spec else None
    if "fill" not in spec:
        return Argument(name, tensor, is_output=True, layout=layout)
    same = next((each for each in earlier if each.name == spec["fill"].strip() and each.is_tensor), None)
    if same and (same.value.shape, same.value.dtype) == (tensor.shape, tensor.dtype):
        return replace(same, name=name, alias_of=same.alias_of or same.name)
    fill = _fill(spec["fill"], tensor, earlier, sizes).detach()
    tensor.copy_(fill)
    if "then" in spec:
        tensor.copy_(evaluate(spec["then"], {name: tensor.float() if is_fp8(tensor.dtype) else tensor}))
    if layout or spec.get("contiguous", fill.is_contiguous()):
        return Argument(name, tensor, layout=layout, is_rough="then" in spec)
    fill = fill.expand(tensor.shape)
    # A dimension of size 1 can make a strided fill contiguous, and a `matrix` of sizes may include one.
    if fill.stride() == tensor.stride() and not fill.storage_offset() and 1 not in tensor.shape:
        raise TaskError(
            f"{name} has `contiguous: false`, but its fill is contiguous, so no other strides would be tried",
            remedy="Give it a strided fill, such as `torch.randn(5, 3).T`, or leave `contiguous` out.",
        )
    return Argument(name, tensor, layout=Layout(fill.stride(), fill.storage_offset()))


def evaluate(expression: str, names: Mapping[str, Any]) -> Any:
    return eval(expression.strip(), {"torch": torch, "math": math, **names})


def _fill(fill: str, tensor: torch.Tensor, earlier: Sequence[Argument], sizes: Mapping[str, int]) -> torch.Tensor:
    if fill in ("rand", "randn") and not tensor.is_floating_point():
        if tensor.dtype == torch.bool:
            return torch.randint(0, 2, tensor.shape)
        return torch.randint(-100 if fill == "randn" and tensor.dtype.is_signed else 0, 100, tensor.shape)
    if fill in ("zeros", "ones", "rand", "randn"):
        return getattr(torch, fill)(tensor.shape, dtype=torch.float32 if is_fp8(tensor.dtype) else tensor.dtype)
    if fill == "arange":
        return torch.arange(tensor.numel()).reshape(tensor.shape)
    names = {argument.name: argument.value.clone() if argument.is_tensor else argument.value for argument in earlier}
    value = evaluate(fill, {**sizes, **names})
    if not isinstance(value, torch.Tensor):
        value = torch.tensor(value, dtype=torch.float64 if torch.tensor(value).is_floating_point() else None)
    if not tensor.is_floating_point() and not bool((value.to(tensor.dtype).double() == value.double()).all()):
        raise ValueError(f"{fill} does not fit {dtype_name(tensor)}")
    return value


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def is_fp8(dtype: torch.dtype) -> bool:
    """Return whether this is an 8-bit float, which torch can convert but barely compute with."""
    return bool(dtype.is_floating_point and dtype.itemsize == 1)


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """View the elements as integers, so that a NaN equals itself."""
    return tensor.view(_INTEGER_OF_SIZE[tensor.element_size()])


def poison_for(output: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Return the values that an output starts with, chosen so that they cannot pass for the right ones."""
    if is_fp8(output.dtype):  # some have only one NaN
        return torch.full(output.shape, math.nan).to(output.dtype)
    poison = torch.full_like(bits(output), _POISON[output.element_size()])
    if not output.is_floating_point() and output.dtype != torch.bool and expected.shape == output.shape:
        # An integer has no NaN. Keep far from the right answer, whatever that is.
        poison = torch.where((poison.view(output.dtype).double() - expected.double()).abs() < 50, 50, poison)
    return poison.view(output.dtype)


@contextlib.contextmanager
def poisoned_allocations() -> Iterator[None]:
    """Make `torch.empty` fill its memory with NaN, as it does in deterministic mode."""
    # The public function imports Inductor, which takes seconds.
    switch = getattr(torch._C, "_set_deterministic_algorithms", torch.use_deterministic_algorithms)
    switch(True, warn_only=True)
    try:
        yield
    finally:
        switch(False)
