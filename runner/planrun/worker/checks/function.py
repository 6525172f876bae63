"""Task: evaluate an expression on the device, and judge its value, what it changed, and its gradients."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..arguments import Argument, bits
from ..device import device_name, open_device
from ..protocol import NotPassed, Passed, Task, TaskError, TaskFailed, TaskSkipped
from . import jit_compilers
from .check import Check
from .gradients import Gradients, labelled
from .python_source import PythonSource
from .reference import Reference
from .watching import CallWatch, ReferenceWatch

_SAME_CALL = "the call, on the CPU in float64,"
_FALLBACK = "Aten Op fallback from XPU to CPU"  # the only sign of a copy that torch makes in C++


def run(task: Task) -> Passed:
    device = open_device(task)
    source = _load(task)
    try:
        passed = _FunctionCheck(task, device, source).run()
    except TaskFailed as failure:
        # A script can show a wrong value or an exception, but not that the call was slow or wrote out of bounds.
        task.note(cannot_be_shown="wrong" not in task.noted and failure.__context__ is None)
        raise
    task.note(cannot_be_shown=True)  # a sanitizer may yet find something
    return passed


def _load(task: Task) -> PythonSource:
    source = PythonSource(task)
    jit_compilers.cache_in(task.settings["cache"])
    torch.backends.cudnn.allow_tf32 = False  # on by default, and good for three digits; the source may turn it on
    warnings.filterwarnings("error", _FALLBACK)
    task.stage("loading the function's source")
    if task.backend.emulated:
        os.environ["TRITON_INTERPRET"] = "1"
        if b"triton" in source.text:
            jit_compilers.give_triton_a_driver()
    source.load()
    if task.backend.emulated and "triton" in sys.modules:  # another module may have imported it
        jit_compilers.give_triton_a_driver()
    return source


class _FunctionCheck:
    """`call` and its references, which may use the source's names."""

    def __init__(self, task: Task, device: torch.device, source: PythonSource) -> None:
        self._task, self._device, self._source = task, device, source
        settings = task.settings
        self._title = f"`{' '.join(settings['call'].split())}`"
        self._function = source.function(settings["call"])
        self._is_own_reference = "equals" not in settings
        self._watch = CallWatch()
        self._computed: set[str] = set()  # the references that have been computed once, which was on the CPU
        self._written: set[str] = set()  # with no `equals`: the arguments that the call writes on the CPU
        references = [self._reference_for(name, expression) for name, expression in settings.get("equals", {}).items()]
        self._check = Check(task, device, references or [Reference(_SAME_CALL, self._same_call, is_independent=False)])
        self._names = [argument.name for argument in self._check.arguments]
        self._gradients: Gradients | None = None
        task.note(layouts={each.name: _extent(each) for each in self._check.arguments if each.layout})
        if settings["backward"]:
            self._gradients = Gradients(self._check.arguments, settings["seed"])
            self._check.on_new_seed = self._seed_gradients
            self._seed_gradients(settings["seed"])

    def _seed_gradients(self, seed: int) -> None:
        assert self._gradients
        self._gradients.reseed(seed)
        self._task.note(upstream=self._gradients.describe_upstream())

    def run(self) -> Passed:
        passed = self._check.run(self._title, self._call, watched=self._watched_call)
        notes = []
        if graphs := jit_compilers.compiled_graphs():
            notes.append("through torch.compile")
        elif "torch.compile(" in self._title:
            raise TaskFailed(
                f"{self._title} gave the right answer, but torch.compile compiled nothing",
                remedy="See that TORCHDYNAMO_DISABLE and TORCH_COMPILE_DISABLE are unset, and try `fullgraph=True`.",
            )
        if self._watch.took_address and jit_compilers.interprets_triton():
            notes.append("Triton was interpreted, not compiled")
        if self._is_own_reference:
            if self._task.backend.emulated and not graphs and not self._has_narrow_input():
                raise TaskSkipped("on the cpu backend, a call with no input narrower than float64 is its own reference")
            notes.append("compared with the same call in float64")
        return replace(passed, message="; ".join([passed.message, *notes]))

    def _has_narrow_input(self) -> bool:
        tensors = [argument.value for argument in self._check.arguments if argument.is_tensor]
        return any(tensor.is_floating_point() and tensor.dtype != torch.float64 for tensor in tensors)

    def _reference_for(self, name: str, expression: str) -> Reference:
        title, function = f"the reference for {name}, `{expression}`,", self._source.function(expression)

        def compute(copies: Mapping[str, Any]) -> dict[str, Any]:
            with self._as_reference(title):
                if self._gradients and name == "result":
                    return self._gradients.of_reference(function, copies, is_own=False)
                return {name: function(*copies.values())}

        return Reference(title, compute)

    def _same_call(self, copies: Mapping[str, Any]) -> dict[str, Any]:
        """Return what the call returns, and each argument that it writes."""
        before = _snapshot(copies)
        with self._as_reference(_SAME_CALL):
            values = self._evaluate(copies, as_reference=True)
        self._written.update(_changed(copies, before))
        self._written.update(argument.name for argument in self._check.arguments if argument.is_output)
        if values["result"] is None:
            del values["result"]
        if not values and not self._written:
            raise TaskError(f"{self._title} returns nothing and changes no argument, so there is nothing to compare")
        return {**{name: copies[name] for name in self._names if name in self._written}, **values}

    @contextlib.contextmanager
    def _as_reference(self, title: str) -> Iterator[None]:
        """Keep a reference apart from the code under test: nothing in it is compiled, and it runs no user's kernel."""
        if title in self._computed:  # it may be on the device now, where the caller knows what an exception means
            with jit_compilers.uncompiled():
                yield
            return
        self._computed.add(title)
        try:
            with jit_compilers.uncompiled(), ReferenceWatch(title):
                yield
        except NotPassed:
            raise
        except BaseException as error:
            traceback.print_exc()
            may_need_the_gpu = self._is_own_reference and not isinstance(error, NameError)
            raise TaskError(
                f"{title} cannot be computed: {self._source.explain(error)}",
                remedy="A call that needs the GPU, or its own types, needs `equals`." if may_need_the_gpu else "",
            ) from None

    def _evaluate(self, values: Mapping[str, Any], *, as_reference: bool = False) -> dict[str, Any]:
        if self._gradients is None:
            return {"result": self._function(*values.values())}
        if as_reference:
            return self._gradients.of_reference(self._function, values, is_own=True)
        return self._gradients.of_call(self._function, values)

    def _call(self, *values: Any) -> dict[str, Any]:
        """Evaluate the call. A tensor that it makes is on the device unless it says otherwise, as in `equals`."""
        with contextlib.nullcontext() if self._task.backend.emulated else self._device:
            return self._evaluate(dict(zip(self._names, values, strict=True)))

    def _watched_call(self, *values: Any) -> dict[str, Any]:
        """Evaluate the call, and fail it if even a right answer would say nothing of the device."""
        named = dict(zip(self._names, values, strict=True))
        before = _snapshot(named)
        try:
            with self._watch:
                returned = self._call(*values)
        except NotPassed:
            raise
        except BaseException as error:
            if str(error).startswith(_FALLBACK):
                raise TaskSkipped(f"this torch computes part of {self._title} on the CPU") from None
            traceback.print_exc()
            ending = TaskError if isinstance(error, (NameError, ImportError)) else TaskFailed
            raise ending(f"{self._title} raised {self._source.explain(error)}", details=str(error)) from None
        parts, changed = dict(labelled("result", returned["result"])), _changed(named, before)
        if not self._task.backend.emulated:
            self._require_the_device(parts)
        if self._is_own_reference and (stray := [name for name in changed if name not in self._written]):
            raise TaskFailed(f"{self._title} changed {stray[0]}, which the same call on the CPU does not")
        if parts and not changed and not self._gradients:
            self._require_new_values(parts.values(), {name: named[name] for name in before})
        return returned

    def _require_the_device(self, parts: Mapping[str, torch.Tensor]) -> None:
        consequence = f"so it says nothing of {device_name(self._device)}"
        if jit_compilers.interprets_triton():
            raise TaskError(f"TRITON_INTERPRET has Triton compute on the CPU, {consequence}", remedy="Unset it.")
        if self._watch.to_host:
            raise TaskFailed(f"{self._title} takes its data to the CPU, with `{self._watch.to_host}`, {consequence}")
        if parts and all(part.is_cpu for part in parts.values()):
            raise TaskFailed(f"{self._title} gives its result on the CPU, {consequence}")

    def _require_new_values(self, parts: Collection[torch.Tensor], tensors: Mapping[str, torch.Tensor]) -> None:
        owners = {_memory_of(tensor): name for name, tensor in tensors.items()}
        returned = [owners.get(_memory_of(part)) for part in parts]
        if all(returned):
            raise TaskFailed(f"{self._title} returns its argument {returned[0]} untouched, so it computed nothing")


def _extent(argument: Argument) -> tuple[list[int], int, int]:
    """Return a strided argument's strides and offset, and how many elements its memory holds."""
    assert argument.layout
    strides, offset = argument.layout
    last = sum(max(size - 1, 0) * stride for size, stride in zip(argument.value.shape, strides, strict=True))
    return list(strides), offset, offset + last + 1


def _snapshot(values: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    return {name: value.clone() for name, value in values.items() if isinstance(value, torch.Tensor)}


def _changed(values: Mapping[str, Any], before: Mapping[str, torch.Tensor]) -> list[str]:
    return [name for name, old in before.items() if not torch.equal(bits(values[name]), bits(old))]


def _memory_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())
