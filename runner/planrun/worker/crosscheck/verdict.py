"""Repeats a recorded call on the CPU in float64, and has the judge say whether its results are right."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

import torch

from ..arguments import Argument
from ..judge.mismatch import errors
from ..judge.precision import coarsest, roundoff
from ..judge.reference import CPU, Reference, State, copies_of
from ..judge.verdict import Judge, Tolerance
from ..protocol import TaskError, describe
from . import finiteness
from .ambiguities import resolver_of, without_masked_rows
from .calls import Call, Tensors
from .records import Record, Sample
from .references import attention
from .spool import RIGHT, UNJUDGED, WRONG, Verdict
from .tolerances import floor_of, may_overflow, slack_of

IN_FLOAT32 = ("grad_scale", "found_inf", "inv_scale", "scale_a", "scale_b")  # the CPU takes no other type
_ANY_FINITE = {"rtol": 0.0, "atol": 1e300}


class Wrong(NamedTuple):
    """The first wrong result of a record."""

    sample: Sample
    label: str
    message: str
    details: str
    tolerance: dict[str, float]  # for a reproducer


def verdict_on(record: Record) -> Verdict:
    call = record.call
    verdict = Verdict(call.operator.name, call.dtype, RIGHT, title=call.title, place=record.place, when=record.when)
    kind = max((_unexplained(each) for each in record.samples), default=finiteness.FINITE)
    verdict = verdict._replace(not_finite=finiteness.NAMES[kind])
    try:
        wrong = find_wrong(record)
    except TaskError as error:
        return verdict._replace(status=UNJUDGED, message=error.result["message"].rpartition("computed: ")[2])
    except Exception as error:
        return verdict._replace(status=UNJUDGED, message=describe(error))
    if wrong:
        return verdict._replace(status=WRONG, message=wrong.message, details=wrong.details, stack=record.stack)
    return verdict


def find_wrong(record: Record, only: str = "") -> Wrong | None:
    """Judge each result, or only that with this label. Raise TaskError if there is no reference."""
    return next(filter(None, (_Comparison(record, each, only).find_wrong() for each in record.samples)), None)


def for_the_cpu(call: Call, dtype: str, *, in_float64: bool) -> Call:
    """Return the call with the arguments changed that name a device or a type. `dtype` is the program's."""
    changed: dict[str, Any] = {"device": CPU, "pin_memory": None, "non_blocking": False, "half_to_float": False}
    if call.operator.is_public:
        changed |= {"dropout_p": 0.0, "dropout": 0.0}
    if call.operator.name.startswith("nan_to_num") and "float" in dtype:  # it gives the largest number of its type
        limits = torch.finfo(getattr(torch, dtype))
        ends = {"posinf": limits.max, "neginf": limits.min}
        changed |= {name: each for name, each in ends.items() if call.arguments[name] is None}
    for name, value in call.arguments.items():
        if in_float64 and isinstance(value, torch.dtype) and (value.is_floating_point or value.is_complex):
            changed[name] = torch.complex128 if value.is_complex else torch.float64
    return call.with_arguments(**{name: value for name, value in changed.items() if name in call.arguments})


def _unexplained(sample: Sample) -> int:
    kind = finiteness.worst(sample.results.values())
    return finiteness.FINITE if not kind or finiteness.explains(sample.call, kind) else kind


