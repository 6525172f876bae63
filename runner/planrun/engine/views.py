"""What a step sees: its facts, its folders, its cards and its own environment."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from planrun.engine.inheritance import Inherited
from planrun.engine.kinds import StepKind
from planrun.engine.machine import Placement
from planrun.engine.runtime import RunEnvironment
from planrun.errors import StepError
from planrun.host.environment import Environment
from planrun.host.files import file_name_for
from planrun.host.interpreter import host_python
from planrun.plan.model import Plan, Step
from planrun.plan.references import NotYetKnown
from planrun.plan.resolver import Facts, Resolver, is_left_out, options_of
from planrun.plan.schema import PLAN_KEYS
from planrun.plan.scope import Scope
from planrun.results import Gpu


class StepViewBuilder:
    """Works out what each step sees."""

    def __init__(self, run: RunEnvironment) -> None:
        self._run = run
        self.steps_dir = run.work_dir / ".steps"

    def plan_env(self, plan: Plan, facts: Facts) -> dict[str, str]:
        """Resolve the plan's own `env`, and hide the secrets in it. Raises PlanError."""
        if not plan.env:
            return {}
        variables: dict[str, str] = Resolver(facts).convert(plan.env, PLAN_KEYS["env"], plan.scope).known()
        self._run.redactor.add_variables(variables)
        return variables

    def fact(self, reference: str, scope: Scope, inherited: Inherited, card: int | None = None) -> str:
        """Resolve any run-time reference but a step's output. `card` is that of one case of `gpus: each`."""
        machine = self._run.machine
        if reference.startswith("run."):
            raise NotYetKnown  # the scheduler gives these, to teardown alone
        if reference.startswith(("env.", "python")):
            inherited.require_one_environment()
        if reference.startswith("env."):
            return inherited.env.get(reference.removeprefix("env."), "")
        if reference == "python":
            return inherited.python or self._run.python or host_python(inherited.env)
        return {
            "os": machine.os,
            "backend": machine.backend,
            "gpu.arch": machine.gpus[card].arch if card else machine.arch,
            "gpu.family": machine.family,
            "gpu.build": machine.build,
            "gpu.extras": machine.extras,
            "gpu.count": str(len(machine.gpus)),
            "work_dir": str(self._run.work_dir),
        }[reference]

    def machine_fact(self, reference: str, scope: Scope, card: int | None = None) -> str:
        """Resolve a reference that no step can change. Raise NotYetKnown for any other."""
        if reference.startswith(("env.", "steps.", "python")):
            raise NotYetKnown
        return self.fact(reference, scope, Inherited(self._run.env), card)

    def may_apply(self, step: Step) -> bool:
        """Return False if the machine's facts are enough for `when` or `unless` to leave the step out."""
        return not is_left_out(step, Resolver(partial(self.machine_fact, card=step.card)))

    def fields(
        self,
        step: Step,
        kind: StepKind,
        settings: Mapping[str, Any],
        inherited: Inherited,
        held: Sequence[Gpu],
        attempt: int,
    ) -> dict[str, Any]:
        """Return the fields of a StepView, for one attempt at a step."""
        inherited.require_one_environment()
        run, folder = self._run, step.scope.folder
        gpus = tuple(held or run.machine.gpus[:1])
        name = file_name_for(run.redactor.identifier(step.id))
        cwd = settings.get("cwd")
        env, placement = self._own_environment(inherited, settings.get("env"), gpus, bool(held))
        return {
            "id": step.id,
            "value": settings[kind.name],
            "options": options_of(settings, kind),
            "machine": run.machine,
            "gpus": gpus,
            "gpu_arch": run.machine.arch if not held or held[0] == run.machine.gpus[0] else held[0].arch,
            "env": env,
            "placement": placement,
            "cwd": Path(os.path.abspath(folder / os.path.expanduser(cwd))) if cwd else folder,
            "plan_dir": folder,
            "work_dir": run.work_dir,
            "own_dir": self.steps_dir / (name if attempt == 1 else f"{name}+{attempt}"),
            "lasting_dir": run.lasting_dir / name,
            "python": inherited.python or run.python,
            "use_python": run.python is not None,
            "reuse": run.reuse,
        }

    def _own_environment(
        self, inherited: Inherited, own: Mapping[str, str] | None, gpus: tuple[Gpu, ...], holds: bool
    ) -> tuple[Environment, Placement | None]:
        """Return a step's environment, and the placement by which it was masked, if it was."""
        env, machine = inherited.env.updated(own or {}), self._run.machine
        self._run.redactor.add_variables(env)
        if not gpus:
            return env, None
        if changed := [name for name in machine.mask_variables if env.get(name) != self._run.env.get(name)]:
            if holds:
                message = f"the plan sets {changed[0]}, so `gpus` cannot choose the cards"
                raise StepError(message, remedy=f"Drop one of the two, or set {changed[0]} before planrun starts.")
            return env, None
        placement = inherited.placement or machine.placement
        return env.apply(placement.mask(gpus)), placement
