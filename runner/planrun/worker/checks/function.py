"""Task: evaluate an expression on the device, and judge its value, what it changed, and its gradients."""

from __future__ import annotations

import contextlib
import functools
import traceback
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..arguments import bits
from ..device import device_name, open_device
from ..protocol import NotPassed, Passed, Task, TaskError, TaskFailed, TaskSkipped
from . import jit_compilers
from .gradients import Gradients, labelled
from .harness import Harness
from .mismatch import Tolerance
from .monitors import CallMonitor, ReferenceMonitor
from .python_source import PythonSource
from .reference import Reference

_CPU_REFERENCE = "the call, on the CPU in float64,"
_FALLBACK = "Aten Op fallback from XPU to CPU"  # the only sign of a copy that torch makes in C++


def run(task: Task) -> Passed:
    device = open_device(task)
    source = PythonSource(task)
    torch.backends.cudnn.allow_tf32 = False  # on by default, but has only three digits; the source may turn it on
    warnings.filterwarnings("error", _FALLBACK)
    task.stage("loading the function's source")
    try:
        with jit_compilers.configured(task), source.loaded(device):
            passed = _FunctionCheck(task, device, source).run()
    except TaskFailed as failure:
        # The reproducer script can show a wrong value or an exception, but not a slow call or a stray write.
        task.note(reproducible="wrong" in task.noted or failure.__context__ is not None)
        raise
    task.note(reproducible=False)  # any failure from here on is a sanitizer's finding
    return passed


class _FunctionCheck:
    """Evaluates `call` and its references, which may use the names that the source defines."""

    def __init__(self, task: Task, device: torch.device, source: PythonSource) -> None:
        self._task, self._device, self._source = task, device, source
        settings = task.settings
        self._title = f"`{' '.join(settings['call'].split())}`"
        self._function = source.function(settings["call"])
        self._is_own_reference = "equals" not in settings
        self._monitor = CallMonitor()
        self._computed: set[str] = set()  # the references that have had their first run, which is on the CPU
        self._written: set[str] = set()  # with no `equals`: the arguments that the call writes on the CPU
        references = [self._reference_for(name, expression) for name, expression in settings.get("equals", {}).items()]
        references = references or [Reference(_CPU_REFERENCE, self._call_on_cpu, is_independent=False)]
        self._harness = Harness(task, device, references, Tolerance.for_function)
        arguments = self._harness.arguments
        self._names = [argument.name for argument in arguments]
        task.note(
            layouts={each.name: (*each.layout, each.layout.span(each.value.shape)) for each in arguments if each.layout}
        )
        self._gradients = Gradients(task, arguments) if settings["backward"] else None
        if self._gradients:
            self._harness.on_new_seed = self._gradients.reseed

    def run(self) -> Passed:
        passed = self._harness.run(self._title, self._call, watched=self._watched_call)
        notes = []
        if graphs := jit_compilers.compiled_graphs():
            notes.append("through torch.compile")
        elif "torch.compile(" in self._title:
            raise TaskFailed(
                f"{self._title} gave the right answer, but torch.compile compiled nothing",
                remedy="See that TORCHDYNAMO_DISABLE and TORCH_COMPILE_DISABLE are unset, and try `fullgraph=True`.",
            )
        if self._monitor.took_address and jit_compilers.interprets_triton():
            notes.append("Triton was interpreted, not compiled")
        if self._is_own_reference:
            if self._task.backend.emulated and not graphs and not self._has_narrow_input():
                raise TaskSkipped("on the cpu backend, a call with no input narrower than float64 is its own reference")
            notes.append("compared with the same call in float64")
        return replace(passed, message="; ".join([passed.message, *notes]))

    def _has_narrow_input(self) -> bool:
        tensors = [argument.value for argument in self._harness.arguments if argument.is_tensor]
        return any(tensor.is_floating_point() and tensor.dtype != torch.float64 for tensor in tensors)

    def _reference_for(self, name: str, expression: str) -> Reference:
        title, function = f"the reference for {name}, `{expression}`,", self._source.function(expression)
        return Reference(title, functools.partial(self._compute_reference, title, name, function))

    def _call_on_cpu(self, copies: Mapping[str, Any]) -> dict[str, Any]:
        """Run the call as its own reference. Return its result, and each argument that it writes."""
        before = _snapshot(copies)
        values = self._compute_reference(_CPU_REFERENCE, "result", self._function, copies)
        self._written.update(_changed(copies, before))
        self._written.update(argument.name for argument in self._harness.arguments if argument.is_output)
        if values["result"] is None:
            del values["result"]
        if not values and not self._written:
            raise TaskError(f"{self._title} returns nothing and changes no argument, so there is nothing to compare")
        return {**{name: copies[name] for name in self._names if name in self._written}, **values}

    def _compute_reference(
        self, title: str, name: str, function: Callable[..., Any], copies: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Run a reference with torch.compile off. On its first run, also reject custom kernels and explain errors."""
        is_first = title not in self._computed
        self._computed.add(title)
        try:
            with jit_compilers.uncompiled(), ReferenceMonitor(title) if is_first else contextlib.nullcontext():
                if self._gradients and name == "result":
                    return self._gradients.of_reference(function, copies, is_own=self._is_own_reference)
                return {name: function(*copies.values())}
        except BaseException as error:
            if isinstance(error, NotPassed) or not is_first:  # on the device, the caller handles exceptions
                raise
            traceback.print_exc()
            may_need_the_gpu = self._is_own_reference and not isinstance(error, NameError)
            raise TaskError(
                f"{title} cannot be computed: {self._source.explain(error)}",
                remedy="A call that needs the GPU, or its own types, needs `equals`." if may_need_the_gpu else "",
            ) from None

    def _call(self, *values: Any) -> dict[str, Any]:
        """Evaluate the call with the GPU as torch's default device, so that `torch.zeros(3)` lands there."""
        with contextlib.nullcontext() if self._task.backend.emulated else self._device:
            if self._gradients:
                return self._gradients.of_call(self._function, dict(zip(self._names, values, strict=True)))
            return {"result": self._function(*values)}

    def _watched_call(self, *values: Any) -> dict[str, Any]:
        """Evaluate the call, and fail it if it computes on the CPU or only returns an argument."""
        named = dict(zip(self._names, values, strict=True))
        before = _snapshot(named)
        try:
            with self._monitor:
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
        if self._monitor.to_host:
            raise TaskFailed(f"{self._title} takes its data to the CPU, with `{self._monitor.to_host}`, {consequence}")
        if parts and all(part.is_cpu for part in parts.values()):
            raise TaskFailed(f"{self._title} gives its result on the CPU, {consequence}")

    def _require_new_values(self, parts: Collection[torch.Tensor], tensors: Mapping[str, torch.Tensor]) -> None:
        owners = {_memory_of(tensor): name for name, tensor in tensors.items()}
        returned = [owners.get(_memory_of(part)) for part in parts]
        if all(returned):
            raise TaskFailed(f"{self._title} returns its argument {returned[0]} untouched, so it computed nothing")


def _snapshot(values: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    return {name: value.clone() for name, value in values.items() if isinstance(value, torch.Tensor)}


def _changed(values: Mapping[str, Any], before: Mapping[str, torch.Tensor]) -> list[str]:
    return [name for name, old in before.items() if not torch.equal(bits(values[name]), bits(old))]


def _memory_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())
