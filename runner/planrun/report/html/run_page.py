"""What the page of one run shows. templates/run.html lays it out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from planrun.report.html.excerpts import LINE_CHARACTERS, Excerpt, Excerpts
from planrun.report.html.rendering import render_page, worst_first
from planrun.report.wording import gpu_label, verdict_of
from planrun.results import ChildCase, Gpu, Report, Status, StepResult

_TEMPLATE = Path(__file__).with_name("templates") / "run.html"
_MAIN_PACKAGES = ("package.torch", "package.triton", "package.rocm")
_MOST_CASES, _MOST_CHARTS = 500, 60


class _Row(NamedTuple):
    """A step, with as much of its long texts as the page has room for."""

    step: StepResult
    about: str
    details: str
    outputs: list[tuple[str, str]]
    cases: list[ChildCase]
    case_counts: dict[Status, int]
    command: str
    log: Excerpt


class _Bar(NamedTuple):
    gpu: Gpu
    step: StepResult
    value: float


class _Chart(NamedTuple):
    """One metric of a step that ran on each card."""

    step_id: str
    metric: str
    better: str
    bars: list[_Bar]

    @property
    def scale(self) -> float:
        return max(abs(bar.value) for bar in self.bars) or 1


def render_run(report: Report, folder: Path) -> str:
    """Return a run's report.html. `folder` is the output folder, where the logs are."""
    rows = _rows(report.shown_steps, Excerpts(folder))
    stack, packages = _stack(report)
    return render_page(
        _TEMPLATE,
        ok=report.ok,
        verdict=verdict_of(report.exit_code, complete=report.complete),
        subject=f"{report.plan} on {report.host.name}",
        notices=report.notices,
        counts=worst_first(report.counts()),
        report=report,
        flaky=sum(step.flaky for step in report.steps),
        stack=stack,
        packages=packages,
        charts=_charts(report),
        phases=[(phase, list(group)) for phase, group in groupby(rows, key=lambda row: row.step.phase)],
        span=max(report.duration, *(step.started + step.duration for step in report.steps), 0.001),
    )


def _charts(report: Report) -> list[_Chart]:
    charts: dict[tuple[str, str], _Chart] = {}
    for step in report.steps:
        if step.better and (case := step.card_among(report.host.gpus)):
            step_id, gpu = case
            for metric, better in step.better.items():
                chart = charts.setdefault((step_id, metric), _Chart(step_id, metric, better, []))
                chart.bars.append(_Bar(gpu, step, step.metrics[metric]))
    return list(charts.values())[:_MOST_CHARTS]


def _rows(steps: Sequence[StepResult], excerpts: Excerpts) -> list[_Row]:
    """Return a row for each step, in order. The red steps get their share of the page's size limit first."""
    red = {index: _row(step, excerpts) for index, step in enumerate(steps) if step.status.is_red}
    return [red.get(index) or _row(step, excerpts) for index, step in enumerate(steps)]


def _row(step: StepResult, excerpts: Excerpts) -> _Row:
    about = [step.name, step.kind, step.place, *step.gpus]
    if step.attempts > 1:
        about.append(f"{step.attempts} attempts")
    return _Row(
        step=step,
        about=" · ".join(filter(None, about)),
        details=excerpts.text(step.details),
        outputs=[(name, excerpts.text(value, 2000)) for name, value in step.outputs.items() if value],
        cases=_worst_cases(step.cases, excerpts),
        case_counts=worst_first(Counter(case.status for case in step.cases)) if step.cases else {},
        command=excerpts.text(step.command, 4000),
        log=excerpts.log(step),
    )


def _worst_cases(cases: Sequence[ChildCase], excerpts: Excerpts) -> list[ChildCase]:
    worst = sorted(cases, key=lambda case: (not case.status.is_red, case.status is Status.PASSED))
    return [
        replace(case, message=excerpts.text(case.message, LINE_CHARACTERS), details=excerpts.text(case.details, 8000))
        for case in worst[:_MOST_CASES]
    ]


def _stack(report: Report) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return the main facts of the machine, and all its packages, each as names and values."""
    host = report.host
    system = report.versions.get("os") or host.platform or host.os
    main = [("Host", host.name), ("System", system), ("Backend", host.backend)]
    cards = Counter(gpu_label(gpu) + (", integrated" if gpu.integrated else "") for gpu in host.gpus)
    for card, count in cards.items():
        main.append(("GPU", f"{count} \N{MULTIPLICATION SIGN} {card}" if count > 1 else card))
    main.append(("Plan", report.plan_file))
    packages = []
    for key, version in report.versions.items():
        family, _, name = key.partition(".")
        if family == "package":
            packages.append((name, version))
        if key in _MAIN_PACKAGES or family == "tool":
            main.append((name, version))
        elif family not in ("package", "os", "planrun"):
            main.append((key.replace(".", " "), version))
    return main, sorted(packages)
