"""Runs one case of an operator on the device, and has the judge compare it with float64 on the CPU."""

from __future__ import annotations

import contextlib
import functools
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..arguments import Argument, Layout, evaluate, make_arguments
from ..checks import jit_compilers
from ..checks.gradients import SEED_OFFSET, Function, differentiate, labelled, random_gradient
from ..checks.python_source import PythonSource
from ..device import XPU_FALLBACK, is_alive, synchronize
from ..judge.mismatch import Mismatch
from ..judge.precision import coarsest, largest_size
from ..judge.reference import Reference, Tensors
from ..judge.verdict import Judge, Tolerance
from ..protocol import TaskError, TaskSkipped, describe
from ..search.cases import GRADIENTS
from ..search.operators import Operator, OperatorCase
from ..search.shapes import MOST_FOR_A_REFERENCE
from ..search.sizes import nearest
from . import repeats
from .journal import LEFT_OUT, NO_MEMORY, RAISED, REFUSED, RIGHT, WRONG, Outcome

_USUAL_SIZE = 8  # below it, a result may cancel altogether
_OUT_OF_MEMORY = re.compile(
    r"out of memory|ALLOC_FAILED|OUT_OF_(DEVICE_MEMORY|RESOURCES)|can't allocate", re.IGNORECASE
)
# An error that says what the operator does not take. A library's bare status code does not.
_CLEAR_REFUSAL = re.compile(
    r"not (yet |currently )?(support|implement)|n't support|unsupported|only support|supported only|must fit"
    r"|too (large|big|many)|32.?bit|INT_MAX|exceed|at most|(less|smaller|fewer) than",
    re.IGNORECASE,
)
_WIDEST_GRID = 65_535
_GRID_TOO_LARGE = re.compile(r"error: invalid (configuration )?argument")


def run_case(
    operator: Operator, case: OperatorCase, source: PythonSource, device: torch.device, note: Callable[[Any], None]
) -> Outcome:
    """Run a case. Before the call, which may crash, `note` gets what a reproducer needs."""
    call = _Call(operator, case, source, device)
    try:
        judge = call.judge()
    except (TaskError, TaskSkipped) as reason:
        return Outcome(REFUSED if isinstance(reason, TaskSkipped) else LEFT_OUT, str(reason))
    note(call.noted())
    try:
        results = call.on_the_device(judge.expected)
    except TaskError:
        raise
    except Exception as error:
        return _ending_of(error, case, has_survived=is_alive(device))
    fault = _first_fault(judge, results)
    if fault and fault[1].is_floating_point() and fault[1].isfinite().all() and "atol" not in operator.keys:
        # A kernel may round what it keeps of its arguments. And near zero, its errors go by its result's usual size.
        with contextlib.suppress(TaskError):
            judge = call.judge(call.usual().judge())
            fault = _first_fault(judge, results)
    if not fault:
        return Outcome(RIGHT)
    name, tensor, mismatch = fault
    wrong = {"name": name, **judge.as_two_numbers(name, tensor)}
    return Outcome(WRONG, call.among_repeats + mismatch.summary, mismatch.details, {"wrong": wrong})


