"""Keeping the reports on disk up with a run."""

from __future__ import annotations

import contextlib
import os
import platform
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from typing import NamedTuple

from planrun.errors import PlanWarning, Problem, UsageError
from planrun.host import OS_NAME
from planrun.host.redaction import Redactor
from planrun.pipeline.output_folder import OutputFolder
from planrun.report import json_file, junit
from planrun.report.console import Console
from planrun.report.html.run_page import render_run
from planrun.resources import VERSION
from planrun.results import ExitCode, Figures, Host, Report, StepResult

_CHECKPOINT_SECONDS = 0.4
_MOST_WARNINGS = 100  # a generated plan can repeat one mistake in every step


class Verdict(NamedTuple):
    code: ExitCode
    problem: str = ""  # why the run is red, where no step says so
    plan_problems: Sequence[Problem] = ()


class _Rendered(NamedTuple):
    """A result as the reports hold it, kept so that each checkpoint renders only the new ones."""

    result: StepResult
    cases: list[junit.Case]
    json: str


class ReportWriter:
    """Writes one plan's reports. From its first moment the folder holds a red junit.xml, until `finish`."""

    def __init__(
        self, plan_name: str, folder: OutputFolder, console: Console, baseline: Sequence[Figures] = ()
    ) -> None:
        self.folder = folder
        self.console = console
        self.began = time.monotonic()
        system = f"{platform.system()} {platform.release()}"
        self.report = Report(
            plan_name,
            Host(os.environ.get("SLURMD_NODENAME") or platform.node(), OS_NAME, f"{system} {platform.machine()}"),
            started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            versions={"planrun": VERSION, "os": system},
            baseline=list(baseline),
        )
        self._cases = junit.CaseWriter()
        self._lock = threading.Lock()
        self._fresh: dict[int, StepResult] = {}
        self._rendered: dict[int, _Rendered] = {}
        self._saved_at = self.began
        try:
            folder.withdraw_reports()
        except UsageError as error:
            refused = replace(self.report, complete=True, exit_code=ExitCode.USAGE, problem=str(error))
            reports = {"junit.xml": junit.document([(refused, [])]), "report.json": json_file.render(refused)}
            for name, data in reports.items():
                with contextlib.suppress(UsageError):
                    folder.write(name, data)
            raise
        self._save()

    def add(self, order: int, result: StepResult) -> None:
        """Take a result, from any thread. `order` is its step's place in the plan."""
        with self._lock:
            self._fresh[order] = result

    def add_versions(self, versions: Mapping[str, str], redactor: Redactor) -> None:
        versions = {redactor.text(name): redactor.text(version) for name, version in versions.items()}
        with self._lock:
            self.report.versions = {**self.report.versions, **versions}  # a checkpoint may be reading the old ones

    def warn(self, warning: PlanWarning, redactor: Redactor) -> None:
        """Print a warning and put it in the reports, once."""
        warning = warning._replace(message=redactor.text(warning.message))
        if len(self.report.warnings) < _MOST_WARNINGS and str(warning) not in self.report.warnings:
            self.report.warnings = [*self.report.warnings, str(warning)]
            self.console.warn(warning)

    def checkpoint(self) -> None:
        """Save the results so far, unless that was done a moment ago."""
        now = time.monotonic()
        if self._fresh and now - self._saved_at > _CHECKPOINT_SECONDS:
            self._saved_at = now
            # What is on disk is red, and the last write will tell the user if there is still no room.
            with contextlib.suppress(UsageError):
                self._save()

    def finish(self, verdict: Verdict) -> None:
        report = self.report
        report.steps = [each.result for each in self._render()]
        report.complete, report.exit_code, report.problem = True, verdict.code, verdict.problem
        report.duration = round(time.monotonic() - self.began, 3)
        try:
            for remark in self.folder.rename_intruders():
                self.console.say(remark)
            self.folder.write("report.html", render_run(report, self.folder.path).encode())
            self._save()
        except UsageError as error:
            report.exit_code, report.problem = ExitCode.USAGE, f"{verdict.problem}\n{error}".strip()
            with contextlib.suppress(UsageError):
                self._save()
        self.console.end(report, self.folder.shown, verdict.plan_problems)

    def _render(self) -> list[_Rendered]:
        with self._lock:
            fresh, self._fresh = self._fresh, {}
        for order, result in fresh.items():
            cases = self._cases.cases(self.report.plan, result, self.folder.shown)
            self._rendered[order] = _Rendered(result, cases, json_file.step_line(result))
        return [self._rendered[order] for order in sorted(self._rendered)]

    def _save(self) -> None:
        rendered, report = self._render(), self.report
        if not report.complete:
            report.duration = round(time.monotonic() - self.began, 3)
        files = self.folder.checksums() if report.complete else {}
        # junit.xml last: it turns green only when all else is in place.
        self.folder.write("report.json", json_file.render(report, (each.json for each in rendered), files))
        self.folder.write("junit.xml", junit.document([(report, [case for each in rendered for case in each.cases])]))
