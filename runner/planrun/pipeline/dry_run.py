"""--dry-run: each step as it would run, as far as that can be known without running any."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from planrun.engine.context import StepView
from planrun.engine.inheritance import Inherited
from planrun.engine.kinds import kind_of
from planrun.engine.runtime import RunEnvironment
from planrun.engine.secrets import hide_values, hide_vars
from planrun.engine.views import StepViewBuilder
from planrun.errors import PlanrunError, StepSkipped, kind_broke
from planrun.host.environment import inherited_environment
from planrun.pipeline.machine import survey_machine
from planrun.pipeline.options import RunOptions
from planrun.pipeline.secrets import redactor_for
from planrun.pipeline.selection import select
from planrun.pipeline.stages import load_for_run, output_folders, previous_runs
from planrun.pipeline.workspace import folders_in, workspace_path
from planrun.plan.model import Plan, Step
from planrun.plan.references import NotYetKnown, Script
from planrun.plan.resolver import Resolver, reason_to_skip, resolve_settings, unmet_requirement
from planrun.plan.scope import Scope
from planrun.report.json_file import read_report


def dry_run(plans: Sequence[str], options: RunOptions) -> Iterator[str]:
    folders = output_folders(plans, options.out)
    for written, plan in load_for_run(list(folders), options).items():
        if not isinstance(plan, Plan):
            raise plan
        yield from _preview(plan, options, folders[written][1])


def _preview(plan: Plan, options: RunOptions, out: Path) -> Iterator[str]:
    env = inherited_environment()
    machine, redactor = survey_machine(plan, options, env), redactor_for(plan, env)
    selection = select(plan, options, machine.gpus, next(iter(previous_runs(out, options)), None))
    if options.baseline:
        read_report(options.baseline)
    work_dir, lasting_dir = folders_in(workspace_path(plan.name))
    run = RunEnvironment(machine, env, options.use_python, options.reuse, work_dir, lasting_dir, redactor)
    backend = f"{machine.backend} {machine.arch}".rstrip()
    yield f"{plan.name} on {machine.os}, backend {backend} (dry run: nothing is run)"
    if selection.is_empty:
        yield redactor.text(f"no check is selected by {selection.partial}")
    # All lines first, since a later step may be the one that tells what a secret is.
    yield from map(redactor.text, list(_Preview(selection.plan, run).lines()))


class _Preview:
    def __init__(self, plan: Plan, run: RunEnvironment) -> None:
        self._plan = plan
        self._run = run
        self._card: int | None = None  # of the step that is being described
        self._views = StepViewBuilder(run)
        self._inherited = Inherited(run.env)

    def lines(self) -> Iterator[str]:
        hide_vars(self._run.redactor, [self._plan.scope], Resolver(self._known_fact))
        if env := self._views.plan_env(self._plan, self._fact_or_placeholder):
            self._inherited = Inherited(self._run.env.updated(env))
            yield f"env: {_shown(env)}"
        phase = ""
        for step in self._plan.steps:
            if step.phase != phase:
                phase = step.phase
                yield f"{phase}:"
            yield f"  {step.id}  ({step.kind}, {step.position.file}:{step.position.line})"
            try:
                for text in self._describe(step):
                    yield "    " + text.rstrip("\n").replace("\n", "\n      ")
            except StepSkipped as skip:
                yield f"    skipped: {skip.message}"
            except PlanrunError as error:
                yield f"    cannot be resolved ahead of the run: {error}"

    def _describe(self, step: Step) -> Iterator[str]:
        self._card = step.card
        kind, known = kind_of(step), Resolver(self._known_fact)
        hide_vars(self._run.redactor, step.scope.outwards(), known)
        try:
            if reason := reason_to_skip(step, known):
                raise StepSkipped(reason)
            if reason := unmet_requirement(step, known):
                yield f"would fail: a requirement is not met: {reason}"
        except NotYetKnown:
            yield "its condition is decided when it starts"
        if step.needs:
            yield f"needs: {', '.join(step.needs)}"
        if step.gpus:
            yield f"gpus: {step.gpus}"
        exact = resolve_settings(step, kind, known, self._run.machine.os)
        unchecked = replace(kind, check=None)  # the kind's own check would refuse a placeholder
        settings = exact or resolve_settings(step, unchecked, Resolver(self._fact_or_placeholder), self._run.machine.os)
        assert settings is not None
        hide_values(self._run.redactor, settings)  # no environment is built here, so they are known by their keys
        yield from (f"{name}: {_shown(value)}" for name, value in settings.items() if value not in ("", [], {}))
        if kind.preview:
            fields = self._views.fields(step, kind, settings, self._inherited, (), 1)
            view = StepView(**{**fields, "python": self._run.python or "<python>"})
            try:
                yield from (f"$ {command}" for command in kind.preview(view))
            except (Exception, SystemExit) as error:
                if not exact:
                    yield "its commands depend on the <values> above"
                elif isinstance(error, PlanrunError):
                    raise
                else:
                    yield kind_broke(kind.name, error)

    def _known_fact(self, reference: str, scope: Scope) -> str:
        machine = self._run.machine
        is_absent = not machine.emulated and not (machine.gpus if reference == "gpu.count" else machine.arch)
        is_unknown = is_absent if reference.startswith("gpu.") else reference == "python" and not self._run.python
        if is_unknown or reference.startswith("steps."):
            raise NotYetKnown
        return self._views.fact(reference, scope, self._inherited, self._card)

    def _fact_or_placeholder(self, reference: str, scope: Scope) -> str:
        try:
            return self._known_fact(reference, scope)
        except NotYetKnown:
            return f"<{reference}>"


def _shown(value: Any) -> str:
    if isinstance(value, Script):
        return value.shown()
    if isinstance(value, Mapping):
        pairs = (f"{name}: {_shown(item)}" for name, item in value.items() if item not in ("", [], {}))
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_shown, value)) + "]"
    return str(value).lower() if isinstance(value, bool) else str(value)
