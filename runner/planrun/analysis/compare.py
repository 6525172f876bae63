"""What differs between two runs, and how `planrun compare` prints it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from planrun.pipeline.options import DEFAULT_NOISE_PERCENT
from planrun.report.github import defuse
from planrun.report.wording import advice, gpu_label, outcome, tally
from planrun.results import NO_GPU_NOTICE, Report, Status, StepResult, percent_worse
from planrun.text import list_names, plural, strip_ansi

# Steps share the machine with their neighbours, so a duration has to move by both of these.
_DURATION_FACTOR, _DURATION_SECONDS = 1.5, 2.0
_LINE_CHARS = 400
_MAX_NAMES = 5


class Change(Enum):
    """What became of a step. The values are headings, in the order of their importance."""

    BROKE = "Newly failing"
    LOST = "No longer passing"
    STILL_RED = "Still failing"
    FIXED = "Fixed"
    FLAKY = "Newly flaky"
    OTHER = "Other changes of status"
    ADDED = "Added"
    GONE = "Gone"


class StepChange(NamedTuple):
    change: Change
    before: StepResult | None
    after: StepResult | None

    @property
    def id(self) -> str:
        return next(step.id for step in (self.after, self.before) if step)


class ChangedText(NamedTuple):
    name: str
    before: str  # empty on the side that lacks it
    after: str

    def row(self) -> tuple[str, str]:
        return self.name, f"{self.before or 'none'} -> {self.after or 'none'}"


class ChangedNumber(NamedTuple):
    name: str
    before: float
    after: float
    better: str = ""  # which way, if that is known
    is_regression: bool = False

    def row(self, form: str) -> tuple[str, str]:
        text = f"{form.format(self.before)} -> {form.format(self.after)}"
        share = (self.after - self.before) / abs(self.before) if self.before else math.nan
        notes = [f"{share:+.0%}"] if math.isfinite(share) else []
        if self.better:
            notes.append("worse" if percent_worse(self.after, self.before, self.better) > 0 else "better")
        return self.name, f"{text} ({', '.join(notes)})" if notes else text


@dataclass(slots=True)
class Comparison:
    before: Report
    after: Report
    machine: list[ChangedText]
    versions: list[ChangedText]
    steps: list[StepChange] = field(default_factory=list)
    metrics: list[ChangedNumber] = field(default_factory=list)
    durations: list[ChangedNumber] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def changed(self, change: Change) -> list[StepChange]:
        return [step for step in self.steps if step.change is change]

    @property
    def regressions(self) -> list[str]:
        """Each way in which the second run is worse than the first."""
        counts = {change: len(self.changed(change)) for change in (Change.BROKE, Change.LOST)}
        found = [f"{count} {change.value.lower()}" for change, count in counts.items() if count]
        if worse := sum(move.is_regression for move in self.metrics):
            found.append(f"{plural(worse, 'metric')} worse")
        passed = {step.id for step in self.before.steps if step.is_passed_check}
        if passed and not found and passed.isdisjoint(step.id for step in self.after.steps if _ran(step)):
            found.append("B ran none of the checks that A passed")
        if not self.after.complete:
            found.append("B did not finish")
        elif not self.after.ok and not self.after.red_steps and self.after.problem != self.before.problem:
            found.append("B failed outside its steps")
        if self.after.host.emulated and self.before.host.backend and not self.before.host.emulated:
            found.append("A tested a GPU and B did not")
        elif self.after.host.backend and self.after.host.name == self.before.host.name:
            then, now = len(self.before.host.gpus), len(self.after.host.gpus)
            found += [f"B found {now} of A's {plural(then, 'GPU')}"] if now < then else []
        return found


def compare(before: Report, after: Report, noise_percent: float = DEFAULT_NOISE_PERCENT) -> Comparison:
    """Compare two runs, pairing their steps by id. What a partial or unfinished run left out is no change."""
    machine = _changed_texts(_describe_machine(before), _describe_machine(after))
    result = Comparison(before, after, machine, sorted(_changed_texts(before.versions, after.versions)))
    old_steps = {step.id: step for step in before.steps}
    new_steps = {step.id: step for step in after.steps}
    left_out: Counter[str] = Counter()
    for name in {**new_steps, **old_steps}:
        old, new = old_steps.get(name), new_steps.get(name)
        if (new is None or new.not_started) and _ran(old) and _narrowed(after):
            left_out["B"] += 1
        elif not _ran(old) and _ran(new) and _narrowed(before) and not _is_red(new):
            left_out["A"] += 1
        elif change := _classify(old, new):
            result.steps.append(StepChange(change, old, new))
        if old and new:
            result.metrics += _metrics(old, new, noise_percent)
            result.durations += _durations(old, new)
    result.durations.sort(key=lambda move: -abs(move.after - move.before))
    result.warnings = [*_warnings(before, after, left_out)]
    return result


def _newly_red_cases(before: StepResult | None, after: StepResult) -> list[str]:
    """Return the names of the cases in a child's JUnit report that fail in B and did not in A."""
    known = {case.name for case in before.cases if case.status.is_red} if before else set()
    return [case.name for case in after.cases if case.status.is_red and case.name not in known]


