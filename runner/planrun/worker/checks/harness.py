"""Runs a check from the keys that steps/checks/harness.py defines. A task supplies only the call to test."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch

from ..arguments import make_arguments
from ..device import device_name
from ..protocol import Passed, Task, TaskError, TaskFailed
from . import reference
from .experiment import Accuracy, Call, CodeUnderTest, Experiment, blaming
from .guards import GuardedArguments
from .mismatch import Tolerance, ToleranceRule
from .reference import Reference
from .timing import Stopwatch, Timing

_SEEDS = 2**32
_SHORTEST_MS = 1e-4  # below a GPU event's resolution; it keeps `speedup` from dividing by zero


class Harness:
    """Makes a check's arguments, then repeats, judges and times a call. `references` replaces those of `equals`."""

    def __init__(
        self,
        task: Task,
        device: torch.device,
        references: Sequence[Reference] | None = None,
        default_tolerance: ToleranceRule = Tolerance.usual,
    ) -> None:
        self._task, self._device = task, device
        self._references = reference.from_equals(task.settings["equals"]) if references is None else references
        self._experiment_on = functools.partial(Experiment, task, device, self._references, default_tolerance)
        self._repeat: int = task.settings.get("repeat", 1)
        self.arguments = make_arguments(task.settings["args"], task.settings["seed"])
        self.on_new_seed: Callable[[int], None] = lambda seed: None  # for a task with random data of its own
        self._first: Experiment | None = None

    def prepare(self) -> Experiment:
        """Compute the references now, so that a check that can prove nothing ends before a long build."""
        if self._first is None:
            self._first = self._experiment_on(self.arguments)
            self._first.refuse_if_no_op_passes()
        return self._first

    def run(self, title: str, call: Call, read_only: Collection[str] = (), watched: Call | None = None) -> Passed:
        """Judge `call`, which may be called many times. CodeUnderTest explains the parameters."""
        code = CodeUnderTest(title, call, read_only, watched)
        if self._task.settings.get("under_tool"):
            self.prepare().run_under_tool(code)
            return Passed("right")
        launches = [self._launch(code, number) for number in range(self._repeat)]
        if warning := next((each.warning for each in launches if each.warning), ""):
            self._task.warn(warning)
        worst = max(each.largest_error for each in launches)
        self._task.metrics["max_error"] = worst
        times = f" in {self._repeat} launches" if self._repeat > 1 else ""
        names = ", ".join(launches[0].names)
        parts = [f"{names}: right on {device_name(self._device)}{times} (largest error {worst:.2g})"]
        if launches[0].lacks_device_reference:
            parts.append("torch cannot compute the reference there")
        if "time" in self._task.settings:
            parts.append(self._time(code))
        return Passed("; ".join(parts))

    def _launch(self, code: CodeUnderTest, number: int) -> Accuracy:
        if self._repeat == 1:
            return self.prepare().run(code)
        with self._labelling(f"launch {number + 1} of {self._repeat}, with `seed: {self._seed(number)}`"):
            return (self._next_experiment(number) if number else self.prepare()).run(code)

    def _seed(self, number: int) -> int:
        return int(self._task.settings["seed"] + number) % _SEEDS

    def _next_experiment(self, number: int) -> Experiment:
        """Make new tensors from a later seed. The scalars stay, since the task may have rounded them."""
        self._task.note(seed=self._seed(number))
        self.on_new_seed(self._seed(number))
        renewed = make_arguments(self._task.settings["args"], self._seed(number))
        pairs = zip(self.arguments, renewed, strict=True)
        return self._experiment_on([new if new.is_tensor else old for old, new in pairs])

    @contextlib.contextmanager
    def _labelling(self, label: str) -> Iterator[None]:
        """Name this launch in any failure inside the block, a crash included."""
        self._task.launch_label = label
        try:
            yield
        except (TaskFailed, TaskError) as failure:
            failure.result["message"] = f"{label}: {failure.result['message']}"
            raise
        finally:
            self._task.launch_label = ""

    def _time(self, code: CodeUnderTest) -> str:
        """Time the call, judge it once more and check the bounds of `time`. Return the timings as text."""
        guarded = self.prepare().place()
        own = None if self._task.backend.emulated else self._time_code(code, guarded)
        with self._labelling(f"launched again for `time`, with `seed: {self._seed(self._repeat)}`"):
            # Put new data at the same addresses, to catch code that cached its answer.
            self._next_experiment(self._repeat).run(code, guarded)
        if own is None:
            return f"not timed, since the {self._task.backend.name} backend has no GPU"
        measured = self._record(own, self._time_reference())
        self._check_bounds(code.title, measured)
        return measured

    def _time_code(self, code: CodeUnderTest, guarded: GuardedArguments) -> Timing:
        self._task.stage(f"timing {code.title}")
        stopwatch, restore = Stopwatch(self._device), guarded.snapshot()
        with blaming(f"while it was timed, {code.title}"):
            return stopwatch.measure(lambda: functools.partial(code.call, *restore().values()))

    def _time_reference(self) -> Timing | None:
        """Time the references on arguments of the same types and strides. Return None if torch cannot do that."""
        if not all(each.is_independent for each in self._references):
            return None
        self._task.stage("timing the reference")
        stopwatch, restore = Stopwatch(self._device), GuardedArguments(self.arguments, self._device).snapshot()

        def compute(values: dict[str, Any]) -> None:
            with self._device:
                for each in self._references:
                    each.compute(values)

        try:
            compute(restore())
        except Exception as error:  # it worked in wider types, so torch lacks the operation for these
            print(f"The reference cannot be timed: {error}")
            return None
        return stopwatch.measure(lambda: functools.partial(compute, restore()))

    def _record(self, own: Timing, theirs: Timing | None) -> str:
        metrics = self._task.metrics
        self._task.better.update(ms="lower", speedup="higher")
        metrics["ms"] = max(own.ms, _SHORTEST_MS)
        words = f"{metrics['ms']:.4g} ms{', with its work on other streams' if own.uses_other_streams else ''}"
        if theirs is None:
            return f"{words}, and no reference can be timed"
        metrics["reference_ms"] = max(theirs.ms, _SHORTEST_MS)
        metrics["speedup"] = metrics["reference_ms"] / metrics["ms"]
        return f"{words}, against the reference's {metrics['reference_ms']:.4g} ms: speedup {metrics['speedup']:.3g}"

    def _check_bounds(self, title: str, measured: str) -> None:
        bounds, metrics = self._task.settings["time"], self._task.metrics
        if "max_ms" in bounds and metrics["ms"] > bounds["max_ms"]:
            raise TaskFailed(f"{title} is right, but slower than `max_ms: {bounds['max_ms']:g}`: {measured}")
        if "min_speedup" not in bounds:
            return
        if "speedup" not in metrics:
            raise TaskError(
                f"`min_speedup` cannot be judged: {title} takes {measured}",
                remedy="Give an `equals` that torch can compute on the GPU in the arguments' own types, "
                "or use `max_ms`.",
            )
        if metrics["speedup"] < bounds["min_speedup"]:
            raise TaskFailed(f"{title} is right, but below `min_speedup: {bounds['min_speedup']:g}`: {measured}")
