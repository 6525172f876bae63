"""Judges the entries of `equals` that look at what the call gave, such as `y.sort().values: x.sort().values`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..arguments import Argument
from ..judge.mismatch import Mismatch
from ..judge.precision import coarsest, roundoff
from ..judge.reference import CPU, Reference, State, as_tensors, exactly, floats_in, joined
from ..judge.verdict import Judge, Tolerance
from ..protocol import TaskError, TaskFailed

Evaluate = Callable[[str, Mapping[str, Any]], Any]
_AFTER = "after the call"  # holds the names of the left sides; no argument can be called so


class Undefined(TaskFailed):
    """A property cannot be computed from what the call gave, as with a NaN or an index that is out of range."""


class Properties:
    """A check's properties. A left side sees all as the call left it. A right side sees the inputs as they were."""

    def __init__(self, settings: Mapping[str, Any], evaluate: Evaluate, state: State, tolerance: Tolerance) -> None:
        self._pairs: Mapping[str, str] = settings.get("properties", {})
        self.subjects: Sequence[str] = settings.get("subjects", ())  # the names that they say something about
        self.changed: Sequence[str] = settings.get("changed", ())  # those of them that the call may write
        self._evaluate, self._state, self._tolerance = evaluate, state, tolerance

    def faults(self, before: Sequence[Argument], after: Mapping[str, Any], *, uses_tf32: bool) -> list[Mismatch]:
        """Return how the properties fail. `after` has the value of each subject."""
        inputs = {each.name: each for each in before if not each.is_output}
        subjects = pytree.tree_map_only(
            torch.Tensor, lambda each: each.detach().cpu(), {n: after[n] for n in self.subjects}
        )
        narrowest = coarsest(each.dtype for each in floats_in([each.value for each in inputs.values()]))
        for each in floats_in(subjects.get("result")):
            if roundoff(each.dtype) > roundoff(narrowest):  # or it would choose its own tolerance
                each.data = each.to(narrowest)
        written = [Argument(name, value, is_output=True) for name, value in subjects.items() if name not in inputs]
        arguments = [*inputs.values(), *written, Argument(_AFTER, subjects, is_output=True, is_rounded=True)]
        values = {each.name: each.value for each in arguments}
        faults: list[Mismatch] = []
        for left, right in self._pairs.items():
            name = left if left.isidentifier() else f"`{left}`"
            side = Reference(f"the property {name}", functools.partial(self._left, name, left), state=self._state)
            try:
                actual = joined(exactly(side, values).values())
                compute = functools.partial(self._right, name, left, right, actual)
                other = Reference(f"the reference for {name}, `{right}`,", compute, state=self._state)
                judge = Judge([other], arguments, CPU, self._tolerance)
            except TaskError as error:
                if isinstance(error.__context__, (AttributeError, NameError, TypeError)):
                    raise
                raise Undefined(str(error)) from None
            judge.uses_tf32 = uses_tf32
            if actual.keys() != judge.expected.keys():
                return [Mismatch(f"{name} has {len(actual)} parts, and its reference {len(judge.expected)}")]
            faults += filter(None, (judge.find_fault(label, tensor) for label, tensor in actual.items()))
        return faults

    def refuse_if_vacuous(self, before: Sequence[Argument], after: Mapping[str, Any], judged: Sequence[str]) -> None:
        """End a check whose properties would hold if nothing ran, unless `judged` has all of their subjects anyway."""
        if not (free := [name for name in self.subjects if name not in judged]):
            return
        inputs = {each.name: each.value for each in before if not each.is_output}
        idle = {
            name: inputs.get(name, pytree.tree_map_only(torch.Tensor, torch.zeros_like, after[name])) for name in free
        }
        with contextlib.suppress(Undefined):
            if self.faults(before, {**after, **idle}, uses_tf32=False):
                return
            raise TaskError(
                f"`equals` would hold if {' and '.join(free)} were all zeros or left unchanged, so it proves nothing",
                remedy="Add a property that ties the output to the inputs.",
            )

    def _left(self, name: str, left: str, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._evaluate(left, {**values, **values[_AFTER]})}

    def _right(
        self, name: str, left: str, right: str, actual: Mapping[str, torch.Tensor], values: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Compute the right side. Under noise it also takes the left side's error, which is otherwise none."""
        moved, expected = (
            as_tensors(name, self._left(name, left, values)[name]),
            as_tensors(name, self._evaluate(right, values)),
        )
        for label, tensor in moved.items():
            if tensor.is_floating_point() and label in expected and expected[label].shape == tensor.shape:
                expected[label] = expected[label] + (tensor - actual[label]).nan_to_num(0, 0, 0)
        return dict(expected)
