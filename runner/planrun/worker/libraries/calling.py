"""One case of an operator as a call: its arguments, its reference, and its results on the device."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from ..arguments import Argument, Layout, evaluate, make_arguments
from ..checks import jit_compilers
from ..checks.gradients import SEED_OFFSET, Function, differentiate, labelled, random_gradient
from ..checks.python_source import PythonSource
from ..device import synchronize
from ..judge.precision import coarsest, largest_size
from ..judge.reference import CPU, Reference, Tensors, copies_of
from ..judge.verdict import Judge, Tolerance
from ..protocol import TaskError
from ..search.cases import GRADIENTS
from ..search.operators import Operator, OperatorCase
from ..search.shapes import MOST_FOR_A_REFERENCE
from ..search.sizes import Sizes, nearest
from . import repeats

Results = list[tuple[str, torch.Tensor]]  # a name comes twice with the least and the greatest values of its repeats

_USUAL_SIZE = 8  # below it, a result may cancel altogether


class Call:
    """A large case repeats an input of the `small` sizes, whose result is then the reference for each repeat."""

    def __init__(
        self,
        operator: Operator,
        case: OperatorCase,
        source: PythonSource,
        device: torch.device,
        small: Sizes | None = None,
    ) -> None:
        self.operator, self.case, self._source, self.device = operator, case, source, device
        self._small = small or operator.reduced(case.sizes, case.choices)
        self.repeated = {name: size for name, size in self._small.items() if size != case.sizes[name]}
        self._shapes = operator.shapes_of(case.sizes, case.choices)
        self._upstream: Tensors = {}

    def judge(self, usual: Judge | None = None) -> Judge:
        """Compute the reference. Raise TaskError if there is none that the case's type can hold.

        With the judge of the `usual` case, the last bit of each argument means nothing.
        """
        keys, arguments = self.operator.keys, self._arguments
        if usual:
            arguments = [*arguments, *(Argument(*each) for each in self._upstream.items())]
            arguments = [replace(each, is_rough=each.is_tensor) for each in arguments]
        reference = Reference("its reference", lambda copies: self._reference({**self._small, **copies}), False)
        tolerance = Tolerance(keys.get("rtol"), keys.get("atol"), keys["slack"][self.case.dtype])
        judge = Judge([reference], arguments, self.device, tolerance, usual)
        judge.uses_tf32 = keys["tf32"]
        judge.trusts_torch = bool(self.case.data) and self.device != CPU
        if not all(each.numel() for each in judge.expected.values()):
            raise TaskError("its result is empty")
        if self.case.data:
            tensors = [*judge.expected.values(), *(each.value for each in self._arguments if each.is_rough)]
            largest = torch.finfo(getattr(torch, self.case.dtype)).max / 2
            if any(not each.isfinite().all() or largest_size(each.reshape(-1)) > largest for each in tensors):
                raise TaskError("its type cannot hold that")
        return judge

    def usual(self) -> Call:
        """Return the call with plain data, and no tiny size."""
        least = {name: nearest(values, _USUAL_SIZE) for name, values in self.operator.ranges.items()}
        sizes = {name: max(size, least[name]) for name, size in self._small.items()}
        while self.operator.cost(sizes, self.case.choices) > MOST_FOR_A_REFERENCE and sizes != least:
            name = max(sizes, key=lambda name: sizes[name] / least[name])
            step = self.operator.ranges[name].step
            sizes[name] = max(least[name], sizes[name] // (2 * step) * step)
        return Call(self.operator, self.case._replace(sizes=sizes, data={}, gradient=""), self._source, self.device)

    def on_the_device(self, expected: Tensors) -> Results:
        values = self._placed({each.name: each.value for each in self._arguments})
        tensors = [values[name] for name in self._shapes]
        function, versions = self._function(self.operator.keys["call"]), [each._version for each in tensors]
        ends: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}
        with self.device:
            for _ in range(self.case.calls):
                for name, (low, high) in self._folded(self._outcome(function, values), expected).items():
                    least, most = ends.get(name, (None, None))
                    ends[name] = (low, high) if least is None else (low.minimum(least), high.maximum(most))
                if versions != [each._version for each in tensors]:  # it works in place, so it cannot be repeated
                    break
        if missing := expected.keys() - ends.keys():
            raise TaskError(f"it gives no tensor for {min(missing)}")
        if self.device != CPU and all(low.is_cpu for low, _ in ends.values()):
            raise TaskError("it gives no result on the device")
        # Wait once only. Each wait costs a turn of every other process on the card.
        results = [
            (name, each.to("cpu", non_blocking=True))
            for name, (low, high) in ends.items()
            for each in ([low] if low is high else [low, high])
        ]
        synchronize(self.device)
        return results

    def twice_in_float64(self, expected: Tensors) -> Results:
        """Return the reference's own results for two repeats. They are right if the sizes really repeat."""
        sizes = self._small | {name: 2 * size for name, size in self.repeated.items()}
        case = self.case._replace(sizes=sizes, backward=False, layouts={})
        twice = Call(self.operator, case, self._source, CPU, self._small)
        values = twice._placed(copies_of({each.name: each.value for each in self._arguments}, CPU, torch.float64))
        return [
            (name, each) for name, ends in twice._folded(twice._reference(values), expected).items() for each in ends
        ]

    def elements(self) -> list[int]:
        """Count the elements of each argument and result."""
        tensors = [*(each.value for each in self._arguments if each.is_tensor), *self.judge().expected.values()]
        return [each.numel() for each in tensors]

    def noted(self) -> dict[str, Any]:
        """Return what the reproducer needs to know."""
        noted: dict[str, Any] = {"layouts": {}}
        for name, (strides, offset) in self.operator.layouts(self.case).items():
            noted["layouts"][name] = (strides, offset, Layout(tuple(strides), offset).span(self._shapes[name]))
        if self._upstream:
            noted["upstream"] = {"seed": self.case.seed + SEED_OFFSET, "dtype": str(self._rounded_to)}
            noted["upstream"]["shapes"] = [list(each.shape) for each in self._upstream.values() if self.repeated]
        if self.repeated:
            noted["repeats"] = {"sizes": self.case.sizes, "shapes": self._shapes}
        return noted

    @functools.cached_property
    def _arguments(self) -> list[Argument]:
        return make_arguments(self.operator.specs(self.case, self._small), self.case.seed, self._small)

    @functools.cached_property
    def _leaves(self) -> list[str]:
        """Name the arguments whose gradients are judged. That of a weight is a sum over the repeats, so it is not."""
        case, whole = self.case, self._shapes
        shorter = [self.operator.shapes_of(case.sizes | dict([each]), case.choices) for each in self.repeated.items()]
        floats = [each.name for each in self._arguments if each.is_tensor and each.value.is_floating_point()]
        return [name for name in floats if case.backward and all(each[name] != whole[name] for each in shorter)]

    @property
    def _rounded_to(self) -> torch.dtype:
        return coarsest([torch.float32, *(each.value.dtype for each in self._arguments if each.name in self._leaves)])

    def _function(self, expression: str) -> Function:
        return self._source.function(expression, [*self.case.sizes, *self.case.choices, *self._shapes])

    def _reference(self, values: Mapping[str, Any]) -> dict[str, Any]:
        with jit_compilers.uncompiled():
            return self._outcome(self._function(self.operator.keys.get("equals", self.operator.keys["call"])), values)

    def _outcome(self, function: Function, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the result, and each `NAME.grad`."""
        leaves = {name: values[name].detach().requires_grad_() for name in self._leaves}
        result = function({**values, **leaves})
        parts = {label: part for label, part in labelled("the gradient of result", result) if part.requires_grad}
        if not parts:
            return {"result": result}
        if not self._upstream:
            generator = torch.Generator().manual_seed(self.case.seed + SEED_OFFSET)
            self._upstream = {name: random_gradient(part, generator, self._rounded_to) for name, part in parts.items()}
        arriving = {label: values.get(label, each) for label, each in self._upstream.items()}  # they may have noise
        upstream = [
            repeats.repeated(arriving[label].to(part, non_blocking=True), list(part.shape))
            for label, part in parts.items()
        ]
        if self.case.gradient:
            strided = GRADIENTS[self.case.gradient].expression.format("it")
            upstream = [evaluate(strided, {"it": each}) if each.dim() else each for each in upstream]
        gradients = differentiate(list(parts.values()), upstream, leaves)
        return {"result": result, **{f"{name}.grad": each for name, each in gradients.items() if each is not None}}

    def _placed(self, small: Mapping[str, Any]) -> dict[str, Any]:
        """Return the call's values, with the tensors on the device, at their full sizes and in their layouts."""
        values = {**small, **self.case.sizes}
        for name, shape in self._shapes.items():
            values[name] = repeats.repeated(small[name].to(self.device, non_blocking=True, copy=True), shape)
        for name, (strides, offset) in self.operator.layouts(self.case).items():
            memory = values[name].new_zeros(offset + Layout(tuple(strides), offset).span(self._shapes[name]))
            values[name] = memory.as_strided(self._shapes[name], strides, offset).copy_(values[name])
        return values

    def _folded(self, outcome: Mapping[str, Any], expected: Tensors) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
        """Fold each result that is as much larger than its reference as the arguments are. The judge refuses others."""
        growths = [(1, 1), *((self.case.sizes[name], size) for name, size in self.repeated.items())]
        folded = {}
        for name, part in (each for item in outcome.items() for each in labelled(*item) if each[0] in expected):
            tensor, shape = part.detach(), list(expected[name].shape)
            pairs = zip(tensor.shape, shape, strict=False)
            has_grown = all(any(ours * small == theirs * large for large, small in growths) for ours, theirs in pairs)
            folded[name] = (
                repeats.extremes(tensor, shape) if has_grown and tensor.dim() == len(shape) else (tensor,) * 2
            )
        return folded