def _lost_cases(before: StepResult | None, after: StepResult) -> list[str]:
    """Return the names of a child's JUnit cases that passed in A, and are skipped, xfailed or absent in B."""
    ran = {case.name for case in after.cases if case.status is Status.PASSED or case.status.is_red}
    passed = [case.name for case in before.cases if case.status is Status.PASSED] if before else []
    return [name for name in passed if name not in ran]


def _narrowed(report: Report) -> bool:
    return bool(report.partial) or not report.complete


def _ran(step: StepResult | None) -> bool:
    return step is not None and step.status is not Status.SKIPPED


def _is_red(step: StepResult | None) -> bool:
    return step is not None and step.status.is_red


def _classify(old: StepResult | None, new: StepResult | None) -> Change | None:
    if new and new.status.is_red:
        if not _is_red(old) or _newly_red_cases(old, new):
            return Change.BROKE
        return Change.LOST if _lost_cases(old, new) else Change.STILL_RED
    if old and old.is_passed_check and not (new and new.status is Status.PASSED):
        return Change.LOST
    if new and _lost_cases(old, new):
        return Change.LOST
    if all(step is None or step.folded for step in (old, new)):
        return None
    if old is None or new is None:
        return Change.GONE if old else Change.ADDED
    if new.status is Status.PASSED and old.status not in (Status.PASSED, Status.SKIPPED):
        return Change.FIXED
    if new.flaky and not old.flaky:
        return Change.FLAKY
    return None if new.status is old.status else Change.OTHER


def _metrics(old: StepResult, new: StepResult, noise_percent: float) -> Iterator[ChangedNumber]:
    for name, after in new.metrics.items():
        before = old.metrics.get(name, after)
        if math.isfinite(before) and math.isfinite(after):
            moved = abs(after - before) > abs(before) * noise_percent / 100
        else:
            moved = repr(before) != repr(after)
        if moved:
            better = new.better.get(name) or old.better.get(name, "")
            is_worse = bool(better) and math.isfinite(before) and not percent_worse(after, before, better) <= 0
            # Only the metric of a step that passed is a reference.
            yield ChangedNumber(f"{new.id} {name}", before, after, better, is_worse and old.status is Status.PASSED)


def _durations(old: StepResult, new: StepResult) -> Iterator[ChangedNumber]:
    # A failure or a retry explains a different duration by itself.
    if all(step.status is Status.PASSED and not step.flaky for step in (old, new)):
        shorter, longer = sorted((old.duration, new.duration))
        if longer >= shorter * _DURATION_FACTOR and longer - shorter >= _DURATION_SECONDS:
            yield ChangedNumber(new.id, old.duration, new.duration)


def _changed_texts(old: Mapping[str, str], new: Mapping[str, str]) -> list[ChangedText]:
    pairs = (ChangedText(name, old.get(name, ""), new.get(name, "")) for name in {**old, **new})
    return [pair for pair in pairs if pair.before != pair.after]


def _describe_machine(report: Report) -> dict[str, str]:
    host = report.host
    cards = Counter(map(gpu_label, host.gpus))
    gpus = ", ".join(f"{count} x {card}" for card, count in sorted(cards.items()))
    return {"host": host.name, "system": host.platform or host.os, "backend": host.backend, "GPUs": gpus}


def _warnings(before: Report, after: Report, left_out: Counter[str]) -> Iterator[str]:
    if before.plan != after.plan:
        yield f"these are runs of different plans, {before.plan} and {after.plan}"
    if before.started and after.started and after.started < before.started:
        yield "B is older than A"
    for label, report in (("A", before), ("B", after)):
        if _narrowed(report):
            state = f"is a partial run ({report.partial})" if report.complete else "did not finish"
            if left_out[label]:
                state += f"; steps not compared: {left_out[label]}"
            yield f"{label} {state}"
        if report.problem:
            yield f"{label}: {report.problem}"
    if emulated := [label for label, report in (("A", before), ("B", after)) if report.host.emulated]:
        yield f"{NO_GPU_NOTICE} in {' or '.join(emulated)}"


