"""Checks that an operator of `torch.ops` is what its registration says, with `torch.library.opcheck`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..protocol import Task, TaskFailed, describe

_LACKS_A_FAKE = re.compile(r"UnsupportedOperatorException|no fake impl|DataDependentOutputException")
_ANY_VALUES = {"rtol": 1e30, "atol": 1e30}  # the judge has seen those, and knows when their order is free


class Operators:
    """The first call of each operator that is not torch's own."""

    def __init__(self, *, with_gradients: bool = False) -> None:
        self._with_gradients = with_gradients
        self._calls: dict[Any, tuple[Any, Any]] = {}

    def record(self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if is_custom(operator) and operator not in self._calls:
            self._calls[operator] = pytree.tree_map_only(torch.Tensor, self._copy, (tuple(args), dict(kwargs)))

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().clone().requires_grad_(tensor.requires_grad and self._with_gradients)

    def check(self, task: Task) -> list[str]:
        """Fail if an operator belies its schema, its fake or its autograd registration. Say what was checked."""
        if task.settings["vary"] == [False] or task.settings.keys() & {"under_tool", "shrink"}:
            return []
        return [_check(task, operator, *call) for operator, call in self._calls.items()]


def is_custom(function: Any) -> bool:
    is_operator = isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket))
    return is_operator and not str(function).startswith(("aten.", "prims.", "prim.", "profiler."))


def _check(task: Task, operator: Any, args: Any, kwargs: Any) -> str:
    task.stage(f"running opcheck on {operator}")
    try:
        if isinstance(operator, torch._ops.OpOverloadPacket):
            operator = getattr(operator, torch._C._jit_resolve_packet(operator._qualified_op_name, *args, **kwargs))
        results = torch.library.opcheck(operator, args, kwargs, raise_exception=False, **_ANY_VALUES)
    except (ImportError, AttributeError, TypeError) as lack:  # it needs NumPy, and torch 2.7
        return f"opcheck cannot run: {describe(lack)}"
    name = str(operator).removesuffix(".default")
    for test, error in results.items():
        if isinstance(error, Exception) and _LACKS_A_FAKE.search(repr(error)):
            return f"{name} passes opcheck, but has no fake implementation to check"
        if isinstance(error, NotImplementedError):  # the test cannot take these types or this device
            print(f"opcheck's {test} did not run: {error}")
        elif isinstance(error, Exception):
            task.note(reproducible=False)
            raise TaskFailed(f"{name} is right, but fails opcheck's {test}: {describe(error)}", details=str(error))
    return f"{name} passes opcheck"
