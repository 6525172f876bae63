"""Calls the code under test on one set of inputs, and judges what it did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..arguments import Argument, bits, poison_for, poisoned_allocations
from ..device import synchronize
from ..protocol import NotPassed, Task, TaskError, TaskFailed, describe
from . import mismatch, reference
from .guards import GUARD_BYTES, GuardedArguments
from .mismatch import Mismatch, Tolerance, ToleranceRule
from .reference import Reference, Tensors

# Calls the code under test once, with the arguments in order. It returns the results by name, such as
# {"result": ...}, or None. All of it is timed, so it should do little else, and must not wait for the device.
Call = Callable[..., "Mapping[str, Any] | None"]

_WARNING_RATIO = 4  # of a result's error to torch's own; torch.compile's tests allow 3


class CodeUnderTest(NamedTuple):
    title: str  # for messages
    call: Call
    read_only: Collection[str] = ()  # the tensors that must come back unchanged
    watched: Call | None = None  # replaces `call` except for timing, and must poison its own allocations


class Accuracy(NamedTuple):
    """How accurate a passing call was."""

    names: list[str]  # of the tensors that were compared
    largest_error: float
    lacks_device_reference: bool
    warning: str


class Experiment:
    """One set of arguments and the results expected of them. The constructor computes the references."""

    def __init__(
        self,
        task: Task,
        device: torch.device,
        references: Sequence[Reference],
        default_tolerance: ToleranceRule,
        arguments: Sequence[Argument],
    ) -> None:
        self._default_tolerance = default_tolerance
        self._task, self._device, self._arguments, self._references = task, device, arguments, references
        self._tensors = {argument.name: argument for argument in arguments if argument.is_tensor}
        task.stage("computing the reference on the CPU")
        values = {name: parts for each in references for name, parts in reference.on_cpu(each, arguments).items()}
        self._checked, self._expected = list(values), reference.joined(values.values())
        self._poison = {
            name: poison_for(argument.value, self._expected.get(name, argument.value))
            for name, argument in self._tensors.items()
            if argument.is_output
        }
        self._initial = [replace(each, value=self._poison.get(each.name, each.value)) for each in arguments]
        self._has_default_tolerance = not task.settings.keys() & {"rtol", "atol"}

    def refuse_if_no_op_passes(self) -> None:
        """End a check that would pass if nothing ran."""
        if all(map(self._holds_already, self._checked)):
            raise TaskError(
                "`equals` holds before the launch, so this check would pass if nothing ran",
                remedy="Choose inputs that the code must change by more than the tolerance.",
            )

    def place(self, guard_bytes: int = GUARD_BYTES) -> GuardedArguments:
        """Copy the arguments to the device, with poison in the outputs."""
        self._task.stage("copying the arguments to the device")
        return GuardedArguments(self._initial, self._device, guard_bytes)

    def run(self, code: CodeUnderTest, guarded: GuardedArguments | None = None) -> Accuracy:
        """Call the code under test, and judge what it did. `guarded` is memory to reuse for the arguments."""
        if guarded:
            guarded.load(self._initial)
        else:
            guarded = self.place()
        return self._judge(self._call(code, guarded))

    def run_under_tool(self, code: CodeUnderTest) -> None:
        """Run for compute-sanitizer: no guard bands, which hide overruns, and no reference kernels on the device."""
        if faults := list(self._own_mismatches(self._call(code, self.place(guard_bytes=0)))):
            raise _failure(faults)

    def _call(self, code: CodeUnderTest, guarded: GuardedArguments) -> Tensors:
        self._task.stage(f"running {code.title}")
        self._task.signal("launched")  # from here on, a sanitizer may be able to explain a failure
        with blaming(code.title):
            synchronize(self._device)  # the call may use a stream of its own
            with contextlib.nullcontext() if code.watched else poisoned_allocations():
                returned = (code.watched or code.call)(*guarded.values().values()) or {}
            synchronize(self._device)
        return self._collect(guarded, returned, code.read_only)

    def _collect(self, guarded: GuardedArguments, returned: Mapping[str, Any], read_only: Collection[str]) -> Tensors:
        """Return the tensors to compare. Fail on a stray write, a changed const argument or a missing result."""
        actual: Tensors = {}
        faults = []
        for name, each in guarded.tensors.items():
            contents, strays = each.read()
            if strays:
                faults.append(_stray_writes(name, strays, contents.numel(), each.span))
            if name in read_only and not torch.equal(bits(contents), bits(self._tensors[name].value)):
                faults.append(Mismatch(f"{name} was changed, though its parameter is const"))
            if name in self._checked:
                actual[name] = each.tensor.detach().cpu()  # not `contents`: an extension may have resized it
        for name in (name for name in self._checked if name not in guarded.tensors):
            try:
                actual.update(reference.as_tensors(name, returned.get(name)))
            except TypeError as error:
                faults.append(Mismatch(str(error)))
                break
        else:
            if actual.keys() != self._expected.keys():
                got, wanted = (", ".join(sorted(names)) for names in (actual, self._expected))
                faults.append(Mismatch(f"the call gave {got}, and the references give {wanted}"))
        if faults:
            raise _failure(faults)
        return actual

    def _judge(self, actual: Tensors) -> Accuracy:
        faults = list(self._own_mismatches(actual))
        # Not before the call: torch could recycle memory that holds the right answer as the call's own output.
        try:
            on_device = self._reference_on_device()
        except TaskFailed:
            if faults:
                raise _failure(faults) from None
            raise
        torch_faults = list(self._torch_mismatches(on_device, actual))
        if faults:
            raise _failure(faults, torch_faults, torch_agrees=bool(on_device))
        if torch_faults:
            raise TaskFailed(
                f"the code under test is right, but torch's own result on the device is not: {torch_faults[0].summary}",
                details="\n".join(fault.details for fault in torch_faults),
                remedy="Suspect torch's kernels or the vendor's libraries, such as BLAS, for this GPU.",
            )
        worst = max(float(mismatch.errors(actual[name], expected).max()) for name, expected in self._expected.items())
        is_lacking = on_device.keys() != actual.keys() and all(each.is_independent for each in self._references)
        return Accuracy(list(actual), worst, is_lacking, next(self._precision_warnings(actual), ""))

    def _reference_on_device(self) -> Tensors:
        tensors: Tensors = {}
        for each in self._references:
            if each.is_independent:
                self._task.stage(f"computing {each.title} with torch on the device")
                tensors.update(reference.on_device(each, self._arguments, self._device) or {})
        return tensors

    def _own_mismatches(self, actual: Tensors) -> Iterator[Mismatch]:
        for name, tensor in actual.items():
            tolerance = self._tolerance(name, tensor.dtype)
            if found := mismatch.find_mismatch(name, tensor, self._expected[name], tolerance, self._poison.get(name)):
                if "wrong" not in self._task.noted:
                    self._task.note(wrong={"name": name, **tolerance._asdict()})
                yield found
            elif self._has_default_tolerance and tensor.is_floating_point():
                yield from self._unchanged(name, tensor)

    def _unchanged(self, name: str, actual: torch.Tensor) -> Iterator[Mismatch]:
        """Find elements that the code left untouched. A new result may be a copy of any input of its shape and type."""
        inputs = {each.name: each.value for each in self._tensors.values() if not each.is_output}
        for origin in [name] if name in inputs else inputs:
            before, exact_as = inputs[origin], self._exact_as(actual.dtype)
            if (before.shape, before.dtype) != (actual.shape, actual.dtype):
                continue
            if found := mismatch.find_unchanged(name, actual, self._expected[name], before, origin, exact_as):
                yield found

    def _precision_warnings(self, actual: Tensors) -> Iterator[str]:
        """Warn of 8- and 16-bit results far less accurate than torch's, since their wide tolerance can hide a fault.

        float32 is exempt: there a correct plain loop has many times the error of torch's sums.
        """
        for name, tensor in actual.items():
            if not self._has_default_tolerance or not tensor.is_floating_point() or tensor.element_size() > 2:
                continue
            expected = self._expected[name]
            error, usual = mismatch.typical_error(tensor, expected), mismatch.rounding_error(expected, tensor.dtype)
            if error > _WARNING_RATIO * usual:
                usual = max(usual, self._error_of_torch(name))
            if error > _WARNING_RATIO * usual:
                yield (
                    f"{name} is within the default tolerance, but its error is {error / usual:.1f} times torch's own "
                    f"({error:.2g} against {usual:.2g}, root mean square); look for a lost term, "
                    "or accept it with `rtol` or `atol`"
                )

    def _error_of_torch(self, name: str) -> float:
        """Return the error that torch makes in the arguments' own types, or 0 if it cannot compute in those."""
        self._task.stage("computing the reference in the arguments' own types")
        for each in self._references:
            device = self._device if each.is_independent else torch.device("cpu")
            theirs = reference.in_own_types(each, self._arguments, device).get(name)
            if theirs is not None and theirs.shape == self._expected[name].shape:
                return mismatch.typical_error(theirs, self._expected[name])
        return 0.0

    def _torch_mismatches(self, on_device: Tensors, actual: Tensors) -> Iterator[Mismatch]:
        """Compare torch's own result on the device with the reference.

        The plan's tolerance may be tighter than torch's float32 can meet, so this uses the default if that is wider.
        """
        for name, tensor in on_device.items():
            expected = self._expected[name]
            own, usual = self._tolerance(name, actual[name].dtype), Tolerance.usual(tensor.dtype, expected)
            tolerance = Tolerance(max(own.rtol, usual.rtol), max(own.atol, usual.atol))
            if tensor.numel() and (found := mismatch.find_mismatch(name, tensor, expected, tolerance)):
                yield found

    def _exact_as(self, dtype: torch.dtype) -> torch.dtype:
        """Return the type whose precision a result can have: a float64 made from narrower inputs counts as float32."""
        inputs = {each.value.dtype for each in self._tensors.values() if each.value.is_floating_point()}
        return torch.float32 if dtype == torch.float64 and inputs - {torch.float64} else dtype

    def _tolerance(self, name: str, dtype: torch.dtype) -> Tolerance:
        usual = self._default_tolerance(self._exact_as(dtype), self._expected[name], name)
        settings = self._task.settings
        return Tolerance(settings.get("rtol", usual.rtol) if usual.rtol else 0.0, settings.get("atol", usual.atol))

    def _holds_already(self, name: str) -> bool:
        if name not in self._tensors or name not in self._expected or self._tensors[name].is_output:
            return False
        before = self._tensors[name].value
        return mismatch.find_mismatch(name, before, self._expected[name], self._tolerance(name, before.dtype)) is None


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Report any exception in the block as a failure of the code under test."""
    try:
        yield
    except NotPassed:
        raise
    except BaseException as error:
        raise TaskFailed(f"{culprit} raised {describe(error)}", details=str(error)) from None


def _stray_writes(name: str, indices: Sequence[int], size: int, span: int) -> Mismatch:
    places = {
        "before the start": indices[0] < 0,
        "between the elements": any(0 <= index < span for index in indices),
        "past the end": indices[-1] >= span,
    }
    went = " and ".join(place for place, is_hit in places.items() if is_hit)
    spread = "" if span == size else f" in the memory of {span}"
    where = f"index {indices[0]}" if len(indices) == 1 else f"{len(indices)} indices from {indices[0]} to {indices[-1]}"
    return Mismatch(f"a write went {went} of {name}, which has {size} elements{spread}: at {where}")


def _failure(
    faults: Sequence[Mismatch], torch_faults: Sequence[Mismatch] = (), *, torch_agrees: bool = False
) -> TaskFailed:
    message = faults[0].summary
    lines = [faults[0].details, *(line for fault in faults[1:] for line in fault)]
    if torch_faults:
        message += "; torch's own result on the device differs too"
        lines.append(f"From torch on the device: {torch_faults[0].summary}")
        lines.append("Both disagree with float64 on the CPU: suspect the device, or a tolerance that is too tight.")
    elif torch_agrees:
        lines.append("torch's own result on the device agrees with float64 on the CPU: suspect the code under test.")
    return TaskFailed(message, details="\n".join(filter(None, lines)))
