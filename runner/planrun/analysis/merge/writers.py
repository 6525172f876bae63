"""A merge as junit.xml, as report.json and as text.

In both files, a step's id is `RUN/STEP` and its paths begin with runs/RUN/.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from planrun.analysis.merge.causes import MergeAnalysis
from planrun.analysis.merge.merged import MERGE_PLAN, Merged, MergedRun
from planrun.report import json_file, junit
from planrun.report.wording import advice, verdict_of
from planrun.resources import VERSION
from planrun.results import Host, Report, StepResult
from planrun.text import list_names, plural

_INTERRUPTED = "the run was interrupted"
_MOST_CAUSES = 10
_MOST_LINES = 3
_LONGEST_LINE = 2000


def render_junit(merged: Merged, folder: str) -> bytes:
    """Return a suite for each run. `folder` is the output folder as CI sees it, with a final slash."""
    writer = junit.CaseWriter()
    suites = []
    for run in merged.runs:
        plan = run.report.plan or MERGE_PLAN
        cases = [case for step in _qualified_steps(run) for case in writer.cases(plan, step, folder)]
        # All that is red about the run is among its cases now.
        heading = replace(run.report, plan=f"{plan} on {run.name}", complete=True, exit_code=0, problem="")
        suites.append((heading, cases))
    if merged.gaps or merged.interrupted:
        problem = _INTERRUPTED if merged.interrupted else ""
        heading = Report(MERGE_PLAN, Host("", ""), complete=True, exit_code=0, problem=problem)
        suites.append((heading, [case for gap in merged.gaps for case in writer.cases(MERGE_PLAN, gap)]))
    return junit.document(suites)


def render_json(merged: Merged, files: Mapping[str, str] | None = None) -> bytes:
    """Return report.json in the shape of one run's, so that the same tools can read it, plus the list `runs`."""
    whole = Report(
        plan=", ".join(merged.plans),
        host=_common_host([run.report.host for run in merged.runs]),
        started=merged.started,
        duration=max((run.report.duration for run in merged.runs), default=0.0),
        complete=True,
        exit_code=merged.exit_code,
        problem=_INTERRUPTED if merged.interrupted else "",
        versions={"planrun": VERSION},
        baseline=merged.baseline,
    )
    steps = chain(*map(_qualified_steps, merged.runs), merged.gaps)
    return json_file.document(
        whole.heading() | {"notices": merged.notices},
        files or {},
        runs=(json.dumps(_run_heading(run)) for run in merged.runs),
        steps=map(json_file.step_line, steps),
    )


def _run_heading(run: MergedRun) -> dict[str, Any]:
    heading = run.report.heading()
    del heading["format"]
    return {"name": run.name, "passed": not run.failures, **heading}


def _qualified_steps(run: MergedRun) -> Iterator[StepResult]:
    for step in run.steps:
        yield replace(
            step,
            id=f"{run.name}/{step.id}",
            blocked_by=step.blocked_by and f"{run.name}/{step.blocked_by}",
            log=step.log and f"{run.folder}/{step.log}",
            artifacts=[f"{run.folder}/{path}" for path in step.artifacts],
        )


def _common_host(hosts: list[Host]) -> Host:
    system, backend = _common(host.os for host in hosts), _common(host.backend for host in hosts)
    emulated = bool(backend) and any(host.emulated for host in hosts)
    return Host(plural(len(hosts), "run"), system, backend=backend, emulated=emulated)


def _common(values: Iterable[str]) -> str:
    distinct = set(values) - {""}
    return distinct.pop() if len(distinct) == 1 else ""


def summary_lines(analysis: MergeAnalysis) -> Iterator[str]:
    """Return what the console shows: the commonest causes and the farthest metrics."""
    for cause in analysis.causes[:_MOST_CAUSES]:
        step = cause.example
        heading = f"{step.status.upper()} {list_names(list(cause.runs))}".strip()
        yield f"{heading}: {list_names(cause.step_ids, _MOST_LINES)}" if cause.steps else heading
        yield f"  {step.place}: {step.message}" if step.place else f"  {step.message}"
        yield from (f"  {label}: {text}" for label, text in advice(step))
        yield from (f"  differs: {contrast}" for contrast in cause.contrasts[:_MOST_LINES])
    if len(analysis.causes) > _MOST_CAUSES:
        yield f"and {plural(len(analysis.causes) - _MOST_CAUSES, 'more cause')}"
    for outlier in analysis.outliers[:_MOST_LINES]:
        yield (
            f"note: {outlier.run.name}: {outlier.step} has {outlier.metric} {outlier.value:,.6g}, "
            f"far from the median of {outlier.typical:,.6g}"
        )


def verdict_line(merged: Merged) -> str:
    heading = f"{verdict_of(merged.exit_code).upper()} {list_names(merged.plans)}".strip()
    return "; ".join([f"{heading}: {merged.tally}", *merged.notices])


def job_summary(merged: Merged, analysis: MergeAnalysis) -> str:
    """Return Markdown for GitHub. It is one indented code block, so nothing that a host reported can be markup."""
    lines = "\n".join([verdict_line(merged), "", *summary_lines(analysis)]).splitlines()
    return "## planrun merge\n\n" + "".join(f"    {line[:_LONGEST_LINE]}\n" for line in lines) + "\n"
