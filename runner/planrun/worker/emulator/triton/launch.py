"""Launches a kernel in the interpreter, whose own launch copies each storage and patches the language at each call."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import operator
import sys
import types
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import triton.language as tl
from torch._subclasses import FakeTensor
from triton.runtime import interpreter
from triton.runtime.errors import InterpreterError
from triton.runtime.jit import KernelParam, mangle_type

from ...protocol import NotPassed, TaskError
from ..kernel import LEAVE_IT_OUT
from . import libdevice, syntax, wrappers
from .bounds import Bounds, Guarded
from .builder import Builder, in_float32
from .floats import rounded
from .limits import as_limit

_builder = interpreter.interpreter_builder


def install(guarded: Guarded | None) -> None:
    """Take over the interpreter for the rest of this process. Addresses are checked unless `guarded` is None."""
    interpreter.GridExecutor = functools.partial(_launcher, guarded)
    if isinstance(_builder, Builder):
        return
    _builder.__class__ = Builder
    _builder.options = dataclasses.replace(_builder.options, sanitize_overflow=False)  # computed, but never asserted
    interpreter.InterpretedFunction.__call__ = lambda self, *args, **kwargs: self.rewrite()(*args, **kwargs)
    interpreter._get_np_dtype = _by_name(interpreter._get_np_dtype)
    interpreter._patch_lang(types.SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    tl.dtype.to_ir = lambda self, builder: self  # the interpreter's lacks AMD's 8-bit floats
    tl.tensor.__index__ = lambda self: operator.index(self.handle.data.item())  # Triton 3.6's fails with numpy 2.4
    for operations, names in (
        (interpreter.ReduceOps, ("sum", "min_max")),
        (interpreter.ScanOps, ("cumsum", "cumprod")),
    ):
        for name in names:
            setattr(operations, name, in_float32(getattr(operations, name)))
    libdevice.install()
    syntax.install()
    wrappers.install()


def _by_name(look_up: Any) -> Any:
    """Cache a function of a type. The interpreter builds its table of types anew for each operation."""
    known: dict[str, Any] = {}

    def cached(dtype: tl.dtype) -> Any:
        if dtype.name not in known:
            known[dtype.name] = look_up(dtype)
        return known[dtype.name]

    return cached


def _launcher(guarded: Guarded | None, function: Any, names: Any, grid: Any, hooks: Sequence[Any] = ()) -> Any:
    """Keep torch.compile from tracing the interpreter. Where it is not in use, importing it would take seconds."""
    launch = torch.compiler.disable(_launch) if "torch._dynamo" in sys.modules else _launch
    return functools.partial(launch, guarded, function, grid, hooks)


def _launch(
    guarded: Guarded | None, function: Any, grid: Any, hooks: Sequence[Any], /, *args: Any, **kwargs: Any
) -> None:
    signature, parameters = _parameters(function)
    kwargs = {name: value for name, value in kwargs.items() if name in parameters}  # not num_warps and its kin
    for hook in hooks:
        hook(*args, **kwargs)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    values = {name: _in_kernel(value, parameters[name]) for name, value in bound.arguments.items()}
    sizes = [operator.index(size) for size in (grid(bound.arguments) if callable(grid) else grid)]
    # torch is used for arithmetic from here on, which the check's monitors must not take for the call's.
    with torch._C.DisableTorchFunction(), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a GPU overflows in silence, and masked lanes often do
        _builder.bounds = Bounds(bound.arguments, guarded) if guarded else None
        try:
            _run_programs(function, values, [*sizes, 1, 1][: max(3, len(sizes))])
        finally:
            _builder.bounds = None


def _run_programs(function: Any, values: Mapping[str, Any], grid: Sequence[int]) -> None:
    _builder.set_grid_dim(*grid)
    try:
        for program in itertools.product(*map(range, grid)):
            _builder.set_grid_idx(*program)
            function(**values)
    except NotPassed:
        raise
    except Exception as error:
        raise as_limit(error) or InterpreterError(repr(error)) from error


@functools.cache
def _parameters(function: Any) -> tuple[inspect.Signature, dict[str, KernelParam]]:
    signature = inspect.signature(function)
    return signature, {name: KernelParam(0, each, False, False) for name, each in signature.parameters.items()}


def _in_kernel(value: Any, parameter: KernelParam) -> Any:
    """Return an argument as a compiled kernel sees it: a number is a scalar tensor, of its annotation's type."""
    if parameter.is_constexpr:
        return value
    if isinstance(value, tuple):
        items = [_in_kernel(item, parameter) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if isinstance(value, FakeTensor):
        raise TaskError("the cpu backend cannot emulate a Triton kernel inside a compiled graph", remedy=LEAVE_IT_OUT)
    if not isinstance(value, (int, float)):
        return interpreter._implicit_cvt(value)
    dtype = tl.str_to_ty(parameter.annotation_type or mangle_type(value), None)
    return tl.tensor(rounded(np.array([value]), dtype), dtype)
