"""Reads a kernel's parameter types from its compiler, on a GPU or the emulator, and checks `args` against them."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .arguments import Argument, dtype_name, is_fp8
from .protocol import TaskError

# signature.h reports a count, an echoed scalar and a count of defaults, then four numbers for each parameter, then the
# defaults. A GPU allows 4 KiB of parameters.
REPORT_LENGTH = 3 + 5 * 4096
_KINDS = ("other", "int", "uint", "float", "bool", "void", "half", "bfloat16")  # as in signature.h
_FLOAT_DTYPES = {("float", 4): "float32", ("float", 8): "float64", ("half", 2): "float16", ("bfloat16", 2): "bfloat16"}


class Parameter(NamedTuple):
    kind: str  # for a pointer, these three describe what it points to
    size: int
    is_const: bool
    is_pointer: bool
    default: int | None = None  # its bits, if `args` leaves it out

    @property
    def slots(self) -> int:
        """How many words of eight bytes it takes."""
        return 1 if self.is_pointer else -(-self.size // 8)

    @property
    def element(self) -> str:
        if self.kind in ("int", "uint"):
            return f"{self.kind}{self.size * 8}"
        if self.kind in ("bool", "void"):
            return self.kind
        return _FLOAT_DTYPES.get((self.kind, self.size), f"a type of {self.size} bytes")

    def __str__(self) -> str:
        return f"a pointer to {self.element}" if self.is_pointer else self.element


def with_signature_kernel(code: str, name: str, defaults: str = "") -> str:
    """Append the kernel `planrun_signature`, which reports the parameters of the kernel `name`.

    `defaults` is what emulator/defaults.py has written for it.
    """
    probe = Path(__file__).with_name("signature.h").read_text(encoding="utf-8")
    switch = "#define PLANRUN_HAS_DEFAULTS\n" if defaults else ""
    return f'{code}\n\n{switch}#define PLANRUN_KERNEL {name}\n#line 1 "signature.h"\n{probe}{defaults}'


def read_report(report: Sequence[int]) -> list[Parameter]:
    count, _, defaults = report[:3]
    rows = (report[3 + 4 * index : 7 + 4 * index] for index in range(count))
    parameters = [Parameter(_KINDS[kind], size, bool(const), bool(pointer)) for kind, size, const, pointer in rows]
    start = 3 + 4 * count
    for index in range(count - defaults, count):
        slots = parameters[index].slots
        packed = struct.pack(f"<{slots}q", *report[start : start + slots])
        parameters[index] = parameters[index]._replace(default=int.from_bytes(packed, "little"))
        start += slots
    return parameters


def fit(kernel: str, parameters: Sequence[Parameter], arguments: Sequence[Argument]) -> dict[str, int]:
    """Check the arguments against the parameters, and return the bits of each that is passed by value.

    It also rounds each scalar in `arguments` to its parameter's type, so that the reference sees what the kernel does.
    """
    if len(arguments) != sum(parameter.default is None for parameter in parameters):
        raise TaskError(
            f"{kernel} takes {len(parameters)} arguments ({', '.join(map(str, parameters))}), "
            f"and `args` has {len(arguments)}"
        )
    by_value = {}
    for number, (parameter, argument) in enumerate(zip(parameters, arguments, strict=False), 1):
        try:
            if not argument.is_tensor:
                argument.value, packed = _pack(parameter, argument.value)
            elif parameter.is_pointer:
                _check_tensor(parameter, argument)
                continue
            else:
                packed = _pack_struct(parameter, argument)
        except ValueError as problem:
            raise TaskError(f"parameter {number} of {kernel} is {parameter}, but {argument.name} {problem}") from None
        by_value[argument.name] = int.from_bytes(packed, "little")
    return by_value


def with_defaults(parameters: Sequence[Parameter], values: Sequence[torch.Tensor | int]) -> list[torch.Tensor | int]:
    return [*values, *(each.default for each in parameters if each.default is not None)]


def as_bytes(parameters: Sequence[Parameter], values: Sequence[torch.Tensor | int]) -> Iterator[bytes]:
    """Yield what each parameter gets, in whole slots. An int among the values holds the bits of one by value."""
    for parameter, value in zip(parameters, values, strict=True):
        yield (value if isinstance(value, int) else value.data_ptr()).to_bytes(8 * parameter.slots, "little")


def _check_tensor(parameter: Parameter, argument: Argument) -> None:
    tensor = argument.value
    if parameter.is_const and argument.is_output:
        raise ValueError("has no `fill`, and a const parameter cannot be an output")
    if parameter.kind == "other":  # a struct, or a vector such as float4
        if (size := tensor.numel() * tensor.element_size()) % parameter.size:
            raise ValueError(f"has {size} bytes, which is no multiple of that")
    elif parameter.kind in ("int", "uint"):  # torch can do little with unsigned tensors, so the sign may differ
        is_float = tensor.is_floating_point() and not is_fp8(tensor.dtype)  # the vendors store fp8 as unsigned char
        if is_float or tensor.element_size() != parameter.size:
            raise ValueError(f"is a tensor of {dtype_name(tensor)}")
    elif parameter.kind != "void" and parameter.element != dtype_name(tensor):
        raise ValueError(f"is a tensor of {dtype_name(tensor)}")


def _pack(parameter: Parameter, value: Any) -> tuple[Any, bytes]:
    """Return the value that the kernel will see, and its bytes."""
    if parameter.is_pointer:
        if value or isinstance(value, bool):
            raise ValueError("is a scalar, and only 0 stands for a null pointer")
        return 0, bytes(8)
    if parameter.kind == "bool" and value in (0, 1):
        return bool(value), bytes([bool(value)])
    if parameter.kind == "bool" or isinstance(value, bool):
        raise ValueError(f"is {str(value).lower()}")
    if parameter.kind in ("int", "uint") and parameter.size <= 8:
        return _pack_integer(parameter, value)
    if (parameter.kind, parameter.size) in _FLOAT_DTYPES:
        return _pack_float(parameter, value)
    raise ValueError("is a scalar; for a struct, give a tensor that has its bytes")


def _pack_struct(parameter: Parameter, argument: Argument) -> bytes:
    if parameter.kind != "other":
        raise ValueError("is a tensor")
    if argument.is_output:
        raise ValueError("has no `fill`, and what is passed by value cannot be an output")
    if (size := argument.value.numel() * argument.value.element_size()) != parameter.size:
        raise ValueError(f"has {size} bytes")
    return bytes(argument.value.flatten().view(torch.uint8).tolist())


def _pack_integer(parameter: Parameter, value: float) -> tuple[int, bytes]:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(f"is {value}, which is not a whole number")
    try:
        return int(value), int(value).to_bytes(parameter.size, "little", signed=parameter.kind == "int")
    except OverflowError:
        raise ValueError(f"is {value}, which is out of its range") from None


def _pack_float(parameter: Parameter, value: float) -> tuple[float, bytes]:
    dtype = getattr(torch, parameter.element)
    if torch.finfo(dtype).max < abs(value) < float("inf"):
        raise ValueError(f"is {value}, which is out of its range")
    rounded = torch.tensor([float(value)], dtype=dtype)
    return rounded.item(), bytes(rounded.view(torch.uint8).tolist())