def render(comparison: Comparison) -> str:
    """Return the text: what got worse, changes of the machine, then the rest. The last line is the verdict."""
    worse = (Change.BROKE, Change.LOST)
    versions = comparison.versions
    blocks = [
        [_heading("A", comparison.before), _heading("B", comparison.after)],
        [f"warning: {warning}" for warning in comparison.warnings],
        *(_section(change, comparison.changed(change)) for change in worse),
        _table("Machine", (pair.row() for pair in comparison.machine)),
        _table("Versions", (pair.row() for pair in versions if pair.before and pair.after)),
        _one_sided("A", [pair for pair in versions if not pair.after], comparison.after),
        _one_sided("B", [pair for pair in versions if not pair.before], comparison.before),
        _table("Metrics", (move.row("{:g}") for move in comparison.metrics)),
        _table("Durations", (move.row("{:.1f} s") for move in comparison.durations)),
        *(_section(change, comparison.changed(change)) for change in Change if change not in worse),
        [_verdict(comparison)],
    ]
    return defuse("\n\n".join("\n".join(map(_one_line, block)) for block in blocks if block))


def _heading(label: str, report: Report) -> str:
    counts = tally(report.counts()) or "no steps"
    when = f" at {report.started}" if report.started else ""
    return f"{label}: {report.plan} on {report.host.name}{when}: {outcome(report)} ({counts})"


def _verdict(comparison: Comparison) -> str:
    if regressions := comparison.regressions:
        return f"B is worse than A: {', '.join(regressions)}"
    verdict = "B is no worse than A" + (" in what it ran" if comparison.after.partial else "")
    return verdict if comparison.after.ok else f"{verdict}, but it failed"


def _section(change: Change, steps: list[StepChange]) -> list[str]:
    lines: list[str] = []
    blocked: Counter[str] = Counter()
    for step in steps:
        # One cause, one line: a failed install can block a hundred checks.
        if change is Change.LOST and step.after and step.after.blocked_by:
            blocked[f"blocked by {step.after.blocked_by}"] += 1
        elif change is Change.FIXED and step.before and step.before.blocked_by:
            blocked[f"no longer blocked by {step.before.blocked_by}"] += 1
        else:
            lines += _step_lines(step)
    lines += [f"  {count} {cause}" for cause, count in blocked.items()]
    return [f"{change.value} ({len(steps)})", *lines] if steps else []


def _step_lines(step: StepChange) -> Iterator[str]:
    old, new = (result.status.value if result else "absent" for result in (step.before, step.after))
    line = f"  {step.id}: {new}" if old == new else f"  {step.id}: {old} -> {new}"
    after = step.after
    if after is None or after.status is Status.PASSED:
        yield f"{line} at attempt {after.attempts}" if after and after.flaky else line
    else:
        yield f"{line}: {after.message}" if after.message else line
    if after is None:
        return
    if step.change is Change.LOST and after.cases and (cases := _lost_cases(step.before, after)):
        yield f"    cases: {list_names(cases, _MAX_NAMES)}"
    if step.change is Change.STILL_RED and step.before and step.before.message != after.message:
        yield f"    in A: {step.before.message}"
    if step.change is Change.BROKE:
        if after.place:
            yield f"    at {after.place}"
        if cases := _newly_red_cases(step.before, after):
            yield f"    cases: {list_names(cases, _MAX_NAMES)}"
        yield from (f"    {label}: {text}" for label, text in advice(after) if label != "see")


def _one_sided(label: str, pairs: list[ChangedText], other: Report) -> list[str]:
    title = f"Versions recorded only in {label}"
    if len(pairs) > _MAX_NAMES and (not other.ok or other.partial):
        # The other run may not have come as far as its install, and a list of every package would bury the cause.
        return [f"{title} ({len(pairs)})", f"  {list_names([pair.name for pair in pairs], _MAX_NAMES)}"]
    return _table(title, ((pair.name, pair.before or pair.after) for pair in pairs))


def _table(title: str, rows: Iterable[tuple[str, str]]) -> list[str]:
    listed = list(rows)
    width = min(48, max((len(name) for name, _ in listed), default=0))
    return [f"{title} ({len(listed)})", *(f"  {name:{width}}  {text}" for name, text in listed)] if listed else []


def _one_line(text: str) -> str:
    line = "".join(character if character.isprintable() else " " for character in strip_ansi(text)[: _LINE_CHARS + 1])
    return line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "..."
