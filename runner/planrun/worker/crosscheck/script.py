"""Writes a call as the parts from which the runner makes a reproducer."""

from __future__ import annotations

import inspect
import math
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..arguments import dtype_name
from .ambiguities import resolver_of
from .calls import Call
from .replay import SEED, Replay, Trial
from .verdict import IN_FLOAT32, Wrong, for_the_cpu

_LOADING = '_real = torch.load(__file__.removesuffix(".py") + ".pt")'


class _Text(str):
    """Python source, which stands in a list or a call as it is."""

    def __repr__(self) -> str:
        return self


def script_parts(replay: Replay, trial: Trial, call: Call, wrong: Wrong) -> dict[str, Any]:
    """Return the `check`, and what `reproducer` takes as `noted`."""
    operator, tensors = call.operator, call.tensors()
    fills = {label: replay.fill(trial, label) if label in trial.fills else f"_real[{label!r}]" for label in tensors}
    args = [
        {"name": label, "shape": list(each.shape), "dtype": dtype_name(each), "fill": fills[label]}
        for label, each in tensors.items()
    ]
    on_device = {label: _Text(label + ".cpu()" * (label in replay.record.on_the_host)) for label in tensors}
    on_cpu = {label: _Text(label + ".float()" * (label in IN_FLOAT32)) for label in tensors}
    functions = [each for each in (operator.reference, resolver_of(operator.full_name)) if each]
    code = ["from __future__ import annotations", *["import contextlib"] * ("attention" in operator.name)]
    code += [replay.record.settings, _LOADING * (len(trial.fills) < len(tensors))]
    code += dict.fromkeys(source for function in functions for source in _sources(function))
    check = {
        "call": _expression(call.with_tensors(on_device), operator.reference if operator.is_public else None),
        "reference": _expression(
            for_the_cpu(call, call.dtype, in_float64=True).with_tensors(on_cpu), operator.reference
        ),
        "code": "\n".join(filter(None, code)),
        "args": args,
    }
    layouts = {label: replay.layout(trial, label) for label in tensors if label not in replay.record.on_the_host}
    return {
        "check": check,
        "device": replay.record.device,
        "case": [SEED, {}],
        "layouts": {label: [*each, each.span(tensors[label].shape)] for label, each in layouts.items() if each},
        "wrong": {"name": wrong.label, **wrong.tolerance},
    }


def _expression(call: Call, function: Callable[..., Any] | None) -> str:
    if function:
        text = _calling(function.__name__, [], call.taken_by(function))
    else:
        text = _calling(f"torch.ops.{call.operator.overload}", *call.split())
    resolver = resolver_of(call.operator.full_name)
    return _calling(resolver.__name__, [_Text(text)], call.taken_by(resolver)) if resolver else text


def _calling(name: str, args: list[Any], kwargs: dict[str, Any]) -> str:
    return f"{name}({', '.join([*map(_literal, args), *(f'{key}={_literal(each)}' for key, each in kwargs.items())])})"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value.type if isinstance(value, torch.device) else value)


def _sources(function: Callable[..., Any]) -> Iterator[str]:
    """Yield the source of a function, after those of the functions beside it that it calls."""
    source = textwrap.dedent(inspect.getsource(function))
    for name, other in function.__globals__.items():
        if inspect.isfunction(other) and other is not function and f" {name}(" in source:
            yield from _sources(other)
    yield source
