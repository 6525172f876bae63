"""Task: evaluate an expression on the device, and judge its value, what it changed, and its gradients."""

from __future__ import annotations

import contextlib
import functools
import traceback
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..arguments import Argument, bits
from ..device import XPU_FALLBACK, device_name
from ..judge import literals
from ..judge.reference import Reference
from ..protocol import NotPassed, Passed, Task, TaskError, TaskFailed, TaskSkipped
from ..search.cases import Case
from . import jit_compilers
from .experiment import Raised
from .gradients import Function, Gradients, labelled
from .harness import Harness, open_for_check
from .modules import Modules
from .monitors import CallMonitor, ReferenceMonitor
from .operators import Operators
from .patches import Patches
from .python_source import PythonSource

_CPU_REFERENCE = "the call, on the CPU in float64,"


def run(task: Task) -> Passed:
    device = open_for_check(task)
    source = PythonSource(task)
    warnings.filterwarnings("error", XPU_FALLBACK)
    task.stage("loading the function's source")
    torch.default_generator.manual_seed(task.settings["seed"] + 1)  # for weights, which should not repeat a fill
    patches = Patches()
    try:
        with jit_compilers.configured(task), source.loaded(device):
            patches.take_back()
            torch.set_default_device(None)  # the call gets the device anyway, and all else must stay on the CPU
            passed = _FunctionCheck(task, device, source, patches).run()
    except TaskFailed as failure:
        # The reproducer script can show a wrong value or an exception, but not a slow call or a stray write.
        task.note(reproducible=task.noted.get("reproducible", "wrong" in task.noted or isinstance(failure, Raised)))
        raise
    task.note(reproducible=False)  # any failure from here on is a sanitizer's finding
    return passed