class _Comparison:
    """One sample beside its reference."""

    def __init__(self, record: Record, sample: Sample, only: str) -> None:
        self._record, self._sample, self._call = record, sample, sample.call
        self._resolver = resolver_of(sample.call.operator.full_name)
        self._actual = {label: each for label, each in self._resolved(sample.results).items() if only in (label, "")}
        self._ignored: Tensors | None = None
        self._is_gpu = record.device != "cpu"

    def find_wrong(self) -> Wrong | None:
        if not any(each.numel() for each in self._actual.values()):
            return None
        judge = self._judge()
        ignored = self._ignored or {}
        actual = {label: _zeroed(self._actual[label], ignored.get(label)) for label in judge.expected}
        if self._call.why_inexact:
            actual = {label: each.where(~each.isfinite(), judge.expected[label]) for label, each in actual.items()}
        wrong = {label: each for label, each in actual.items() if judge.find_fault(label, each)}
        if wrong and self._is_gpu:
            wrong = {label: self._unless_the_cpu_agrees(judge, label, each) for label, each in wrong.items()}
        if wrong:
            # A kernel may round what it keeps of its arguments, or compare one with a rounded number.
            judge = self._judge(usual=judge)
        for label, tensor in wrong.items():
            if mismatch := judge.find_fault(label, tensor):
                self._require_its_own_output()
                return self._worded(judge, label, tensor, f"{mismatch.summary}\n{mismatch.details}")
        return None

    def _judge(self, usual: Judge | None = None) -> Judge:
        operator, inner = self._call.operator, self._record.inner
        arguments = [
            Argument(name, value, is_output=name in operator.overwritten, is_rough=bool(usual))
            for name, value in self._call.arguments.items()
        ]
        floats = [each for each in self._actual.values() if each.is_floating_point()]
        state = State()
        state.dtypes = [each.dtype for each in floats] + [torch.bfloat16] * (inner == "bf16")
        tensors = [*floats, *(each for each in self._call.tensors().values() if each.is_floating_point())]
        is_wide = coarsest([*state.dtypes, *(each.dtype for each in tensors)]).itemsize > 2
        floor = floor_of(self._call, usual.expected, inner) if usual else 0.0
        tolerance = Tolerance(0.0, floor or None, slack_of(self._call, inner, is_wide=is_wide))
        reference = Reference("its reference", self._reference, self._is_gpu, state)
        judge = Judge([reference], arguments, CPU, tolerance, usual)
        judge.uses_tf32 = inner == "tf32"
        judge.trusts_torch = self._is_gpu and is_wide  # in 16 bits, some of the CPU's own sums are far off
        return judge

    def _reference(self, copies: dict[str, Any]) -> Tensors:
        """Compute the results that the sample has, with zeros where nothing can be said of them."""
        in_float64 = torch.get_default_dtype() == torch.float64
        call = Call(self._call.operator, copies)
        tensors = call.tensors()
        tensors |= {label: each.cdouble() for label, each in tensors.items() if each.is_complex() and in_float64}
        tensors |= {label: each.float() for label, each in tensors.items() if label in IN_FLOAT32}
        call = for_the_cpu(call.with_tensors(tensors), self._call.dtype, in_float64=in_float64)
        computed = self._resolved(call.results(call.run(call.operator.reference)))
        expected = {label: computed[label] for label, each in self._actual.items() if label in computed}
        expected = {label: each for label, each in expected.items() if self._is_given(label, each)}
        if self._ignored is None:
            found = {label: self._not_finite_by_right(label, each) for label, each in expected.items()}
            self._ignored = {label: each for label, each in found.items() if each is not None}
        return {label: _zeroed(each, self._ignored.get(label)) for label, each in expected.items()}

    def _is_given(self, label: str, expected: torch.Tensor) -> bool:
        """Return whether both sides have this result. One that was not asked for may be empty, or hold anything."""
        asked = self._call.arguments.get("output_mask") or self._call.arguments.get("grad_input_mask") or ()
        if any(label.startswith(f"result[{place}]") for place, is_asked in enumerate(asked) if not is_asked):
            return False
        return bool(expected.numel() and self._actual[label].numel())

    def _resolved(self, results: Tensors) -> Tensors:
        """Return the results in the one form that all right answers share, and with no complex numbers."""
        operator = self._call.operator
        if self._resolver and results:
            parts = [results.get(f"result[{place}]") for place in range(len(operator.overload._schema.returns))]
            results = operator.returned(
                self._resolver(results.get("result", parts), **self._call.taken_by(self._resolver))
            )
        return {
            label: torch.view_as_real(each.resolve_conj()) if each.is_complex() else each
            for label, each in results.items()
        }

    def _not_finite_by_right(self, label: str, expected: torch.Tensor) -> torch.Tensor | None:
        """Mark where the reference is NaN, and where the result may well be no finite number."""
        actual = self._actual[label]
        if not actual.is_floating_point() or actual.shape != expected.shape:
            return None
        kind, limit = finiteness.worst([actual]), torch.finfo(actual.dtype).max
        if not kind and not finiteness.worst([expected]):
            return None
        is_odd = ~actual.double().isfinite()
        if kind and (finiteness.explains(self._call, kind) or may_overflow(self._call, expected)):
            return is_odd | ~expected.isfinite()
        if self._call.why_inexact:
            return ~expected.isfinite()
        overflows = (expected.abs() >= limit * (1 - 4 * roundoff(actual.dtype))) & (actual.double() * expected > 0)
        return expected.isnan() | (is_odd & overflows)

    def _unless_the_cpu_agrees(self, judge: Judge, label: str, actual: torch.Tensor) -> torch.Tensor:
        """Take as right each element that the CPU's kernel of the same type gives too."""
        with contextlib.suppress(Exception):
            own, expected = self._reference(copies_of(self._call.arguments, CPU, None))[label], judge.expected[label]
            rtol = 4 * roundoff(actual.dtype) if actual.is_floating_point() else 0
            agrees = torch.isclose(actual.double(), own.double(), rtol, 0, equal_nan=True)
            return torch.where(agrees, expected.to(actual.dtype), actual)
        return actual

    def _require_its_own_output(self) -> None:
        """Ring attention hands each block's backward pass the output of all blocks, which the reference lacks."""
        if "attention" in self._call.operator.name and (given := self._call.arguments.get("out")) is not None:
            call = Call(self._call.operator, copies_of(self._call.arguments, CPU, torch.float64))
            own, given = (
                without_masked_rows([each], call.arguments.get("attn_bias"))[0]
                for each in (*call.run(attention), given)
            )
            if not call.why_inexact and (own - given).norm() > own.norm() / 4:
                raise TaskError("its saved output does not come from its inputs")

    def _worded(self, judge: Judge, label: str, actual: torch.Tensor, details: str) -> Wrong:
        subject, expected = self._call.operator.subject(label), judge.expected[label]
        details = details if self._sample.is_whole else f"In a sample of the call, {details}"
        if actual.shape != expected.shape:
            words, tolerance = f"has the shape {list(actual.shape)}, not {list(expected.shape)}", _ANY_FINITE
        elif (kind := finiteness.worst([actual])) > finiteness.worst([expected]):
            words, tolerance = f"holds {finiteness.NAMES[kind]}, where the CPU's is finite", _ANY_FINITE
        else:
            words = f"is off by up to {float(errors(actual, expected).max()):.2g}"
            tolerance = judge.as_two_numbers(label, actual)
        return Wrong(self._sample, label, f"{subject} {words}", details.strip(), tolerance)


def _zeroed(tensor: torch.Tensor, where: torch.Tensor | None) -> torch.Tensor:
    return tensor if where is None else torch.where(where, torch.zeros_like(tensor), tensor)
