"""Recording a run as it goes: its results, its versions and its progress."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from planrun.engine.executor import EndedStep
from planrun.engine.scheduler import Listener
from planrun.host.files import file_name_for
from planrun.host.redaction import Redactor
from planrun.pipeline.selection import is_named
from planrun.pipeline.writer import ReportWriter
from planrun.plan.model import Plan
from planrun.results import Status

# Past this much output in all, a result keeps only a little; the logs have the rest.
_OUTPUT_CHARACTERS, _LITTLE_OUTPUT = 8 << 20, 200
_FILE_OF_A_STEP = re.compile(r"logs/([^/+]+)(?:\+\d+)?\.log|artifacts/([^/]+)/.+")


class Recorder(Listener):
    """Passes each result on to the writer and the console."""

    def __init__(self, writer: ReportWriter, plan: Plan, redactor: Redactor, patterns: Sequence[str]) -> None:
        self._writer = writer
        self._console = writer.console
        self._plan = plan
        self._redactor = redactor
        self._patterns = patterns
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
        result.folded = result.folded and not is_named(self._plan.steps[order], self._patterns)
        self._writer.folder.seal([result.log, *result.artifacts])
        with self._lock:
            if step.context and result.status is not Status.SKIPPED:
                self._ran.add(file_name_for(result.id))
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
