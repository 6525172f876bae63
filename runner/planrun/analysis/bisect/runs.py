"""The runs of a search: each in a new venv with empty kernel caches, and all with one cache of downloads."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from planrun.analysis.bisect.pinning import Pin, VersionQuery
from planrun.errors import PlanWarning, StepError, UsageError
from planrun.host.environment import EnvChange
from planrun.host.files import remove_tree
from planrun.host.interrupts import Interrupts
from planrun.packages.installers import find_uv
from planrun.pipeline.options import RunOptions
from planrun.pipeline.output_folder import OutputFolder
from planrun.pipeline.stages import Variation, run_plans
from planrun.pipeline.workspace import Workspace
from planrun.plan.graph import ancestors
from planrun.plan.model import Plan
from planrun.report.console import Console
from planrun.results import ExitCode, Report
from planrun.steps.environment import pip

# These outlive a venv, and would hand one version's kernels and tuning to the next.
_KERNEL_CACHES = (
    *("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "AMD_COMGR_CACHE_DIR", "CUDA_CACHE_PATH", "SYCL_CACHE_DIR"),
    *("NEO_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR"),
    "PYTORCH_KERNEL_CACHE_PATH",
)
_NEED_NO_PACKAGES = ("venv", "pip", "set_env", "activate")


class SearchConsole(Console):
    """Shows that a run goes on, but not its results: a red run is an ordinary part of a search."""

    _warned: frozenset[PlanWarning] = frozenset()

    def show_heading(self, *run: object) -> None:
        pass

    def warn(self, warning: PlanWarning) -> None:
        if warning not in self._warned:
            self._warned |= {warning}
            super().warn(warning)

    def step_ended(self, *step: object) -> None:
        pass

    def end(self, *report: object) -> None:
        self.stop_progress()


@dataclass(frozen=True)
class TrialRunner:
    """Runs one plan again and again, in one workspace."""

    plan: str
    options: RunOptions
    folder: OutputFolder
    workspace: Workspace
    console: SearchConsole
    interrupts: Interrupts

    @property
    def _downloads(self) -> Path:
        # The search's own, since the user's would keep gigabytes of each night for good.
        return self.workspace.lasting_dir / ".downloads"

    def run(self, name: str, bisection: Pin | VersionQuery) -> Report:
        """Run the plan with its reports in the folder `name`. Raise UsageError if it could not be run."""
        options = replace(self.options, out=self.folder.new_folder(name))
        variation = Variation(self.workspace, self.interrupts, self._fresh_caches(), partial(_edited, bisection))
        [report] = run_plans([self.plan], options, self.console, variation)
        if report.exit_code == ExitCode.INTERRUPTED:
            raise KeyboardInterrupt
        if report.exit_code == ExitCode.USAGE or not report.steps:
            raise UsageError(report.problem)
        return report

    def forget_downloads(self, packages: Collection[str]) -> None:
        """Take out of uv's cache what no other version needs. pip's cannot be cleared by name."""
        with contextlib.suppress(StepError):  # without uv, the trial has said so
            command = [find_uv(), "cache", "clean", "--no-config", f"--cache-dir={self._downloads / 'uv'}", *packages]
            env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
            subprocess.run(command, env=env, capture_output=True, check=False)

    def clean_up(self) -> None:
        """Delete the venv and the downloads."""
        for folder in self.workspace:
            with contextlib.suppress(OSError):  # as when a scanner holds a file; the answer matters more
                remove_tree(folder)

    def _fresh_caches(self) -> EnvChange:
        """Empty the scratch folder, and return the variables that place the caches."""
        remove_tree(self.workspace.work_dir)
        caches = {name: self.workspace.work_dir / ".caches" / name.lower() for name in _KERNEL_CACHES}
        for cache in caches.values():
            cache.mkdir(parents=True)
        caches.update(UV_CACHE_DIR=self._downloads / "uv", PIP_CACHE_DIR=self._downloads / "pip")
        return EnvChange({name: str(path) for name, path in caches.items()}, unset=["UV_NO_CACHE", "PIP_NO_CACHE_DIR"])


def _edited(bisection: Pin | VersionQuery, plan: Plan) -> Plan:
    """Return the plan with the search's own function in the place of each `pip` step's."""
    kind = replace(pip.KIND, run=bisection.run_pip)
    plan = replace(plan, steps=tuple(step._replace(shape=kind) if step.kind == "pip" else step for step in plan.steps))
    return plan if isinstance(bisection, Pin) else _for_query(plan, bisection)


def _for_query(plan: Plan, query: VersionQuery) -> Plan:
    """Keep the `pip` steps, what leads up to them, and teardown. Without installs, drop what may need the packages."""
    needs = {step.id: step.needs for step in plan.steps}
    installs = [step.id for step in plan.steps if step.kind == "pip" and step.phase != "teardown"]
    if not installs:
        raise UsageError(f"{plan.name} has no `pip` step to run, so there is no version of {query.name} to choose")
    leading = {*installs, *ancestors(installs, needs)}
    order = {step.id: place for place, step in enumerate(plan.steps)}
    kept = set()
    for place, step in enumerate(plan.steps):
        leads_up = step.id in leading or (step.phase == "setup" and place < order[installs[-1]])
        can_run = query.installs or place < order[installs[0]] or step.kind in _NEED_NO_PACKAGES
        if (leads_up and can_run) or step.phase == "teardown":
            kept.add(step.id)
    steps = [
        step._replace(needs=tuple(sorted(kept.intersection(ancestors([step.id], needs)), key=order.__getitem__)))
        for step in plan.steps
        if step.id in kept
    ]
    return replace(plan, steps=tuple(steps))
