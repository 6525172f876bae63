"""Tells a limit of Triton's interpreter from a mistake in the kernel."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterable
from types import FrameType

import triton
import triton.language as tl
from triton.runtime import interpreter

from ...protocol import TaskError, describe
from ..kernel import LEAVE_IT_OUT

_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (triton.__file__, __file__))
_BEHIND_THE_FRONT_END = (interpreter.__name__, "emulator.triton.builder", "emulator.triton.floats")
_LACKING_METHODS = {
    "create_inline_asm": "inline assembly",
    "create_dot_scaled": "tl.dot_scaled",
    "create_descriptor_reduce": "a tensor descriptor's atomics",
    "get_insertion_point": "tl.map_elementwise",
    "new_block": "tl.map_elementwise",
}


class Lacking(NotImplementedError):
    """The kernel uses the feature that the message names."""


def as_limit(error: Exception) -> TaskError | None:
    """Return the error that ends the check if a kernel's exception is the interpreter's fault."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if not (feature := _lacking_feature(error, frames[-1][0])):
        return None
    message = f"the cpu backend cannot emulate {feature}, at {place_in_kernel(reversed(frames))}"
    return TaskError(message, details="".join(traceback.format_exception(error)), remedy=LEAVE_IT_OUT)


def place_in_kernel(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Name the user's first line among these frames, such as "kernels.py:8"."""
    places = ((frame.f_code.co_filename, line) for frame, line in frames)
    file, line = next((place for place in places if not place[0].startswith(_LIBRARIES)), ("Triton", 0))
    return f"{os.path.basename(file).replace('planrun_function.py', 'code')}:{line}"


def _lacking_feature(error: Exception, raiser: FrameType) -> str:
    """Triton's front end checks a kernel's types and shapes, as it does for a GPU. What breaks behind it is a limit."""
    if isinstance(error, Lacking):
        return str(error)
    if isinstance(error, AttributeError) and (name := error.name):
        if error.obj is interpreter.interpreter_builder or error.obj is interpreter.interpreter_builder.options:
            return _LACKING_METHODS.get(name, f"Triton's {name}")
        if isinstance(error.obj, (int, float, str, tl.dtype)) and name == "value":
            return "`.value` of a constexpr"
        if isinstance(error.obj, (int, float)) and hasattr(tl.tensor, name):
            return f"`.{name}` of a scalar that the interpreter keeps as a Python number"
    if "Did you forget to add @triton.jit" in str(error):
        return "a builtin that is defined outside Triton"
    is_behind = str(raiser.f_globals.get("__name__")).endswith(_BEHIND_THE_FRONT_END)
    if not is_behind or isinstance(error, AssertionError):  # such as static_assert's
        return ""
    method = raiser.f_code.co_name
    if method in (
        "<lambda>",
        "check_axis",
        "check_tensor",
        "_set_attr",
    ):  # these pass on or check the kernel's arguments
        return ""
    return _LACKING_METHODS.get(method, f"what breaks {method} in Triton's interpreter ({describe(error)})")