class _FunctionCheck:
    """Evaluates `call` and its references, which may use the names that the source defines."""

    def __init__(self, task: Task, device: torch.device, source: PythonSource, patches: Patches) -> None:
        self._task, self._device, self._source, self._patches = task, device, source, patches
        settings = task.settings
        self._title = f"`{' '.join(settings['call'].split())}`"
        self._names = [argument["name"] for argument in settings["args"]]
        self._function = self._compiled(settings["call"])
        self._is_own_reference = "equals" not in settings
        self._monitor = CallMonitor(Operators(with_gradients=settings["backward"]))
        self._modules = Modules(source.names, device, getattr(torch, settings.get("dtype", "float32")))
        self._computed: set[str] = set()  # the references that have got through their first run, on the CPU
        self._written: set[str] = set()  # with no `equals`: the arguments that the call writes on the CPU
        self._is_ordinary = settings.keys().isdisjoint({"under_tool", "shrink"})
        self._calls = self._graphs = 0
        self._gradients: Gradients | None = None
        references = [self._reference_for(name, expression) for name, expression in settings.get("equals", {}).items()]
        if self._is_own_reference:
            references = [Reference(_CPU_REFERENCE, self._call_on_cpu, False, self._modules)]
        self._harness = Harness(task, device, references, self._evaluate, self._modules, self._on_case)

    def run(self) -> Passed:
        passed = self._harness.run(self._title, self._call, self._watched_call)
        if not self._is_ordinary:
            return passed
        with self._patches.applied():
            notes = self._monitor.operators.check(self._task)
        if self._graphs:
            notes.append("through torch.compile")
        elif "torch.compile(" in self._title:
            raise TaskFailed(
                f"{self._title} gave the right answer, but torch.compile compiled nothing",
                remedy="See that TORCHDYNAMO_DISABLE and TORCH_COMPILE_DISABLE are unset, and try `fullgraph=True`.",
            )
        if is_interpreted := jit_compilers.has_interpreted_triton():
            notes.append("Triton was interpreted, not compiled")
        if self._is_own_reference:
            notes.append("compared with the same call in float64")
        return replace(passed, message="; ".join([passed.message, *notes]), data={"interpreted": is_interpreted})

    def _on_case(self, case: Case, arguments: Sequence[Argument]) -> None:
        self._sizes, self._arguments, self._is_new_case = case.sizes, arguments, True
        layouts = {each.name: (*each.layout, each.layout.span(each.value.shape)) for each in arguments if each.layout}
        self._task.note(layouts=layouts)
        if self._modules.named or any(each.alias_of for each in arguments):
            self._task.note(reproducible=False)
        if self._task.settings["backward"]:
            self._gradients = Gradients(self._task, self._modules, case, arguments)

    def _compiled(self, expression: str) -> Function:
        names = dict.fromkeys([*self._names, *self._task.settings.get("sizes", ())])
        return self._source.function(expression, list(names))

    def _evaluate(self, expression: str, values: Mapping[str, Any]) -> Any:
        with jit_compilers.uncompiled():
            return self._source.function(expression, [name for name in values if name.isidentifier()])(values)

    def _reference_for(self, name: str, expression: str) -> Reference:
        title = f"the reference for {name}, `{expression}`,"
        self._source.names.update(literals.NAMES)
        compute = functools.partial(self._compute_reference, title, name, self._compiled(literals.marked(expression)))
        return Reference(title, compute, state=self._modules)

    def _call_on_cpu(self, copies: Mapping[str, Any]) -> dict[str, Any]:
        """Run the call as its own reference. Return its result, and each argument that it writes."""
        before = _snapshot(copies) if self._is_new_case else {}
        self._is_new_case = False  # later runs have noise
        values = self._compute_reference(_CPU_REFERENCE, "result", self._function, copies)
        self._written.update(_changed(copies, before))
        self._written.update(argument.name for argument in self._arguments if argument.is_output)
        if values["result"] is None:
            del values["result"]
        if not values and not self._written:
            raise TaskError(f"{self._title} returns nothing and changes no argument, so there is nothing to compare")
        return {**{name: copies[name] for name in self._names if name in self._written}, **values}

    def _compute_reference(
        self, title: str, name: str, function: Function, copies: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Run a reference with torch.compile off. On its first run, also reject custom kernels and explain errors."""
        is_first = title not in self._computed
        try:
            with jit_compilers.uncompiled(), ReferenceMonitor(title) if is_first else contextlib.nullcontext():
                if self._gradients and name == "result":
                    values = self._gradients.of_reference(function, copies, is_own=self._is_own_reference)
                else:
                    values = {name: function(copies)}
            self._computed.add(title)
            return values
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
        named = {**self._sizes, **dict(zip(self._names, values, strict=True))}
        with contextlib.nullcontext() if self._task.backend.emulated else self._device, self._patches.applied():
            return (
                self._gradients.of_call(self._function, named) if self._gradients else {"result": self._function(named)}
            )

    def _watched_call(self, *values: Any) -> dict[str, Any]:
        """Evaluate the call, and fail it if it computes on the CPU or only returns an argument."""
        named = dict(zip(self._names, values, strict=True))
        self._calls += 1
        is_first = self._is_ordinary and self._calls == 1
        before = _snapshot(named) if is_first else {}
        try:
            with self._monitor:
                returned = self._call(*values)
        except NotPassed:
            raise
        except BaseException as error:
            if str(error).startswith(XPU_FALLBACK):
                raise TaskSkipped(f"this torch computes part of {self._title} on the CPU") from None
            traceback.print_exc()
            ending = TaskError if isinstance(error, (NameError, ImportError)) else Raised
            raise ending(f"{self._title} raised {self._source.explain(error)}", details=str(error)) from None
        finally:
            self._patches.take_back()
        parts = dict(labelled("result", returned["result"]))
        if not self._task.backend.emulated:
            self._require_the_device(parts)
        if is_first:  # on other data, right code may have nothing to do
            self._graphs = jit_compilers.compiled_graphs()
            if parts and not _changed(named, before) and not self._gradients:
                self._require_new_values(parts.values(), {name: named[name] for name in before})
            self._skip_if_compared_with_itself()
        return returned

    def _skip_if_compared_with_itself(self) -> None:
        tensors = [each.value for each in self._arguments if each.is_tensor]
        tensors += [each for module in self._modules.named.values() for each in module.parameters()]
        is_narrow = any(tensor.is_floating_point() and tensor.dtype != torch.float64 for tensor in tensors)
        if self._is_own_reference and self._task.backend.emulated and not self._graphs and not is_narrow:
            raise TaskSkipped("on the cpu backend, a call with no input narrower than float64 is its own reference")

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
    return int(tensor.untyped_storage().data_ptr()) if tensor.layout == torch.strided else id(tensor)
