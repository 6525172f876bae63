"""Runs the cases of a check one by one, counts them, and shrinks the first that fails."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator

import torch

from ..device import api, is_alive
from ..protocol import Task, TaskError, TaskFailed, TaskSkipped
from ..search import cases, sizes
from ..search.cases import AUTOTUNE, DATA, GRADIENTS, LAYOUTS, STREAM, Case
from .experiment import CodeUnderTest, Experiment, Raised
from .properties import Undefined

_SANITIZED_SIZES = 6
_KINDS = {
    **dict.fromkeys(DATA, "other data"),
    **dict.fromkeys(GRADIENTS, "strided gradients"),
    **dict.fromkeys(LAYOUTS, "other layouts"),
    STREAM: "another stream",
    AUTOTUNE: "autotune configurations",
    "": "sizes",
}


class Trials:
    """The search around a check's `first` case. `prepare` makes the experiment for another."""

    def __init__(
        self,
        task: Task,
        device: torch.device,
        code: CodeUnderTest,
        first: Experiment,
        prepare: Callable[[Case], Experiment],
    ) -> None:
        self._task, self._device, self._code, self._first, self._prepare = task, device, code, first, prepare
        self._ranges = sizes.ranges_of(task.settings.get("sizes", {}))
        self._passed: list[Case] = []
        self._refused: list[str] = []
        self._left_out: list[str] = []

    def passing(self) -> Iterator[Experiment]:
        """Run each case, and yield it once it has passed."""
        for case in self._cases():
            with self.shrinking(case):
                experiment = self.attempt(case)
            if experiment:
                self._passed.append(case)
                yield experiment
        if any(len(each) > 1 for each in self._ranges.values()) and all(case.variation for case in self._passed):
            raise TaskError(
                f"no other size could be tried: {self._left_out[-1] if self._left_out else 'all were refused'}"
            )

    def summary(self) -> list[str]:
        """Say what was tried, and what could not be."""
        counts = Counter(_KINDS[case.variation] for case in self._passed)
        tried = ", ".join(kind if kind == _KINDS[STREAM] else f"{kind} ({count})" for kind, count in counts.items())
        parts = [f"also with {tried}"] if counts else []
        if self._refused:
            more = f", and {len(self._refused) - 1} more" if len(self._refused) > 1 else ""
            parts.append(f"it refused {self._refused[0]}{more}")
        return parts + [f"{len(self._left_out)} left out, as the log explains"] * bool(self._left_out)

    def worth_sanitizing(self) -> list[Case]:
        """Return the cases that go other ways through memory: the configurations, layouts and a spread of sizes."""
        sized = [case for case in self._passed if not case.variation]
        spread = sized[:: len(sized) // _SANITIZED_SIZES + 1]
        others = [case for case in self._passed if case.variation in (AUTOTUNE, "misaligned")]
        return [self._first.case, *others, *spread]

    def attempt(self, case: Case) -> Experiment | None:
        """Run a case, and fail if it does. Return None if it does not count."""
        title = case.title(self._task.settings["args"])
        self._task.note(case=case)
        label = title or "another autotune configuration" * (case.variation == AUTOTUNE)
        with labelling(self._task, label and f"with {label}", is_in_message=False):
            try:
                experiment = self._prepare(case)
                self._require_an_answer(experiment)
                experiment.judge.trusts_torch = case.variation in (*DATA, *GRADIENTS)
                guarded = experiment.place()
            except (TaskError, TaskSkipped) as reason:
                self._left_out.append(f"with {title}, {reason}")
                print(f"Left out: {self._left_out[-1]}")
                return None
            try:
                experiment.run(self._code, guarded)
            except (TaskFailed, TaskSkipped) as ending:
                title = ", ".join(filter(None, [title, experiment.triton.chosen]))
                if self._is_refusal(case, ending):
                    print(f"The code refused the case with {title}: {ending}")
                    if not case.variation and case.configuration is not None:  # the autotuner would take another
                        return self.attempt(case._replace(configuration=None))
                    self._refused.append(title)
                    return None
                ending.result["message"] = f"with {title}: " * bool(title) + ending.result["message"]
                raise
        return experiment

    @contextlib.contextmanager
    def shrinking(self, case: Case) -> Iterator[None]:
        """Replace a failure of this case in the block with that of the smallest sizes."""
        try:
            yield
        except TaskFailed as failure:
            self._task.note(case=case)
            raise self.shrink(case) or failure from None

    def shrink(self, case: Case) -> TaskFailed | None:
        """Return the failure of the smallest sizes below this case's, if any fails.

        A fault may spoil the GPU's context. Then this stops short, and the runner goes on in a fresh process.
        """
        smallest, noted, passed = None, dict(self._task.noted), set()

        def fails(smaller: sizes.Sizes) -> bool:
            nonlocal smallest, noted
            if tuple(smaller.values()) in passed:
                return False
            try:
                self.attempt(case._replace(sizes=smaller))
            except TaskFailed as failure:
                if not is_alive(self._device):
                    raise
                smallest, noted = failure, dict(self._task.noted)
                return True
            passed.add(tuple(smaller.values()))
            return False

        if is_alive(self._device):
            sizes.shrink(case.sizes, self._ranges, fails)
            self._task.noted.clear()
            self._task.note(**noted, is_shrunk=True)
        return smallest

    def _cases(self) -> Iterator[Case]:
        settings, first = self._task.settings, self._first.case
        configurations = self._first.triton.configurations
        for variation in cases.chosen(settings["vary"]):
            if variation in DATA or variation in LAYOUTS:
                yield from cases.of_arguments(
                    first, settings["args"], variation, settings["read"], self._passed.__contains__
                )
            elif variation == AUTOTUNE and configurations > 1:
                yield from (first._replace(variation=AUTOTUNE, configuration=n) for n in range(configurations))
            elif (variation in GRADIENTS and settings.get("backward")) or (variation == STREAM and self._has_streams()):
                yield first._replace(variation=variation)
        others = [each for each in sizes.to_try(self._ranges, first.seed) if each != first.sizes]
        for number, each in enumerate(others):  # the autotuner would time all its configurations for each
            yield first._replace(sizes=each, configuration=number % configurations if configurations > 1 else None)

    def _has_streams(self) -> bool:
        """Return whether the code chooses its own stream, on a device whose streams can be held up."""
        return self._task.name != "checks.kernel" and hasattr(api(self._device), "_sleep")

    def _require_an_answer(self, experiment: Experiment) -> None:
        if not all(each.numel() for each in experiment.judge.expected.values()):
            raise TaskError("its result is empty")
        if not all(each.value.float().isfinite().all() for each in experiment.arguments if each.is_rough):
            raise TaskError("its type cannot hold that")
        dtypes = {name: tensor.dtype for name, tensor in self._first.actual.items()}
        if experiment.case.variation in DATA and not experiment.judge.torch_is_right(dtypes):
            raise TaskError("torch itself does not get it right in these types")

    def _is_refusal(self, case: Case, ending: Exception) -> bool:
        may_raise = case.variation in LAYOUTS or case.variation in GRADIENTS or case.configuration is not None
        # With properties alone, no reference says whether there is an answer, as there is none for a singular matrix.
        is_unknown = case.variation in DATA and not self._first.judge.expected
        is_loud = (may_raise and isinstance(ending, Raised)) or (is_unknown and isinstance(ending, (Raised, Undefined)))
        return isinstance(ending, TaskSkipped) or (is_loud and is_alive(self._device))


@contextlib.contextmanager
def labelling(task: Task, label: str, *, is_in_message: bool = True) -> Iterator[None]:
    """Name this launch in any failure inside the block, a crash included."""
    outer, task.launch_label = task.launch_label, label
    try:
        yield
    except (TaskFailed, TaskError) as failure:
        if label and is_in_message:
            failure.result["message"] = f"{label}: {failure.result['message']}"
        raise
    finally:
        task.launch_label = outer
