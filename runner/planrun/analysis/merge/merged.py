"""Many runs and their one verdict."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from planrun.analysis.merge.missing import excused_shards, lost_cards, missing_shards, shard_sets
from planrun.report.wording import run_problem
from planrun.results import ExitCode, Figures, Report, Status, StepResult
from planrun.text import list_names, plural

MERGE_PLAN = "merge"  # the plan's name in a report about the merge itself
MERGE_PHASE = "merge"  # of the red steps that a merge adds to those that ran
RUNS_FOLDER = "runs"
_RUN_STEP = "(run)"
_UNSAFE_IN_NAMES = re.compile(r"[^A-Za-z0-9_.-]+")
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")


@dataclass(eq=False)
class MergedRun:
    name: str  # unique in the merge, and fit to be a folder's name
    report: Report  # as it was read; its paths are relative to `folder`
    fault: StepResult | None  # why the run is red, where none of its steps explains it

    @property
    def folder(self) -> str:
        return f"{RUNS_FOLDER}/{self.name}"

    @property
    def steps(self) -> list[StepResult]:
        """Its own steps, and its fault as one more."""
        return [*self.report.steps, self.fault] if self.fault else self.report.steps

    @cached_property
    def failures(self) -> list[StepResult]:
        return [step for step in self.steps if step.status.is_red]


@dataclass
class Merged:
    runs: list[MergedRun] = field(default_factory=list)
    gaps: list[StepResult] = field(default_factory=list)  # one for each missing shard
    notices: list[str] = field(default_factory=list)
    interrupted: bool = False  # the user interrupted the runs
    baseline: list[Figures] = field(default_factory=list)  # of the reports that these replace

    @cached_property
    def plans(self) -> list[str]:
        return list(dict.fromkeys(run.report.plan for run in self.runs if run.report.plan))

    @cached_property
    def runs_by_name(self) -> list[MergedRun]:
        """The runs in natural order: node2 comes before node10."""
        return sorted(self.runs, key=lambda run: _DIGITS.sub(lambda found: found[0].zfill(9), run.name))

    @cached_property
    def red_runs(self) -> list[MergedRun]:
        return [run for run in self.runs if run.failures]

    @cached_property
    def exit_code(self) -> ExitCode:
        if self.interrupted:
            return ExitCode.INTERRUPTED
        if not self.gaps and not self.red_runs and self.runs:
            return ExitCode.GOOD
        only_idle = all(_is_idle(run.report) for run in self.runs)
        return ExitCode.NOTHING_PASSED if only_idle and not self.gaps else ExitCode.FAILED

    @property
    def started(self) -> str:
        return min((run.report.started for run in self.runs if run.report.started), default="")

    def counts(self) -> Counter[Status]:
        counts = Counter(step.status for run in self.runs for step in run.steps if not step.folded)
        return counts + Counter(gap.status for gap in self.gaps)

    @cached_property
    def unit(self) -> str:
        """What to call a run: most often each is a host."""
        return "host" if len({run.report.host.name for run in self.runs}) == len(self.runs) else "run"

    @property
    def tally(self) -> str:
        total = plural(len(self.runs), self.unit)
        tally = f"{len(self.red_runs):,} of {total} failed" if self.red_runs else f"{total} passed"
        return f"{tally}, {plural(len(self.gaps), 'shard')} missing" if self.gaps else tally


def merge_reports(reports: Sequence[Report], *, expect_all_shards: bool = True, mixed: bool = False) -> Merged:
    """Name and judge the runs, in the order of their reports. With `mixed`, hosts may differ in their GPUs."""
    losses = [""] * len(reports) if mixed else lost_cards(reports)
    sets = shard_sets(reports)
    excused = {id(report) for report in excused_shards(sets)}
    runs = [
        MergedRun(name, report, _fault(report, loss, excused=id(report) in excused))
        for name, report, loss in zip(_names(reports), reports, losses, strict=True)
    ]
    missing = list(missing_shards(sets)) if expect_all_shards else []
    gap_names = _unique(f"{_safe(gap.plan)}-shard{gap.shard[0]}of{gap.shard[1]}" for gap in missing)
    gaps = [_error(f"(missing)/{name}", gap.message) for name, gap in zip(gap_names, missing, strict=True)]
    return Merged(runs, gaps, _notices(runs, shards_add_up=expect_all_shards))


def _is_idle(report: Report) -> bool:
    """Return whether a run ended with no failure, but also with no passed check."""
    if report.ok and report.install_only:  # the one kind of run that is green with no check
        return False
    ended_well = report.complete and report.exit_code in (ExitCode.GOOD, ExitCode.NOTHING_PASSED)
    return ended_well and not any(step.is_passed_check or step.status.is_red for step in report.steps)


def _fault(report: Report, loss: str, *, excused: bool) -> StepResult | None:
    problem = run_problem(report)
    if _is_idle(report):
        problem = "" if excused else report.problem or "no check passed"
    return _error(_RUN_STEP, f"{loss}\n{problem}") if loss or problem else None


def _error(step_id: str, text: str) -> StepResult:
    message, _, details = text.strip().partition("\n")
    return StepResult(step_id, Status.ERROR, message, phase=MERGE_PHASE, details=details)


def _notices(runs: Sequence[MergedRun], *, shards_add_up: bool) -> list[str]:
    """Return the runs' notices. One that only some runs have ends with their names: "no GPU was tested on n3"."""
    holders: dict[str, list[str]] = {}
    sharded: dict[tuple[str, str], list[StepResult]] = {}  # the steps of all the shards that a host ran
    for run in runs:
        if run.report.shard:
            sharded.setdefault((run.report.plan, run.report.host.name), []).extend(run.report.steps)
    for run in runs:
        report = run.report
        # Being a shard no longer makes a run partial: either the others are here, or the merge is red.
        if shards_add_up and report.shard:
            report = replace(report, partial=report.filters, steps=sharded[report.plan, report.host.name])
        for notice in report.notices:
            holders.setdefault(notice, []).append(run.name)
    ran = sum(bool(run.report.host.backend) for run in runs)
    return [notice if len(names) >= ran else f"{notice} on {list_names(names)}" for notice, names in holders.items()]


def _names(reports: Sequence[Report]) -> Iterator[str]:
    several_plans = len({report.plan for report in reports} - {""}) > 1

    def name(report: Report) -> str:
        plan = f"{_safe(report.plan)}-" if several_plans and report.plan else ""
        shard = "-shard{}of{}".format(*report.shard) if report.shard else ""
        return f"{plan}{_safe(report.host.name)}{shard}"

    return _unique(map(name, reports))


def _unique(names: Iterable[str]) -> Iterator[str]:
    # Some file systems ignore case. No safe name has a tilde, so a numbered one cannot collide.
    seen: Counter[str] = Counter()
    for name in names:
        seen[name.lower()] += 1
        yield name if seen[name.lower()] == 1 else f"{name}~{seen[name.lower()]}"


def _safe(name: str) -> str:
    """Return a name that is valid for a folder on any system."""
    name = _UNSAFE_IN_NAMES.sub("_", name)[:80].strip(".") or "unnamed"
    return f"_{name}" if _WINDOWS_DEVICES.match(name) else name
