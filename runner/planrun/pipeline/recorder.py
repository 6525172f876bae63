"""Keeping the reports on disk, and the console, up with a run."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from typing import NamedTuple

from planrun.diagnosis.catalogue import Catalogue
from planrun.engine.baseline import Baseline
from planrun.engine.executor import EndedStep
from planrun.errors import PlanrunError, PlanWarning, Problem, UsageError
from planrun.host import OS_NAME
from planrun.host.files import file_name_for
from planrun.host.process.base import show_command
from planrun.host.redaction import Redactor
from planrun.pipeline.entries import INVOKED_AS
from planrun.pipeline.options import RunOptions
from planrun.pipeline.output_folder import OutputFolder
from planrun.plan.model import Plan
from planrun.report import json_file, junit
from planrun.report.console import Console
from planrun.report.html import render_run
from planrun.resources import VERSION, shipped_plans_dir
from planrun.results import ExitCode, Figures, Hint, Host, Report, Status, StepResult
from planrun.text import shown_path

_CHECKPOINT_SECONDS = 0.4
_MOST_WARNINGS = 100  # a generated plan can repeat one mistake in every step
# Past this much output in all, a result keeps only a little; the logs have the rest.
_OUTPUT_CHARACTERS, _LITTLE_OUTPUT = 8 << 20, 200
_FILE_OF_A_STEP = re.compile(r"logs/([^/+]+)(?:\+\d+)?\.log|artifacts/([^/]+)/.+")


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
            for name, data in (
                ("junit.xml", junit.document([(refused, [])])),
                ("report.json", json_file.render(refused)),
            ):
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

    def results(self) -> list[StepResult]:
        return [each.result for each in self._render()]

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
        report.steps = self.results()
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


class Recorder:
    """The scheduler's listener. It gives each red result its hints and its `repeat` command, and passes it on."""

    def __init__(
        self,
        writer: ReportWriter,
        plan: Plan,
        options: RunOptions,
        catalogue: Catalogue,
        redactor: Redactor,
        baseline: Baseline | None,
    ) -> None:
        self._writer = writer
        self._console = writer.console
        self._plan = plan
        self._options = options
        self._catalogue = catalogue
        self._redactor = redactor
        self._baseline = baseline
        self._ran: set[str] = set()  # the steps, as the names of their files have them
        self._lock = threading.Lock()
        self._running: dict[int, tuple[str, float]] = {}
        self._versions: dict[str, dict[str, int]] = {}  # for each name and version, the first step to tell of it
        self._done = self._output_size = 0

    @contextlib.contextmanager
    def showing_progress(self) -> Iterator[None]:
        self._console.begin(self._writer.report, len(self._plan.steps))
        try:
            yield
        finally:
            self._console.stop_progress()

    def started(self, order: int, step_id: str) -> None:
        with self._lock:
            self._running[order] = self._redactor.identifier(step_id), time.monotonic()

    def ended(self, order: int, step: EndedStep) -> None:
        result = step.result
        found = self._examine(step)  # outside the lock, since it can take seconds
        self._writer.folder.seal([result.log, *result.artifacts])
        with self._lock:
            if step.context and result.status is not Status.SKIPPED:
                self._ran.add(file_name_for(result.id))
            if result.status.is_red:
                result.repeat = self._repeat_command(result)
            if step.evidence:
                result.hints += [*found, *self._diagnose(step)]
            self._output_size += len(result.output)
            if self._output_size > _OUTPUT_CHARACTERS * (2 if result.status.is_red else 1):
                result.output = result.output[-_LITTLE_OUTPUT:]
            self._running.pop(order, None)
            self._done += 1
            self._writer.add(order, result)
            for name, version in step.versions.items():
                seen = self._versions.setdefault(name, {})
                seen[version] = min(order, seen.get(version, order))
                self._writer.add_versions({name: version}, self._redactor)
            self._console.step_ended(result, self._writer.folder.path)
            for warning in step.warnings:
                self._writer.warn(warning, self._redactor)

    def is_of_a_step_that_ran(self, name: str) -> bool:
        """Return whether a name in the output folder, such as logs/STEP.log or artifacts/STEP/x, is such a step's."""
        found = _FILE_OF_A_STEP.fullmatch(name)
        return bool(found and (found[1] or found[2]) in self._ran)

    def settle_versions(self, interpreters: Mapping[str, Mapping[str, str]]) -> None:
        """Record the versions in a way that does not depend on timing. `interpreters` are by their steps' ids.

        Where checks disagree, each version is also filed under `NAME (STEP)`. The plain name has set-up's last word,
        or else the first in plan order.
        """
        steps, settled = self._plan.steps, {}
        for name, seen in self._versions.items():
            for version, order in sorted(seen.items(), key=lambda item: item[1]):
                if name not in settled or steps[order].phase == "setup":
                    settled[name] = version
                if len(seen) > 1 and steps[order].phase != "setup":
                    settled[f"{name} ({steps[order].id})"] = version
        settled.update(next(iter(interpreters.values()), {}))
        if len(interpreters) > 1:
            for step_id, versions in interpreters.items():
                settled.update({f"{name} ({step_id})": version for name, version in versions.items()})
        self._writer.add_versions(settled, self._redactor)

    def tick(self) -> None:
        now = time.monotonic()
        with self._lock:
            self._console.tick(self._done, [(name, now - since) for name, since in self._running.values()])
        self._writer.checkpoint()

    def _examine(self, step: EndedStep) -> list[Hint]:
        """Return what is wrong with a failed step's environment, as far as it bears on the failure."""
        if not step.evidence or not step.context or step.result.kind == "examine":  # which has said that already
            return []
        from planrun.doctor.hints import hints_for  # a green run does not pay for it

        return hints_for(step.context, step.evidence)

    def _diagnose(self, step: EndedStep) -> list[Hint]:
        host = self._writer.report.host
        try:
            return self._catalogue.diagnose(step.evidence, os=host.os, backend=host.backend, kind=step.result.kind)
        except (OSError, PlanrunError):  # as when out of files; the result matters more
            return []

    def _repeat_command(self, result: StepResult) -> str:
        given, path = self._options, self._plan.path
        kept = ("backend", "vars", "use_python", "reuse", "strict", "baseline", "noise")
        again = RunOptions(**{name: getattr(given, name) for name in kept})
        if result.phase == "checks":
            again = replace(again, patterns=[result.id])
            if self._baseline and result.id not in self._baseline.judged:  # it would judge nothing, which is an error
                again = replace(again, baseline=None, noise=None)
        elif result.phase == "setup" and self._plan.steps[-1].phase != "teardown":
            again = replace(again, install_only=True)  # which would leave teardown out
        else:
            narrowing = ("patterns", "tags", "install_only", "shard", "rerun_failed")
            again = replace(again, **{name: getattr(given, name) for name in narrowing})
        is_shipped = path.parent == shipped_plans_dir() and os.path.isabs(shown_path(path))
        plan = path.stem if is_shipped else shown_path(path)
        start = os.environ.get(INVOKED_AS) or show_command(["planrun", "run", plan])
        return self._redactor.text(f"{start} {show_command(again.to_arguments())}".strip())
