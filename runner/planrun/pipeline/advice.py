"""Telling the user what to do about a red step: its hints, and the command that repeats it."""

from __future__ import annotations

import os
import threading
from dataclasses import replace

from planrun.diagnosis.catalogue import Catalogue
from planrun.engine.baseline import Baseline
from planrun.engine.executor import EndedStep
from planrun.engine.scheduler import Listener
from planrun.errors import PlanrunError
from planrun.host.process.base import show_command
from planrun.host.redaction import Redactor
from planrun.pipeline.entries import INVOKED_AS
from planrun.pipeline.options import RunOptions
from planrun.plan.model import Plan
from planrun.resources import SHIPPED, shipped_plans_dir
from planrun.results import Hint, Host, StepResult
from planrun.text import shown_path


class Adviser(Listener):
    """Completes each red result. It listens before the recorder, and may take seconds over a step."""

    def __init__(
        self, plan: Plan, options: RunOptions, host: Host, redactor: Redactor, baseline: Baseline | None
    ) -> None:
        self._plan = plan
        self._options = options
        self._host = host
        self._redactor = redactor
        self._baseline = baseline
        self._catalogue = Catalogue(plan.hint_files)
        self._lock = threading.Lock()

    def ended(self, order: int, step: EndedStep) -> None:
        if step.result.status.is_red:
            step.result.repeat = self._repeat_command(step.result)
        if step.evidence:
            step.result.hints += [*self._examine(step), *self._diagnose(step)]

    def _examine(self, step: EndedStep) -> list[Hint]:
        """Return what is wrong with a failed step's environment, as far as it bears on the failure."""
        if not step.context or step.result.kind == "examine":  # which has said that already
            return []
        from planrun.doctor.hints import hints_for  # a green run does not pay for it

        return hints_for(step.context, step.evidence)

    def _diagnose(self, step: EndedStep) -> list[Hint]:
        host, kind = self._host, step.result.kind
        try:
            with self._lock:
                return self._catalogue.diagnose(step.evidence, os=host.os, backend=host.backend, kind=kind)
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
        is_shipped = path.parent == shipped_plans_dir() and shown_path(path).startswith(SHIPPED)
        plan = path.stem if is_shipped else shown_path(path)
        start = os.environ.get(INVOKED_AS) or show_command(["planrun", "run", plan])
        return self._redactor.text(f"{start} {show_command(again.to_arguments())}".strip())
