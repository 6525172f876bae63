"""Task: run this process's share of a library's cases. The journal holds the verdicts."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter

from ..checks import jit_compilers
from ..protocol import Passed, Task, TaskError, TaskFailed, TaskSkipped
from ..search.operators import OperatorCase
from .journal import FAILURES, NO_MEMORY, REFUSED, RIGHT
from .session import Session, opened

_MOST_FAILURES, _MOST_DEATHS = 60, 4  # for each unit of effort; then the operator's search ends
_LARGE = 1 << 23  # elements, after which the memory is given back


def run(task: Task) -> Passed:
    with opened(task) as session:
        is_first = not session.journal.entries
        cut_short = _Search(task, session).run()
    has_passed = any(each.outcome.status == RIGHT for each in session.journal.entries.values())
    if task.settings.get("compiles") and has_passed and is_first and not jit_compilers.compiled_graphs():
        remedy = "See that TORCHDYNAMO_DISABLE and TORCH_COMPILE_DISABLE are unset."
        raise TaskFailed("the answers were right, but torch.compile compiled nothing", remedy=remedy)
    return Passed("", data={"cut_short": cut_short})


class _Search:
    def __init__(self, task: Task, session: Session) -> None:
        self._settings, self._session, self._is_gpu = task.settings, session, not task.backend.emulated
        self._failures, self._deaths = Counter[int](), Counter[int]()
        self._cut_short: set[int] = set()
        self._deferred: list[tuple[str, OperatorCase]] = []  # the cases that wait for the card's memory

    def run(self) -> list[int]:
        """Return the operators that failed too often to go on."""
        seed, effort, operators = self._settings["seed"], self._settings["effort"], self._session.operators
        share = self._settings["process"], None, self._settings["processes"]
        huge = (case for each in operators for case in each.huge_cases(seed, effort) if self._is_gpu)
        self._deferred += itertools.islice(((f"huge {number}", case) for number, case in enumerate(huge)), *share)
        groups = (group for each in operators for group in each.groups(seed, effort, is_gpu=self._is_gpu))
        for number, group in itertools.islice(enumerate(groups), *share):
            self._run_group(number, group)
            self._run_deferred(waits=False)
        self._run_deferred(waits=True)
        return sorted(self._cut_short)

    def _run_group(self, number: int, group: list[OperatorCase]) -> None:
        for place, case in enumerate(group):
            status = self._attempt(f"{number}.{place}", case)
            if status == NO_MEMORY:
                self._deferred.append((f"{number}.{place} again", case))
            if status == REFUSED or (status in FAILURES and not case.data):  # other data would only say the same
                break
        if self._session.operators[case.operator].cost(case.sizes, case.choices) > _LARGE:
            self._session.free_memory()

    def _run_deferred(self, *, waits: bool) -> None:
        if not self._deferred:
            return
        with self._session.holding_the_memory(waits=waits) as is_held:
            while is_held and self._deferred:
                key, case = self._deferred.pop(0)
                with contextlib.suppress(TaskError, TaskSkipped):  # it has no reference, which the journal will say
                    case = self._session.lengthened(case) if case.huge else case
                if self._attempt(key, case) == NO_MEMORY and case.backward:
                    self._attempt(f"{key} forward", case._replace(backward=False, gradient=""))

    def _attempt(self, key: str, case: OperatorCase) -> str:
        operator, effort = case.operator, max(1, self._settings["effort"])
        if self._failures[operator] >= _MOST_FAILURES * effort or self._deaths[operator] >= _MOST_DEATHS * effort:
            self._cut_short.add(operator)
            return REFUSED
        outcome = self._session.attempt(key, case)
        self._failures[operator] += outcome.status in FAILURES
        self._deaths[operator] += outcome.is_fatal
        return outcome.status
