"""Merging runs into one output folder. It gets copies of their files, so the originals can be deleted."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from planrun.analysis.merge import writers
from planrun.analysis.merge.causes import analyse
from planrun.analysis.merge.inputs import SavedRun, find_reports, holds_a_merge, read_runs
from planrun.analysis.merge.merged import MERGE_PLAN, Merged, MergedRun, merge_reports
from planrun.analysis.merge.page import render_merged
from planrun.errors import UsageError
from planrun.host.redaction import without_secrets
from planrun.pipeline.made_files import JOB_LOG, REPORTS
from planrun.pipeline.output_folder import OutputFolder
from planrun.pipeline.writer import ReportWriter, Verdict
from planrun.report import json_file
from planrun.report.console import Console
from planrun.report.html.run_page import render_run
from planrun.results import ExitCode
from planrun.text import plural

_OWN_NAMES = {"", *REPORTS}


def merge_runs(paths: Sequence[Path], out: Path, *, mixed: bool = False) -> ExitCode:
    """Merge runs into `out`. Each path is an output folder, a report.json, or a folder of output folders."""
    console = Console(sys.stdout, sys.stderr)
    try:
        reports = find_reports(paths, out)
    except UsageError as refusal:
        return refuse(refusal, paths, out)
    with OutputFolder(out, console.say) as folder:
        writer = ReportWriter(MERGE_PLAN, folder, console)  # from here until the end, junit.xml says "incomplete"
        saved, copies = read_runs(reports)
        merged = merge_reports([run.report for run in saved], mixed=mixed)
        if copies:
            merged.notices.append(f"{plural(copies, 'exact copy', 'exact copies')} of a run counted once")
        try:
            folder.clear()
            return publish(merged, saved, folder, console)
        except UsageError as error:
            writer.finish(Verdict(ExitCode.USAGE, str(error)))
            return ExitCode.USAGE


def refuse(refusal: UsageError, paths: Iterable[Path], out: Path) -> ExitCode:
    """Turn an earlier merge in `out` red, unless it is itself one of the paths. Where there is none, just raise."""
    if not holds_a_merge(out) or any(out.resolve() in (path.resolve(), path.resolve().parent) for path in paths):
        raise refusal
    console = Console(sys.stdout, sys.stderr)
    with OutputFolder(out, console.say) as folder:
        ReportWriter(MERGE_PLAN, folder, console).finish(Verdict(ExitCode.USAGE, without_secrets(str(refusal))))
    return ExitCode.USAGE


def publish(
    merged: Merged, saved: Sequence[SavedRun], folder: OutputFolder, console: Console, spent: Iterable[str] = ()
) -> ExitCode:
    """Write a merge's reports and print its verdict.

    `saved` has the merge's runs, in their order. `spent` is what to delete in `folder` once they are copied.
    """
    pages = {f"{run.folder}/{name}" for run in merged.runs for name in ("report.json", "report.html")}
    folder.clear(pages.__contains__)
    folder.require_free(*sorted(pages))
    try:
        for run, original in zip(merged.runs, saved, strict=True):
            _keep(run, original.folder, folder)
    except OSError as error:
        raise UsageError(f"cannot write to the output folder {folder.shown}: {error}") from None
    folder.discard(spent)
    analysis = analyse(merged)
    # junit.xml last: it turns green only when all else is in place.
    folder.write("report.html", render_merged(merged, analysis).encode())
    folder.write("report.json", writers.render_json(merged, folder.checksums()))
    folder.write("junit.xml", writers.render_junit(merged, folder.shown))
    for line in writers.summary_lines(analysis):
        console.say(line)
    console.add_job_summary(lambda _: writers.job_summary(merged, analysis))
    console.conclude(folder.shown, writers.verdict_line(merged), ok=merged.exit_code == ExitCode.GOOD)
    return merged.exit_code


def _keep(run: MergedRun, source: Path | None, folder: OutputFolder) -> None:
    """Copy a run into a folder of its own. Its junit.xml is left out, or CI would count its cases twice."""
    steps, prefix = run.report.steps, f"{run.folder}/"
    names = {name: name for step in steps for name in (step.log, *step.artifacts) if _stays_inside(name)}
    if source:
        real_source = os.path.join(os.path.realpath(source), "")
        for name in sorted({JOB_LOG, *names} - _OWN_NAMES):
            file = os.path.realpath(os.path.join(real_source, name))
            if file.startswith(real_source) and os.path.isfile(file) and os.access(file, os.R_OK):
                names[name] = folder.new_copy(file, prefix + name).removeprefix(prefix)
    for step in steps:
        step.log = names.get(step.log, "")
        step.artifacts = [names[name] for name in step.artifacts if name in names]
    page = render_run(run.report, folder.path / run.folder).encode()
    for name, data in ("report.json", json_file.render(run.report)), ("report.html", page):
        with folder.new_file(prefix + name)[0] as written:
            written.write(data)


def _stays_inside(name: str) -> bool:
    """Return whether a path stays inside its run's folder. A report may come from anywhere."""
    parts = name.replace("\\", "/").split("/")
    return not {"", ".", ".."}.intersection(parts) and name.isprintable() and not os.path.splitdrive(name)[0]
