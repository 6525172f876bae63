"""Adds up what was called, what was checked and what was not, into a line and a test case for each operator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from planrun.results import ChildCase, Status
from planrun.steps.crosscheck.faults import Fault
from planrun.text import list_names, plural
from planrun.worker.crosscheck.spool import NEEDLESS, RIGHT, UNJUDGED, WRONG, Count, Verdict

_NO_REFERENCE = "whose reference failed"


class Tally:
    """A call counts as checked if a call of its signature was compared."""

    def __init__(self, counts: Mapping[Count, int], verdicts: Iterable[Verdict]) -> None:
        self.wrong: list[Verdict] = []
        self._compared = Counter[str]()
        self._unjudged: dict[tuple[str, str], str] = {}
        self._firsts: dict[str, Verdict] = {}  # of each kind of number that is not finite
        for each in verdicts:
            self._compared[each.operator] += each.status == RIGHT
            if each.status == WRONG:
                self.wrong.append(each)
            elif each.status == UNJUDGED:
                self._unjudged[each.operator, each.dtype] = each.message
            if each.not_finite and each.status != WRONG and each.when <= self._firsts.get(each.not_finite, each).when:
                self._firsts[each.not_finite] = each
        self._counts = Counter[tuple[str, str]]()  # by operator, and by why they went unchecked
        for (operator, dtype, why), count in counts.items():
            if why != NEEDLESS:
                is_judged = self._compared[operator] or any(each.operator == operator for each in self.wrong)
                has_failed = (operator, dtype) in self._unjudged or not is_judged
                self._counts[operator, why or _NO_REFERENCE * has_failed] += count
        self.calls = self._counts.total()
        self.checked = sum(count for (_, why), count in self._counts.items() if not why)

    def summary(self) -> str:
        right = plural(len(+self._compared), "operator")
        share = f"{self.checked * 1000 // self.calls / 10:g}%"
        parts = [f"{right} right, which covers {share} of {plural(self.calls, 'call')}"]
        parts += [f"unchecked: {unchecked}"] if (unchecked := self.unchecked()) else []
        for first in sorted(self._firsts.values(), key=lambda each: each.when):
            whose = "the program's own" if first.status == RIGHT else "which could not be compared"
            parts.append(f"the first {first.not_finite}, {whose}, came from {first.operator} at {first.place}")
        return "; ".join(parts)

    def unchecked(self) -> str:
        """Return "3 calls of graphs, 12 calls that draw random numbers (normal_)"."""
        by_reason: dict[str, Counter[str]] = {}
        for (operator, why), count in self._counts.most_common():
            if why:
                by_reason.setdefault(why, Counter())[operator] = count
        names = {why: list_names(list(filter(None, each)), limit=3) for why, each in by_reason.items()}
        return ", ".join(
            f"{plural(each.total(), 'call')} {why}" + f" ({names[why]})" * bool(names[why])
            for why, each in by_reason.items()
        )

    def cases(self, faults: Sequence[Fault]) -> Iterator[ChildCase]:
        wrong, by_operator = {each.operator: each for each in faults}, dict[str, dict[str, int]]()
        for (operator, why), count in self._counts.items():
            by_operator.setdefault(operator, {})[why] = count
        for name in sorted({*by_operator, *wrong} - {""}):
            if fault := wrong.get(name):
                yield ChildCase(name, Status.FAILED, fault.line, f"{fault.details}\n\n{fault.script}".strip())
                continue
            counts, compared = by_operator[name], self._compared[name]
            parts = [f"right in {compared:,} of {plural(sum(counts.values()), 'call')}"] * bool(compared)
            parts += [f"unchecked: {plural(count, 'call')} {why}" for why, count in counts.items() if why]
            parts += {error: None for (operator, _), error in self._unjudged.items() if operator == name}
            yield ChildCase(name, Status.PASSED if "" in counts else Status.SKIPPED, "; ".join(parts))
