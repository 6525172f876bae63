"""One call of the code under test, and the verdict on what it did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..arguments import Argument, bits, poison_for
from ..device import synchronize
from ..protocol import NotPassed, Task, TaskError, TaskFailed, describe
from . import reference
from .mismatch import Mismatch, Tolerance, errors, find_mismatch, find_unchanged, rounding_error, typical_error
from .placement import GUARD_BYTES, Placed
from .reference import Reference, Tensors

# Calls the code under test once, with the arguments in order. It gives what that returned by name, such as
# {"result": ...}, or None. It is timed as it is, so it should do little else, and should not wait for the device.
Call = Callable[..., "Mapping[str, Any] | None"]

_MANY_TIMES = 4  # torch.compile's own tests allow 3


class Subject(NamedTuple):
    """The code under test."""

    title: str
    call: Call
    read_only: Collection[str] = ()  # the tensors that must come back unchanged
    watched: Call | None = None  # used for `call` where the result is judged; it poisons what it allocates by itself


class Verdict(NamedTuple):
    """What is known of a call that was right."""

    names: list[str]
    largest_error: float
    lacks_second_opinion: bool
    doubt: str


class Trial:
    """One set of arguments and what must come of them. Making one computes the references."""

    def __init__(
        self, task: Task, device: torch.device, arguments: Sequence[Argument], references: Sequence[Reference]
    ) -> None:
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

    def refuse_if_idle_passes(self) -> None:
        """End a check that would pass if nothing ran."""
        if all(map(self._holds_already, self._checked)):
            raise TaskError(
                "`equals` holds before the launch, so this check would pass if nothing ran",
                remedy="Choose inputs that the code must change by more than the tolerance.",
            )

    def place(self, guard_bytes: int = GUARD_BYTES) -> Placed:
        """Copy the arguments to the device, with poison in the outputs."""
        self._task.stage("copying the arguments to the device")
        return Placed(self._initial, self._device, guard_bytes)

    def run(self, subject: Subject, placed: Placed | None = None) -> Verdict:
        """Call the code under test, and judge what it did. The arguments go into `placed`, or else into new memory."""
        if placed:
            placed.load(self._initial)
        else:
            placed = self.place()
        return self._judge(self._call(subject, placed))

    def run_under_tool(self, subject: Subject) -> None:
        """Call the code with no guard bands, and judge it with no second opinion, whose kernels the tool would see."""
        if faults := list(self._own_mismatches(self._call(subject, self.place(guard_bytes=0)))):
            raise _failure(faults)

    def _call(self, subject: Subject, placed: Placed) -> Tensors:
        self._task.stage(f"running {subject.title}")
        Path(self._task.scratch, "launched").touch()  # from here on, a sanitizer may be able to explain a failure
        with blaming(subject.title):
            synchronize(self._device)  # the call may use a stream of its own
            with contextlib.nullcontext() if subject.watched else poisoned_allocations():
                returned = (subject.watched or subject.call)(*placed.values().values()) or {}
            synchronize(self._device)
        actual, faults = self._collect(placed, returned, subject.read_only)
        if faults:
            raise _failure(faults)
        return actual

    def _collect(
        self, placed: Placed, returned: Mapping[str, Any], read_only: Collection[str]
    ) -> tuple[Tensors, list[Mismatch]]:
        actual: Tensors = {}
        faults = []
        for name, guarded in placed.tensors.items():
            contents, strays = guarded.read()
            if strays:
                faults.append(_stray_writes(name, strays, contents.numel(), guarded.span))
            if name in read_only and not torch.equal(bits(contents), bits(self._tensors[name].value)):
                faults.append(Mismatch(f"{name} was changed, though its parameter is const"))
            if name in self._checked:
                actual[name] = guarded.tensor.detach().cpu()  # not `contents`: an extension may have resized it
        for name in (name for name in self._checked if name not in placed.tensors):
            try:
                actual.update(reference.as_tensors(name, returned.get(name)))
            except TypeError as error:
                return actual, [*faults, Mismatch(str(error))]
        if actual.keys() != self._expected.keys():
            got, wanted = (", ".join(sorted(names)) for names in (actual, self._expected))
            faults.append(Mismatch(f"the call gave {got}, and the references give {wanted}"))
        return actual, faults

    def _judge(self, actual: Tensors) -> Verdict:
        faults = list(self._own_mismatches(actual))
        # Only now: memory that had held the right answer could be handed to an extension as its result.
        try:
            second = self._reference_on_device()
        except TaskFailed:
            if faults:
                raise _failure(faults) from None
            raise
        torch_faults = list(self._torch_mismatches(second, actual))
        if faults:
            raise _failure(faults, torch_faults, second_opinion=bool(second))
        if torch_faults:
            raise TaskFailed(
                f"the code under test is right, but torch's own result on the device is not: {torch_faults[0].summary}",
                details="\n".join(fault.details for fault in torch_faults),
                remedy="Suspect torch's kernels or the vendor's libraries, such as BLAS, for this GPU.",
            )
        worst = max(float(errors(actual[name], expected).max()) for name, expected in self._expected.items())
        is_lacking = second.keys() != actual.keys() and all(each.is_independent for each in self._references)
        return Verdict(list(actual), worst, is_lacking, next(self._doubts(actual), ""))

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
            if found := find_mismatch(name, tensor, self._expected[name], tolerance, self._poison.get(name)):
                if "wrong" not in self._task.noted:
                    self._task.note(wrong={"name": name, **tolerance._asdict()})
                yield found
            elif self._has_default_tolerance and tensor.is_floating_point():
                yield from self._unchanged(name, tensor)

    def _unchanged(self, name: str, actual: torch.Tensor) -> Iterator[Mismatch]:
        """Say where a tensor is as it was. A result may have begun as a copy of any input that is like it."""
        inputs = {each.name: each.value for each in self._tensors.values() if not each.is_output}
        for origin in [name] if name in inputs else inputs:
            before, exact_as = inputs[origin], self._exact_as(actual.dtype)
            if (before.shape, before.dtype) != (actual.shape, actual.dtype):
                continue
            if found := find_unchanged(name, actual, self._expected[name], before, origin, exact_as):
                yield found

    def _doubts(self, actual: Tensors) -> Iterator[str]:
        """Tell of results that are far worse than torch's, where the default tolerance is wide enough to hide a fault.

        In float32 a plain loop is many times worse than torch's sums, and is right.
        """
        for name, tensor in actual.items():
            if not self._has_default_tolerance or not tensor.is_floating_point() or tensor.element_size() > 2:
                continue
            expected = self._expected[name]
            error, usual = typical_error(tensor, expected), rounding_error(expected, tensor.dtype)
            if error > _MANY_TIMES * usual:
                usual = max(usual, self._error_of_torch(name))
            if error > _MANY_TIMES * usual:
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
                return typical_error(theirs, self._expected[name])
        return 0.0

    def _torch_mismatches(self, second: Tensors, actual: Tensors) -> Iterator[Mismatch]:
        """Say where torch's own result on the device is wrong.

        The plan may ask more of its own code than torch's float32 can give, so torch gets the wider tolerance.
        """
        for name, tensor in second.items():
            expected = self._expected[name]
            own, usual = self._tolerance(name, actual[name].dtype), Tolerance.usual(tensor.dtype, expected)
            tolerance = Tolerance(max(own.rtol, usual.rtol), max(own.atol, usual.atol))
            if tensor.numel() and (found := find_mismatch(name, tensor, expected, tolerance)):
                yield found

    def _exact_as(self, dtype: torch.dtype) -> torch.dtype:
        """Return the type to judge a result as. It is no more exact than what it was made from."""
        inputs = {each.value.dtype for each in self._tensors.values() if each.value.is_floating_point()}
        return torch.float32 if dtype == torch.float64 and inputs - {torch.float64} else dtype

    def _tolerance(self, name: str, dtype: torch.dtype) -> Tolerance:
        dtype, expected, settings = self._exact_as(dtype), self._expected[name], self._task.settings
        is_function = self._task.name == "checks.function"
        usual = Tolerance.for_function(name, dtype, expected) if is_function else Tolerance.usual(dtype, expected)
        return Tolerance(settings.get("rtol", usual.rtol) if usual.rtol else 0.0, settings.get("atol", usual.atol))

    def _holds_already(self, name: str) -> bool:
        if name not in self._tensors or name not in self._expected or self._tensors[name].is_output:
            return False
        before = self._tensors[name].value
        return find_mismatch(name, before, self._expected[name], self._tolerance(name, before.dtype)) is None


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Make an exception the failure of the code under test."""
    try:
        yield
    except NotPassed:
        raise
    except BaseException as error:
        raise TaskFailed(f"{culprit} raised {describe(error)}", details=str(error)) from None


@contextlib.contextmanager
def poisoned_allocations() -> Iterator[None]:
    """Have torch fill what `empty` allocates with NaN. The public switch for that takes seconds to import Inductor."""
    switch = getattr(torch._C, "_set_deterministic_algorithms", torch.use_deterministic_algorithms)
    switch(True, warn_only=True)
    try:
        yield
    finally:
        switch(False)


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
    faults: Sequence[Mismatch], torch_faults: Sequence[Mismatch] = (), *, second_opinion: bool = False
) -> TaskFailed:
    message = faults[0].summary
    lines = [faults[0].details, *(line for fault in faults[1:] for line in fault)]
    if torch_faults:
        message += "; torch's own result on the device differs too"
        lines.append(f"From torch on the device: {torch_faults[0].summary}")
        lines.append("Both disagree with float64 on the CPU: suspect the device, or a tolerance that is too tight.")
    elif second_opinion:
        lines.append("torch's own result on the device agrees with float64 on the CPU: suspect the code under test.")
    return TaskFailed(message, details="\n".join(filter(None, lines)))
