"""Calls the code under test on one set of inputs, and has the judge look at what it did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..arguments import Argument, bits, poison_for, poisoned_allocations
from ..device import api, delay, synchronize
from ..judge.mismatch import Mismatch, errors
from ..judge.reference import Reference, Tensors, as_tensors
from ..judge.verdict import Judge, Tolerance
from ..protocol import NotPassed, Task, TaskError, TaskFailed, describe
from ..search.cases import STREAM, Case
from ..threads import all_threads
from .guards import GUARD_BYTES, GuardedArguments
from .properties import Properties
from .triton_launches import TritonLaunches

# Calls the code under test once, with the arguments in order. It returns the results by name, such as
# {"result": ...}, or None. All of it is timed, so it should do little else, and must not wait for the device.
Call = Callable[..., "Mapping[str, Any] | None"]


class CodeUnderTest(NamedTuple):
    title: str  # for messages
    call: Call
    watched: Call | None = None  # replaces `call` except for timing, and must poison its own allocations


class Check(NamedTuple):
    """What all the cases of a check share."""

    task: Task
    device: torch.device
    references: Sequence[Reference]
    tolerance: Tolerance
    properties: Properties


class Raised(TaskFailed):
    """The code under test raised an exception, which is also how it refuses an input."""


class Experiment:
    """One case of a check, and the results expected of it. The constructor computes the references."""

    def __init__(
        self,
        check: Check,
        case: Case,
        arguments: Sequence[Argument],
        declared: Experiment | None,
    ) -> None:
        task, device, references, tolerance, self._properties = check
        self._task, self._device, self.case, self.arguments = task, device, case, arguments
        self._is_independent = all(each.is_independent for each in references)
        self._titles = " and ".join(each.title for each in references)
        self._tensors = {argument.name: argument for argument in arguments if argument.is_tensor}
        self.named = [*(Argument(*size) for size in case.sizes.items()), *arguments]  # all that a reference may use
        task.stage("computing the reference on the CPU")
        self.judge: Judge = Judge(references, self.named, device, tolerance, declared.judge if declared else None)
        self._poison = {
            name: poison_for(argument.value, self.judge.expected.get(name, argument.value))
            for name, argument in self._tensors.items()
            if argument.is_output
        }
        self._initial = [replace(each, value=self._poison.get(each.name, each.value)) for each in arguments]
        self.triton = TritonLaunches(case.configuration)
        self.actual: Tensors = {}  # what the last call gave, as it was compared
        self.after: dict[str, Any] = {}  # the same by name, with each argument

    def place(self) -> GuardedArguments:
        """Copy the arguments to the device, with poison in the outputs."""
        self._task.stage("copying the arguments to the device")
        # Guard bands would hide an overrun from compute-sanitizer.
        guard_bytes = 0 if self._task.settings.get("under_tool") else GUARD_BYTES
        try:
            return GuardedArguments(self._initial, self._device, guard_bytes)
        except RuntimeError as error:
            if "allocate" not in str(error):
                raise
            raise TaskError(f"there is no memory for the arguments: {describe(error)}") from None

    def run(self, code: CodeUnderTest, guarded: GuardedArguments) -> None:
        """Call the code under test on arguments from `place`, and fail unless all that it did is right."""
        self._task.stage(f"running {code.title}")
        self._task.signal("launched")  # from here on, a sanitizer may be able to explain a failure
        with blaming(code.title):
            synchronize(self._device)  # the call may use a stream of its own
            with (
                self._on_another_stream(guarded) if self.case.variation == STREAM else contextlib.nullcontext(),
                self.triton.watching(),
                all_threads(only_if=self._task.backend.emulated and self._task.name != "checks.kernel"),
                contextlib.nullcontext() if code.watched else poisoned_allocations(),
            ):
                returned = (code.watched or code.call)(*guarded.values().values()) or {}
            synchronize(self._device)
        self._task.stage(f"judging what {code.title} gave")
        self.judge.uses_tf32 = self.triton.uses_tf32 or _allows_tf32(self._device)
        self._collect(guarded, returned)
        if faults := list(self._mismatches()):
            raise self._with_a_second_opinion(_failure(faults))
        if faults := self._properties.faults(self.named, self.after, uses_tf32=self.judge.uses_tf32):
            raise _failure(faults)

    def cross_check(self) -> bool:
        """Fail if torch's own result on the device is wrong. Return False if torch cannot compute it there.

        Not before the call: torch could recycle memory that holds the right answer as the call's own output.
        """
        self._task.stage(f"computing {self._titles} with torch on the device")
        if faults := self.judge.device_faults():
            raise TaskFailed(
                f"the code under test is right, but torch's own result on the device is not: {faults[0].summary}",
                details="\n".join(fault.details for fault in faults),
                remedy="Suspect torch's kernels or the vendor's libraries, such as BLAS, for this GPU.",
            )
        return faults is not None

    def reload(self, guarded: GuardedArguments) -> GuardedArguments:
        """Put this experiment's arguments at the addresses of another's."""
        guarded.load(self._initial)
        return guarded

    def largest_error(self) -> float:
        found = (errors(tensor, self.judge.expected[name]).nan_to_num(0, 0) for name, tensor in self.actual.items())
        return max((float(each.max()) for each in found), default=0.0)

    @contextlib.contextmanager
    def _on_another_stream(self, guarded: GuardedArguments) -> Iterator[None]:
        """Make the arguments arrive late on a new stream, so that a kernel on any other stream reads zeros."""
        restore = guarded.snapshot()
        for each in guarded.tensors.values():
            each.clear()
        synchronize(self._device)
        with api(self._device).stream(api(self._device).Stream()):
            delay(self._device)
            restore()
            yield

    def _with_a_second_opinion(self, failure: TaskFailed) -> TaskFailed:
        self._task.stage(f"computing {self._titles} with torch on the device")
        try:
            faults = self.judge.device_faults() if self._is_independent else None
        except TaskFailed:
            return failure
        if faults:
            failure.result["message"] += "; torch's own result on the device differs too"
            both = "Both disagree with float64 on the CPU: suspect the device."
            failure.result["details"] += f"\nFrom torch on the device: {faults[0].summary}\n{both}"
        elif faults is not None:
            agreement = "torch's own result on the device agrees with float64 on the CPU: suspect the code under test."
            failure.result["details"] = f"{failure.result['details']}\n{agreement}".strip()
        return failure

    def _collect(self, guarded: GuardedArguments, returned: Mapping[str, Any]) -> None:
        """Gather what the call left and returned. Fail on a stray write, a changed input or a missing result."""
        self.actual, faults = {}, []
        scratch = [spec["name"] for spec in self._task.settings["args"] if spec.get("scratch")]
        named = {*self.judge.names, *self._properties.changed, *scratch}
        may_change = [each for name, each in guarded.tensors.items() if name in named]
        self.after = after = {"result": None, **returned}
        for name, each in guarded.tensors.items():
            contents, strays = each.read()
            if strays:
                faults.append(_stray_writes(name, strays, contents.numel(), each.span))
            if each not in may_change and not torch.equal(bits(contents), bits(self._tensors[name].value)):
                advice = "If that is meant, name it in `equals`, or give it `scratch: true`."
                faults.append(Mismatch(f"{name} was changed, though it is only an input", advice))
            # Not `contents`: an extension may have resized it.
            after[name] = each.tensor.detach().cpu() if name in named else self._tensors[name].value
        try:
            for name in self.judge.names:
                self.actual.update(as_tensors(name, after.get(name)))
        except TypeError as error:
            faults.insert(0, Mismatch(str(error)))
        else:
            if self.actual.keys() != self.judge.expected.keys():
                got, wanted = (", ".join(sorted(names)) for names in (self.actual, self.judge.expected))
                faults.append(Mismatch(f"the call gave {got}, and the references give {wanted}"))
        if faults:
            raise _failure(faults)

    def _mismatches(self) -> Iterator[Mismatch]:
        is_first = True
        for name, tensor in self.actual.items():
            if name in self._tensors and tensor.numel() == 1 and not self.judge.expected[name].dim():
                tensor = self.actual[name] = tensor.reshape(())  # it holds a bare number, such as `x.sum()`
            if found := self.judge.find_fault(name, tensor, self._poison.get(name)):
                if is_first:
                    self._task.note(wrong={"name": name, **self.judge.as_two_numbers(name, tensor)})
                is_first = False
                yield found


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Report any exception in the block as a failure of the code under test."""
    try:
        yield
    except NotPassed:
        raise
    except BaseException as error:
        raise Raised(f"{culprit} raised {describe(error)}", details=str(error)) from None


def _failure(faults: Sequence[Mismatch]) -> TaskFailed:
    lines = [faults[0].details, *(line for fault in faults[1:] for line in fault)]
    return TaskFailed(faults[0].summary, details="\n".join(filter(None, lines)))


def _allows_tf32(device: torch.device) -> bool:
    """Return whether a function's source has turned TF32 on."""
    precisions = (torch.backends.cuda.matmul, getattr(torch.backends.cudnn, "conv", None))
    return device.type == "cuda" and any(getattr(each, "fp32_precision", "") == "tf32" for each in precisions)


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
