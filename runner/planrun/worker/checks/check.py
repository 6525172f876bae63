"""A whole check. A task says how to call the code under test once; the rest is the same for every kind."""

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
from .placement import Placed
from .reference import Reference
from .timing import Stopwatch, Timing
from .trial import Call, Subject, Trial, Verdict, blaming

_SEEDS = 2**32
_SHORTEST_MS = 1e-4  # below what an event can tell, and no divisor is zero


class Check:
    """The arguments that a task's settings describe, and the references to judge a call by.

    The references are those of `equals`, unless the task brings its own.
    """

    def __init__(self, task: Task, device: torch.device, references: Sequence[Reference] | None = None) -> None:
        self._task, self._device = task, device
        self._references = reference.from_equals(task.settings["equals"]) if references is None else references
        self._repeat: int = task.settings.get("repeat", 1)
        self.arguments = make_arguments(task.settings["args"], task.settings["seed"])
        self.on_new_seed: Callable[[int], None] = lambda seed: None  # for a task with random data of its own
        self._first: Trial | None = None

    def prepare(self) -> Trial:
        """Compute the references now, so that a check which could prove nothing ends before any long build."""
        if self._first is None:
            self._first = Trial(self._task, self._device, self.arguments, self._references)
            self._first.refuse_if_idle_passes()
        return self._first

    def run(self, title: str, call: Call, read_only: Collection[str] = (), watched: Call | None = None) -> Passed:
        """Judge `call`, which may be called many times. The tensors in `read_only` must come back unchanged."""
        subject = Subject(title, call, read_only, watched)
        if self._task.settings.get("under_tool"):
            self.prepare().run_under_tool(subject)
            return Passed("right")
        verdicts = [self._launch(subject, number) for number in range(self._repeat)]
        for verdict in verdicts:
            if verdict.doubt:
                self._task.warn(verdict.doubt)
                break
        worst = max(verdict.largest_error for verdict in verdicts)
        self._task.metrics["max_error"] = worst
        times = f" in {self._repeat} launches" if self._repeat > 1 else ""
        names = ", ".join(verdicts[0].names)
        parts = [f"{names}: right on {device_name(self._device)}{times} (largest error {worst:.2g})"]
        if verdicts[0].lacks_second_opinion:
            parts.append("torch cannot compute the reference there")
        if "time" in self._task.settings:
            parts.append(self._time(subject))
        return Passed("; ".join(parts))

    def _launch(self, subject: Subject, number: int) -> Verdict:
        if self._repeat == 1:
            return self.prepare().run(subject)
        with self._naming(f"launch {number + 1} of {self._repeat}, with `seed: {self._seed(number)}`"):
            return (self._later_trial(number) if number else self.prepare()).run(subject)

    def _seed(self, number: int) -> int:
        return int(self._task.settings["seed"] + number) % _SEEDS

    def _later_trial(self, number: int) -> Trial:
        """Make new tensors. The scalars stay, since a task may have rounded them."""
        self._task.note(seed=self._seed(number))
        self.on_new_seed(self._seed(number))
        renewed = make_arguments(self._task.settings["args"], self._seed(number))
        arguments = [new if new.is_tensor else old for old, new in zip(self.arguments, renewed, strict=True)]
        return Trial(self._task, self._device, arguments, self._references)

    @contextlib.contextmanager
    def _naming(self, occasion: str) -> Iterator[None]:
        """Say in any failure, a crash included, which launch it was."""
        self._task.occasion = occasion
        try:
            yield
        except (TaskFailed, TaskError) as verdict:
            verdict.result["message"] = f"{occasion}: {verdict.result['message']}"
            raise
        finally:
            self._task.occasion = ""

    def _time(self, subject: Subject) -> str:
        """Time the call, check it once more, and hold it to its bounds. Give what was measured, in words."""
        placed = self.prepare().place()
        own = None if self._task.backend.emulated else self._time_subject(subject, placed)
        with self._naming(f"launched again for `time`, with `seed: {self._seed(self._repeat)}`"):
            # New data at the old addresses: an answer that was kept is wrong now.
            self._later_trial(self._repeat).run(subject, placed)
        if own is None:
            return f"not timed, since the {self._task.backend.name} backend has no GPU"
        measured = self._record(own, self._time_reference())
        self._hold_to_bounds(subject.title, measured)
        return measured

    def _time_subject(self, subject: Subject, placed: Placed) -> Timing:
        self._task.stage(f"timing {subject.title}")
        stopwatch, renew = Stopwatch(self._device), placed.keep()
        with blaming(f"while it was timed, {subject.title}"):
            return stopwatch.measure(lambda: functools.partial(subject.call, *renew().values()))

    def _time_reference(self) -> Timing | None:
        """Time torch on arguments of the same types and strides. Give None if it has no such way to the result."""
        if not all(each.is_independent for each in self._references):
            return None
        self._task.stage("timing the reference")
        stopwatch, renew = Stopwatch(self._device), Placed(self.arguments, self._device).keep()

        def compute(values: dict[str, Any]) -> None:
            with self._device:
                for each in self._references:
                    each.compute(values)

        try:
            compute(renew())
        except Exception as error:  # it has been computed in wider types, so torch lacks it for these
            print(f"The reference cannot be timed: {error}")
            return None
        return stopwatch.measure(lambda: functools.partial(compute, renew()))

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

    def _hold_to_bounds(self, title: str, measured: str) -> None:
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
