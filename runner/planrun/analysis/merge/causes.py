"""Groups a merge's failures by cause, finds what sets their hosts apart, and finds metrics far from their peers."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from planrun.analysis.merge.merged import MERGE_PHASE, Merged, MergedRun
from planrun.results import Report, Status, StepResult
from planrun.text import list_names

EXPLAINED_CAUSES = 25  # each costs a pass over all runs, and every run may have a cause of its own
# Free-standing numbers and addresses differ from host to host. Those inside words, as in gfx90a, tell faults apart.
_NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|\d+(?:\.\d+)*(?:e[-+]?\d+)?)\b", re.IGNORECASE)
_OWN_ADVICE = ("plan", "step")
_CLEAR_GAP = 0.75  # between a value's share of the failing hosts and its share of the passing ones
_FEW_VALUES = 3
_FAMILY_ORDER = ("backend", "gpu", "driver", "tool", "torch", "os", "python")
_FEWEST_PEERS = 3
_FAR_SPREADS = 6 * 1.4826  # six standard deviations, estimated from the median absolute deviation
_FAR_SHARE = 0.15  # and at least this much of the median, however steady the peers are


class Contrast(NamedTuple):
    """A fact, such as a driver's version, that sets the failing hosts apart from the passing ones."""

    fact: str
    failing: Counter[str]  # the number of hosts with each value
    passing: Counter[str]

    @property
    def where_failed(self) -> str:
        return _commonest(self.failing)

    @property
    def where_passed(self) -> str:
        return _commonest(self.passing)

    def __str__(self) -> str:
        return f"{self.fact} is {self.where_failed}, and {self.where_passed} where it passed"


@dataclass
class Cause:
    """A group of similar failures. A fault that 300 hosts share is one cause, and is shown once."""

    example: StepResult
    example_run: MergedRun | None  # None for a missing shard, which no run owns
    runs: dict[str, MergedRun] = field(default_factory=dict)
    steps: dict[tuple[str, str], None] = field(default_factory=dict)  # (plan, id) of those that ran, in order
    first_steps: dict[str, str] = field(default_factory=dict)  # where it first shows in each run
    contrasts: list[Contrast] = field(default_factory=list)

    @property
    def step_ids(self) -> list[str]:
        return list(dict.fromkeys(step_id for _, step_id in self.steps))


class Outlier(NamedTuple):
    run: MergedRun
    step: str
    metric: str
    value: float
    typical: float  # the median

    @property
    def deviation(self) -> float:
        return (self.value - self.typical) / abs(self.typical) if self.typical else math.inf

    @property
    def distance(self) -> str:
        return f"{self.deviation:+.0%}" if self.typical else "peers have 0"


class MergeAnalysis(NamedTuple):
    causes: list[Cause]  # those that most runs share first
    outliers: list[Outlier]  # the farthest first


def analyse(merged: Merged) -> MergeAnalysis:
    """Return the causes and the outliers, which the console and the page both show."""
    causes = _find_causes(merged)
    if merged.red_runs:
        peers = _PeerIndex(merged.runs)
        for cause in causes[:EXPLAINED_CAUSES]:
            cause.contrasts = peers.contrasts(cause)
    return MergeAnalysis(causes, _find_outliers(merged.runs))


def _find_causes(merged: Merged) -> list[Cause]:
    causes: dict[Hashable, Cause] = {}
    for run in merged.runs_by_name:
        for step in run.failures:
            cause = causes.setdefault(_cause_key(run, step), Cause(step, run))
            cause.runs[run.name] = run
            if step.phase != MERGE_PHASE:
                cause.steps[run.report.plan, step.id] = None
                cause.first_steps.setdefault(run.name, step.id)
    shared_first = sorted(causes.values(), key=lambda cause: -len(cause.runs))
    return [*shared_first, *(Cause(gap, None) for gap in merged.gaps)]


def _cause_key(run: MergedRun, step: StepResult) -> Hashable:
    """Return what failures of one cause have in common: their diagnosis, or else their symptom."""
    for hint in step.hints:
        if hint.id not in _OWN_ADVICE:
            return hint.id
    matrix_id = step.id.partition("[")[0]
    words = step.message
    if step.bare_exit:  # an exit code says little, so the last line of output must match too
        last_line = step.output.rstrip().rpartition("\n")[2]
        words += last_line.replace(run.report.host.name, "")
    return run.report.plan, matrix_id, step.status, _NUMBER.sub("#", words)