def with_its_length(operator: Operator, case: OperatorCase, source: PythonSource) -> OperatorCase:
    """Lengthen a huge case until its largest tensor, an argument or a result, is well past its limit."""
    call, length = _Call(operator, case, source, torch.device("cpu")), operator.repeated[0]
    tensors = [*(each.value for each in call.arguments() if each.is_tensor), *call.judge().expected.values()]
    rows = case.huge * case.sizes[length] // max(each.numel() for each in tensors)
    step = operator.ranges[length].step
    return case._replace(sizes=case.sizes | {length: ((rows + rows // 256) // step | 1) * step})


class _Call:
    """One case. A large one repeats a small input, so the small result is the reference for each of its repeats."""

    def __init__(self, operator: Operator, case: OperatorCase, source: PythonSource, device: torch.device) -> None:
        self._operator, self._case, self._source, self._device = operator, case, source, device
        self._small = operator.reduced(case.sizes, case.choices)
        self._shapes = operator.shapes_of(case.sizes, case.choices)
        self._upstream: Tensors = {}
        self.arguments = functools.cache(self._arguments)
        shortened = [f"{size} of its {name}" for name, size in self._small.items() if size != case.sizes[name]]
        self.among_repeats = f"in a repeat of {' and '.join(shortened)}, " * bool(shortened)

    def usual(self) -> _Call:
        """Return the call with plain data, and no tiny size."""
        sizes, choices = self._small, self._case.choices
        for name, values in self._operator.ranges.items():
            larger = sizes | {name: max(sizes[name], nearest(values, _USUAL_SIZE))}
            sizes = larger if self._operator.cost(larger, choices) <= MOST_FOR_A_REFERENCE else sizes
        return _Call(self._operator, self._case._replace(sizes=sizes, data={}, gradient=""), self._source, self._device)

    def judge(self, usual: Judge | None = None) -> Judge:
        """Compute the reference. Raise TaskError if there is none that the case's type can hold."""
        keys = self._operator.keys
        function = self._function(keys.get("equals", keys["call"]))

        def compute(copies: Mapping[str, Any]) -> dict[str, Any]:
            with jit_compilers.uncompiled():
                return self._outcome(function, {**self._small, **copies})

        reference = Reference("its reference", compute, is_independent=False)
        tolerance = Tolerance(keys.get("rtol"), keys.get("atol"), keys["slack"][self._case.dtype])
        arguments = self.arguments()
        if usual:
            arguments = [*arguments, *(Argument(*each) for each in self._upstream.items())]
            arguments = [replace(each, is_rough=each.is_tensor) for each in arguments]
        judge = Judge([reference], arguments, self._device, tolerance, usual)
        judge.uses_tf32 = keys["tf32"]
        judge.trusts_torch = bool(self._case.data) and self._device.type != "cpu"
        if not all(each.numel() for each in judge.expected.values()):
            raise TaskError("its result is empty")
        if self._case.data:
            tensors = [*judge.expected.values(), *(each.value for each in self.arguments() if each.is_rough)]
            largest = torch.finfo(getattr(torch, self._case.dtype)).max / 2
            if any(not each.isfinite().all() or largest_size(each.reshape(-1)) > largest for each in tensors):
                raise TaskError("its type cannot hold that")
        return judge

    def on_the_device(self, expected: Tensors) -> list[tuple[str, torch.Tensor]]:
        """Make the call. Return each result, or the least and the greatest values of its repeats."""
        values = {each.name: self._placed(each) for each in self.arguments()} | self._case.sizes
        function, ends = self._function(self._operator.keys["call"]), dict[str, tuple[torch.Tensor, torch.Tensor]]()
        tensors = [values[name] for name in self._shapes]
        versions = [each._version for each in tensors]
        with self._device:
            for _ in range(self._case.calls):
                outcome = self._outcome(function, values)
                for name, tensor in (each for item in outcome.items() for each in labelled(*item)):
                    low, high = self._folded(tensor.detach(), expected.get(name))
                    ends[name] = (
                        (low.minimum(ends[name][0]), high.maximum(ends[name][1])) if name in ends else (low, high)
                    )
                if versions != [each._version for each in tensors]:  # it works in place, so it cannot be repeated
                    break
        if self._device.type != "cpu" and all(low.is_cpu for low, _ in ends.values()):
            raise TaskError(f"{self._operator.name} gives no result on the device, so it says nothing of it")
        if ends.keys() != expected.keys():
            raise RuntimeError(f"the call gave {', '.join(ends)}, and its reference {', '.join(expected)}")
        # Wait once only. Each wait costs a turn of every other process on the card.
        results = [
            (name, each.to("cpu", non_blocking=True))
            for name, (low, high) in ends.items()
            for each in ([low] if low is high else [low, high])
        ]
        synchronize(self._device)
        return results

    def noted(self) -> dict[str, Any]:
        """Return what the reproducer needs to know."""
        noted: dict[str, Any] = {"layouts": {}}
        for name, (strides, offset) in self._operator.layouts(self._case).items():
            noted["layouts"][name] = (strides, offset, Layout(tuple(strides), offset).span(self._shapes[name]))
        if self._upstream:
            shapes = [list(each.shape) for each in self._upstream.values()] if self.among_repeats else None
            noted["upstream"] = {
                "seed": self._case.seed + SEED_OFFSET,
                "dtype": str(self._rounded_to),
                "shapes": shapes,
            }
        if self.among_repeats:
            noted["repeats"] = {"sizes": self._case.sizes, "shapes": self._shapes}
        return noted

    def _arguments(self) -> list[Argument]:
        return make_arguments(self._operator.specs(self._case, self._small), self._case.seed, self._small)

    def _function(self, expression: str) -> Function:
        return self._source.function(expression, [*self._case.sizes, *self._case.choices, *self._shapes])

    @property
    def _rounded_to(self) -> torch.dtype:
        return coarsest([torch.float32, *(each.value.dtype for each in self.arguments() if each.name in self._leaves)])

    @functools.cached_property
    def _leaves(self) -> list[str]:
        """Name the arguments whose gradients are judged. That of a weight is a sum over the repeats, so it is not."""
        whole = self._shapes
        shorter = [
            self._operator.shapes_of(self._case.sizes | {name: size}, self._case.choices)
            for name, size in self._small.items()
            if size != self._case.sizes[name]
        ]
        floats = [each.name for each in self.arguments() if each.is_tensor and each.value.is_floating_point()]
        return [name for name in floats if self._case.backward and all(each[name] != whole[name] for each in shorter)]

    def _outcome(self, function: Function, values: Mapping[str, Any]) -> dict[str, Any]:
        leaves = {name: values[name].detach().requires_grad_() for name in self._leaves}
        result = function({**values, **leaves})
        parts = {label: part for label, part in labelled("the gradient of result", result) if part.requires_grad}
        if not parts:
            return {"result": result}
        if not self._upstream:
            generator = torch.Generator().manual_seed(self._case.seed + SEED_OFFSET)
            self._upstream = {
                label: random_gradient(part, generator, self._rounded_to) for label, part in parts.items()
            }
        arriving = {label: values.get(label, each) for label, each in self._upstream.items()}  # they may have noise
        upstream = [
            repeats.repeated(arriving[label].to(part, non_blocking=True), list(part.shape))
            for label, part in parts.items()
        ]
        if self._case.gradient:
            strided = GRADIENTS[self._case.gradient].expression.format("it")
            upstream = [evaluate(strided, {"it": each}) if each.dim() else each for each in upstream]
        gradients = differentiate(list(parts.values()), upstream, leaves)
        return {"result": result, **{f"{name}.grad": each for name, each in gradients.items() if each is not None}}

    def _placed(self, argument: Argument) -> Any:
        if not argument.is_tensor:
            return argument.value
        shape = self._shapes[argument.name]
        tensor = repeats.repeated(argument.value.to(self._device, non_blocking=True, copy=True), shape)
        if argument.name not in self._case.layouts:
            return tensor
        strides, offset = self._operator.layouts(self._case)[argument.name]
        memory = tensor.new_zeros(offset + Layout(tuple(strides), offset).span(shape))
        return memory.as_strided(shape, strides, offset).copy_(tensor)

    def _folded(self, tensor: torch.Tensor, expected: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        """Fold a result that is as much larger than its reference as the arguments are. The judge refuses any other."""
        if self.among_repeats and expected is not None and tensor.dim() == expected.dim():
            growths = [(1, 1), *((size, self._small[name]) for name, size in self._case.sizes.items())]
            pairs = zip(tensor.shape, expected.shape, strict=True)
            if all(any(ours * small == theirs * large for large, small in growths) for ours, theirs in pairs):
                return repeats.extremes(tensor, list(expected.shape))
        return tensor, tensor


def _first_fault(judge: Judge, results: list[tuple[str, torch.Tensor]]) -> tuple[str, torch.Tensor, Mismatch] | None:
    return next(((name, each, found) for name, each in results if (found := judge.find_fault(name, each))), None)


def _ending_of(error: Exception, case: OperatorCase, *, has_survived: bool) -> Outcome:
    words = describe(error)
    if isinstance(error, TaskSkipped):
        return Outcome(REFUSED, str(error))
    if XPU_FALLBACK in words:
        return Outcome(REFUSED, "this torch computes it on the CPU")
    if has_survived and _OUT_OF_MEMORY.search(words):
        return Outcome(NO_MEMORY, "the card lacks the memory" + " with the gradients" * case.backward)
    is_large = max(case.sizes.values(), default=0) > _WIDEST_GRID
    is_clear = isinstance(error, NotImplementedError) or _CLEAR_REFUSAL.search(words)
    if has_survived and (is_clear or case.huge or case.layouts or (is_large and _GRID_TOO_LARGE.search(words))):
        return Outcome(REFUSED, words)
    return Outcome(RAISED, f"it raised {words}", "".join(traceback.format_exception_only(error)), {}, not has_survived)
