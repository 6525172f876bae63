"""Task: run a failing case again in this fresh process, and then shrink it or try a switch on it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from ..protocol import Passed, Task
from ..search import sizes
from ..search.operators import OperatorCase
from .journal import FAILURES, RIGHT, WRONG
from .session import Session, opened

_TRIES, _TRIES_OF_A_SWITCH = 3, 10  # a fault that comes and goes can prove no workaround
_LARGE = 1 << 27  # elements, from which a case waits for its turn at the memory
_SHRINKING_SECONDS, _MOST_DEATHS = 4, 4  # a library may take seconds over each new shape; more effort buys more time


def run(task: Task) -> Passed:
    case = OperatorCase(*task.settings["case"])
    with opened(task) as session, contextlib.ExitStack() as stack:
        if session.operators[case.operator].cost(case.sizes, case.choices) > _LARGE or case.huge:
            stack.enter_context(session.holding_the_memory(waits=True))
        if "switch" in task.settings:
            return Passed("", data={"works": _is_right(session, case, _TRIES_OF_A_SWITCH)})
        statuses = [session.attempt(f"try {number}", case).status for number in range(1 if case.huge else _TRIES)]
        if not set(statuses) <= set(FAILURES):
            return Passed("")
        shrinker = _Shrinker(session, case, statuses[0] == WRONG, max(1, task.settings["effort"]))
        shrinker.run()
        return Passed("", data={"smaller": shrinker.keys, "workarounds": list(shrinker.workarounds())})


def _is_right(session: Session, case: OperatorCase, tries: int) -> bool:
    return all(session.attempt(json.dumps(case) + "+" * number, case).status == RIGHT for number in range(tries))


class _Shrinker:
    """Makes a case plainer and smaller while it fails in the same way. `keys` names each in the journal."""

    def __init__(self, session: Session, case: OperatorCase, is_wrong: bool, effort: float) -> None:
        self._session, self._case, self._is_wrong, self._effort = session, case, is_wrong, effort
        self._operator = session.operators[case.operator]
        self._asked: set[str] = set()
        self.keys = ["try 0"]

    def run(self) -> None:
        ranges = self._operator.ranges
        self._drop("data")
        if self._case.huge:  # each try takes gigabytes, and the case is only just past its limit
            while self._fails(self._in_halves(self._operator.repeated[0])):
                pass
            if not self._is_wrong:  # and each crash a process
                return
        else:
            # Most sizes have nothing to do with it.
            least = {name: ranges[name][0] for name in list(ranges)[1:]}
            self._fails(self._case._replace(sizes=self._case.sizes | least))
            for name, size in reversed(least.items()):
                self._fails(self._with(name, size))
            self._simplify()
            sizes.shrink(self._case.sizes, ranges, lambda smaller: self._fails(self._case._replace(sizes=smaller)))
        self._simplify()

    def workarounds(self) -> Iterator[str]:
        """Yield each change to the call with which the smallest case is right."""
        case = self._case
        if case.calls > 1:  # it is rare, so a pass would prove nothing
            return
        # Half of the rows get other values, which with such data may be all that helps.
        changes = {f"{name} in halves": self._in_halves(name) for name in self._operator.repeated if not case.data}
        changes["contiguous tensors"] = case._replace(layouts={}, gradient="")
        if not case.huge and "16" in case.dtype and "float32" in self._operator.keys["dtypes"]:
            changes["float32"] = case._replace(dtype="float32")
        for words, changed in changes.items():
            is_other = changed._replace(huge=case.huge) != case
            if is_other and _is_right(self._session, changed, 1 if case.huge else _TRIES):
                yield words
        for name, values in self._operator.keys["choices"].items():
            tried = self._session.journal.entries.get(json.dumps(self._choosing(name, values[0])))
            if tried and tried.outcome.status == RIGHT:
                yield f"{name}={values[0]}"

    def _simplify(self) -> None:
        self._fails(self._case._replace(calls=1))
        self._fails(self._case._replace(gradient=""))
        self._fails(self._case._replace(backward=False, gradient=""))
        self._drop("layouts")
        self._drop("data")
        for name, values in self._operator.keys["choices"].items():
            self._fails(self._choosing(name, values[0]))

    def _drop(self, field: str) -> None:
        """Try the case without any of its other layouts or data, and then without each."""
        changed: dict[str, Any] = {field: {}}
        self._fails(self._case._replace(**changed))
        for name in getattr(self._case, field):
            changed[field] = {other: each for other, each in getattr(self._case, field).items() if other != name}
            self._fails(self._case._replace(**changed))

    def _with(self, name: str, size: int) -> OperatorCase:
        return self._case._replace(sizes=self._case.sizes | {name: size})

    def _choosing(self, name: str, value: object) -> OperatorCase:
        return self._case._replace(choices={**self._case.choices, name: value})

    def _in_halves(self, name: str) -> OperatorCase:
        values = self._operator.ranges[name]
        half = max(values[0], -(-self._case.sizes[name] // (2 * values.step)) * values.step)
        return self._with(name, half)._replace(huge=self._case.huge // 2)

    def _fails(self, case: OperatorCase) -> bool:
        """Try a case, and take it as the smallest if it fails."""
        key, entries = json.dumps(case), self._session.journal.entries
        spent = [entries[each] for each in self._asked]
        deaths = sum(each.outcome.is_fatal for each in spent)
        is_out_of_time = sum(each.seconds for each in spent) > _SHRINKING_SECONDS * self._effort
        if case == self._case or is_out_of_time or deaths >= (1 if case.huge else _MOST_DEATHS):
            return False
        status = self._session.attempt(key, case).status
        self._asked.add(key)
        if status not in FAILURES or (status == WRONG) != self._is_wrong:
            return False
        self._case = case
        self.keys.append(key)
        return True
