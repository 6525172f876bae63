"""What the page of a merge shows. templates/merge.html lays it out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from planrun.analysis.merge.causes import EXPLAINED_CAUSES, MergeAnalysis
from planrun.analysis.merge.merged import Merged, MergedRun
from planrun.report.html.rendering import render_page, worst_first
from planrun.report.wording import verdict_of
from planrun.results import ExitCode, StepResult
from planrun.text import list_names

_TEMPLATE = Path(__file__).with_name("templates") / "merge.html"
_PHASE_ORDER = {"setup": -1, "teardown": 1}


class _Cell(NamedTuple):
    step: StepResult | None  # the first of the steps that it spans; None where the run lacks them or folded them
    span: int


class _Grid(NamedTuple):
    """One plan's table, with a row for each run and a column for each step."""

    plan: str
    step_ids: list[str]
    red_ids: set[str]
    rows: list[tuple[MergedRun, list[_Cell]]]

    @property
    def cell_pixels(self) -> int:
        return max(20, min(44, 800 // max(len(self.step_ids), 1)))


def render_merged(merged: Merged, analysis: MergeAnalysis) -> str:
    """Return a merge's report.html."""
    run_counts = Counter("failed" if run.failures else "passed" for run in merged.runs)
    return render_page(
        _TEMPLATE,
        ok=merged.exit_code == ExitCode.GOOD,
        verdict=verdict_of(merged.exit_code),
        subject=f"{list_names(merged.plans)}: {merged.tally}" if merged.plans else merged.tally,
        notices=merged.notices,
        counts=worst_first(merged.counts()),
        merged=merged,
        causes=analysis.causes[:EXPLAINED_CAUSES],
        rare_causes=analysis.causes[EXPLAINED_CAUSES:],
        outliers=analysis.outliers,
        run_counts=dict(sorted(run_counts.items())),
        grids=_grids(merged),
    )


def _grids(merged: Merged) -> list[_Grid]:
    """Return a grid for each plan, with the red runs on top."""
    by_plan: dict[str, list[MergedRun]] = defaultdict(list)
    only_plan = merged.plans[0] if len(merged.plans) == 1 else ""  # unreadable reports go into its grid
    for run in sorted(merged.runs_by_name, key=lambda run: not run.failures):
        by_plan[run.report.plan or only_plan].append(run)
    return [_grid(plan, runs) for plan, runs in by_plan.items()]


def _grid(plan: str, runs: Sequence[MergedRun]) -> _Grid:
    phases = {step.id: step.phase for run in runs for step in run.report.shown_steps}
    step_ids = sorted(phases, key=lambda step_id: _PHASE_ORDER.get(phases[step_id], 0))
    columns = {step_id: column for column, step_id in enumerate(step_ids)}
    red_ids = {step.id for run in runs for step in run.failures}
    return _Grid(plan, step_ids, red_ids, rows=[(run, _cells(run, columns)) for run in runs])


def _cells(run: MergedRun, columns: Mapping[str, int]) -> list[_Cell]:
    """Return a run's cells. Equal neighbours share one, as do the steps that a shard never had, to keep it small."""
    cells: list[_Cell] = []
    next_column = 0
    for column, step in sorted({columns[step.id]: step for step in run.report.shown_steps}.items()):
        if column > next_column:
            cells.append(_Cell(None, column - next_column))
        left = cells[-1].step if cells else None
        if left and left.status is step.status and not step.status.is_red:
            cells[-1] = _Cell(left, cells[-1].span + 1)
        else:
            cells.append(_Cell(step, 1))
        next_column = column + 1
    return cells