class _PeerIndex:
    """The facts of each run, and the runs that passed each step."""

    def __init__(self, runs: Sequence[MergedRun]) -> None:
        self._facts = {run.name: _facts(run.report) for run in runs}
        self._with_packages = {name for name, facts in self._facts.items() if any(map(_is_package, facts))}
        self._passed: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in runs:
            for step in run.report.steps:
                if step.status is Status.PASSED:
                    self._passed[run.report.plan, step.id].append(run.name)

    def contrasts(self, cause: Cause) -> list[Contrast]:
        """Compare the hosts that failed for this cause with those that passed the same steps."""
        peers = {name for step in cause.steps for name in self._passed.get(step, ())} - cause.runs.keys()
        failing, passing = self._count_values(cause.runs), self._count_values(peers)
        packages = [fact for fact in failing | passing if _is_package(fact)]
        self._count_absences(packages, cause.runs, failing)
        self._count_absences(packages, peers, passing)
        found = (Contrast(fact, values, passing[fact]) for fact, values in failing.items())
        return sorted(filter(_separates_hosts, found), key=_rank)

    def _count_values(self, names: Collection[str]) -> dict[str, Counter[str]]:
        """Count, for each fact, how many of these runs have each value."""
        pairs: Counter[tuple[str, str]] = Counter()
        for name in sorted(names):
            pairs.update(self._facts[name].items())
        values: dict[str, Counter[str]] = defaultdict(Counter)
        for (fact, value), count in pairs.items():
            values[fact][value] = count
        return values

    def _count_absences(self, packages: list[str], names: Collection[str], values: dict[str, Counter[str]]) -> None:
        # A run that recorded no package at all ended too early to say what it lacks.
        recorded = len(self._with_packages.intersection(names))
        for package in packages:
            if lacking := recorded - values[package].total():
                values[package]["not installed"] = lacking


def _facts(report: Report) -> dict[str, str]:
    host = report.host
    hardware = {
        "backend": host.backend,
        "gpu.model": _gpu_models(report),
        "gpu.arch": ", ".join(sorted({gpu.arch for gpu in host.gpus})),
        "gpu.count": str(len(host.gpus)) if host.backend else "",
    }
    return {fact: value for fact, value in (hardware | report.versions).items() if value}


def _gpu_models(report: Report) -> str:
    return ", ".join(sorted({gpu.name for gpu in report.host.gpus}))


def _is_package(fact: str) -> bool:
    return fact.startswith("package.")


def _separates_hosts(contrast: Contrast) -> bool:
    _, failing, passing = contrast
    if not failing or not passing:
        return False
    if failing.keys().isdisjoint(passing):
        # What differs on every host, such as a build stamp, explains nothing.
        return len(passing) <= _FEW_VALUES or (len(failing) <= _FEW_VALUES and failing.total() > len(failing))
    value, count = failing.most_common(1)[0]
    return count / failing.total() - passing[value] / passing.total() >= _CLEAR_GAP


def _rank(contrast: Contrast) -> tuple[bool, int, str]:
    """Put a clean split first, and hardware before software."""
    overlaps = not contrast.failing.keys().isdisjoint(contrast.passing)
    family = contrast.fact.partition(".")[0]
    order = _FAMILY_ORDER.index(family) if family in _FAMILY_ORDER else len(_FAMILY_ORDER)
    return overlaps, order, contrast.fact


def _commonest(values: Counter[str]) -> str:
    return list_names([f"{value} ({count:,})" for value, count in values.most_common()], _FEW_VALUES)


def _find_outliers(runs: Sequence[MergedRun]) -> list[Outlier]:
    """Find the values far from their peers: those of the same metric, step and model of GPU, on whichever card."""
    samples: dict[tuple[str, str, str, str], list[tuple[MergedRun, str, float]]] = defaultdict(list)
    for run in runs:
        models = _gpu_models(run.report)
        for step in (step for step in run.report.steps if step.metrics):
            case = step.card_among(run.report.host.gpus)
            shared_id, model = (case[0], case[1].name) if case else (step.id, models)
            for metric, value in step.metrics.items():
                if math.isfinite(value):
                    samples[run.report.plan, model, shared_id, metric].append((run, step.id, value))
    outliers = []
    for (*_, metric), measured in samples.items():
        if len(measured) < _FEWEST_PEERS:
            continue
        typical = median(value for *_, value in measured)
        spread = median(abs(value - typical) for *_, value in measured)
        far = max(_FAR_SPREADS * spread, _FAR_SHARE * abs(typical))
        for run, step_id, value in measured:
            if abs(value - typical) > far:
                outliers.append(Outlier(run, step_id, metric, value, typical))
    return sorted(outliers, key=lambda outlier: -abs(outlier.deviation))
