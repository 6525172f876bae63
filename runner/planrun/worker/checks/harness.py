"""Runs a check from the keys that steps/checks/harness.py defines. A task supplies only the call to test."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from ..arguments import Argument, evaluate, make_arguments
from ..device import device_name, open_device
from ..judge import reference
from ..judge.reference import Reference, State
from ..judge.verdict import Tolerance
from ..protocol import Passed, Task, TaskError, TaskFailed
from ..search import sizes
from ..search.cases import Case
from ..threads import use_one_thread
from .experiment import Call, Check, CodeUnderTest, Experiment, Raised, blaming
from .guards import GuardedArguments
from .properties import Evaluate, Properties
from .suspects import Suspects
from .timing import Stopwatch, Timing
from .trials import Trials, labelling

_SEEDS = 2**32
_SHORTEST_MS = 1e-4  # below a GPU event's resolution; it keeps `speedup` from dividing by zero


def open_for_check(task: Task) -> torch.device:
    """Return the device, set up for a check. Under a sanitizer, first wait for the ordinary check to end."""
    if task.settings.get("under_tool"):
        task.await_signal("go")
    use_one_thread()
    torch.backends.cudnn.allow_tf32 = False  # on by default, but has only three digits; a source may turn it on
    # So that a sanitizer can name the lines of whatever nvcc builds. It costs no speed.
    os.environ["NVCC_APPEND_FLAGS"] = f"{os.environ.get('NVCC_APPEND_FLAGS', '')} -lineinfo".strip()
    return open_device(task)


def cases_to_sanitize(task: Task) -> list[Case]:
    """Return the cases that the ordinary check has chosen, or else the one at which it failed."""
    noted = json.loads(Path(task.settings["noted"]).read_bytes())
    chosen = [Case(*each) for each in noted.get("sanitize") or [noted["case"]]]
    # Under a sanitizer, the autotuner's own timing of each configuration would take minutes.
    return [case._replace(configuration=case.configuration or 0) for case in chosen]


def arguments_of(task: Task, case: Case) -> list[Argument]:
    return make_arguments(case.specs(task.settings["args"]), case.seed, case.sizes)


class Harness:
    """Judges a call as the check declares it, searches for a case that breaks it, and times it.

    `references` replaces those of `equals`; `evaluate` and `state` serve its properties.
    `on_case` sees each case and its arguments before anything else does.
    """

    def __init__(
        self,
        task: Task,
        device: torch.device,
        references: Sequence[Reference] | None = None,
        evaluate: Evaluate = evaluate,
        state: State | None = None,
        on_case: Callable[[Case, list[Argument]], None] = lambda case, arguments: None,
    ) -> None:
        settings = task.settings
        self._task, self._device, self._on_case = task, device, on_case
        self._references = reference.from_equals(settings["equals"]) if references is None else references
        tolerance = Tolerance(settings.get("rtol"), settings.get("atol"))
        properties = Properties(settings, evaluate, state or State(), tolerance)
        self._check = Check(task, device, self._references, tolerance, properties)
        self._ranges = sizes.ranges_of(settings.get("sizes", {}))
        self._case = Case(settings["seed"], sizes.first(self._ranges))
        self._first: Experiment | None = None

    def prepare(self) -> Experiment:
        """Compute the references now, so that one that cannot be computed ends the check before a long build."""
        errors = []
        for each in () if self._first else sizes.to_start_with(self._ranges, self._case.seed):
            try:
                self._first = self._experiment(self._case._replace(sizes=each))
                self._case = self._first.case
                break
            except TaskError as error:  # such as that of `x.topk(k)` for a k above the width
                errors.append(error)
        if not self._first:
            raise errors[0]
        return self._first

    def run(self, title: str, call: Call, watched: Call | None = None) -> Passed:
        """Judge `call`, which may be called many times. CodeUnderTest explains the parameters."""
        settings, code, first = self._task.settings, CodeUnderTest(title, call, watched), self.prepare()
        trials = Trials(self._task, self._device, code, first, self._experiment)
        if settings.get("under_tool"):
            return self._run_under_tool(trials)
        if "shrink" in settings:
            if failure := trials.shrink(Case(*settings["shrink"])):
                raise failure
            return Passed("nothing smaller fails")
        message = self._run_as_declared(code, trials)
        suspects = Suspects(first)
        for experiment in trials.passing():
            suspects.clear(experiment)
        self._task.note(case=None, is_shrunk=True, sanitize=trials.worth_sanitizing())
        self._on_case(self._case, list(first.arguments))
        self._check.properties.refuse_if_vacuous(first.named, first.after, first.judge.names)
        if not self._check.properties.subjects:
            suspects.refuse_if_any_is_left(self._references)
        timing = [self._time(code)] if "time" in settings else []
        return Passed("; ".join([message, *trials.summary(), *timing]))

    def _run_under_tool(self, trials: Trials) -> Passed:
        try:
            launched = [case for case in cases_to_sanitize(self._task) if trials.attempt(case)]
        except Raised as failure:  # a tool takes memory, and forbids graphs; a fault would be in its report
            raise TaskError(failure.result["message"]) from None
        if not launched:
            raise TaskError("no case could be launched")
        return Passed("right")

    def _run_as_declared(self, code: CodeUnderTest, trials: Trials) -> str:
        repeat, worst, has_reference = self._task.settings["repeat"], 0.0, True
        for number in range(repeat):
            case = self._later(number)
            labels = [f"launch {number + 1} of {repeat}"] * (repeat > 1)
            with trials.shrinking(case), labelling(self._task, self._label(case, *labels)):
                self._task.note(case=case)
                experiment = self._experiment(case) if number else self.prepare()
                experiment.run(code, experiment.place())
                has_reference = experiment.cross_check()
            worst = max(worst, experiment.largest_error())
        self._task.metrics["max_error"] = worst
        names = ", ".join(dict.fromkeys([*experiment.actual, *self._check.properties.subjects]))
        times = f" in {repeat} launches" if repeat > 1 else ""
        error = f" (largest error {worst:.2g})" if experiment.actual else ""
        lack = "" if has_reference else "; torch cannot compute the reference there"
        return f"{names}: right on {device_name(self._device)}{times}{error}{lack}"

    def _experiment(self, case: Case) -> Experiment:
        declared = self._first
        if case.variation and case.sizes != self._case.sizes:  # as a check with these sizes pinned would have it
            declared = self._experiment(Case(case.seed, case.sizes))
        arguments = arguments_of(self._task, case)
        self._on_case(case, arguments)
        return Experiment(self._check, case, arguments, declared)

    def _later(self, number: int) -> Case:
        return self._case._replace(seed=(self._case.seed + number) % _SEEDS)

    def _label(self, case: Case, launch: str = "") -> str:
        conditions = ", ".join(
            filter(None, [launch and f"`seed: {case.seed}`", case.title(self._task.settings["args"])])
        )
        return ", ".join(filter(None, [launch, conditions and f"with {conditions}"]))

    def _time(self, code: CodeUnderTest) -> str:
        """Time the call at its largest sizes, judge it once more and check the bounds of `time`. Say the timings."""
        timed = self._experiment(self._case._replace(sizes=sizes.largest(self._ranges)))
        guarded = timed.place()
        own = None if self._task.backend.emulated else self._time_code(code, guarded)
        case = self._later(self._task.settings["repeat"])._replace(sizes=timed.case.sizes)
        with labelling(self._task, self._label(case, "launched again for `time`")):
            # Put new data at the same addresses, to catch code that cached its answer.
            self._task.note(reproducible=False)  # that takes all the launches before
            again = self._experiment(case)
            again.run(code, again.reload(guarded))
        if own is None:
            return f"not timed, since the {self._task.backend.name} backend has no GPU"
        measured = self._record(own, self._time_reference(timed))
        self._check_bounds(code.title, measured)
        return measured

    def _time_code(self, code: CodeUnderTest, guarded: GuardedArguments) -> Timing:
        self._task.stage(f"timing {code.title}")
        stopwatch, restore = Stopwatch(self._device), guarded.snapshot()
        with blaming(f"while it was timed, {code.title}"):
            return stopwatch.measure(lambda: functools.partial(code.call, *restore().values()))

    def _time_reference(self, timed: Experiment) -> Timing | None:
        """Time the references on arguments of the same types and strides. Return None if torch cannot do that."""
        if not self._references or not all(each.is_independent for each in self._references):
            return None
        self._task.stage("timing the reference")
        stopwatch, restore = Stopwatch(self._device), GuardedArguments(timed.named, self._device).snapshot()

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
