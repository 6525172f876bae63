"""What a step gets from its ancestors, and from them only: its environment, its interpreter and its facts."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

from planrun.engine.kinds import StepKind
from planrun.engine.runtime import Placement, RunEnvironment
from planrun.errors import StepError
from planrun.host.environment import EnvChange, Environment
from planrun.host.files import file_name_for
from planrun.host.interpreter import host_python
from planrun.plan.model import Step
from planrun.plan.resolver import options_of
from planrun.plan.scope import Scope
from planrun.results import Gpu


class Contribution(NamedTuple):
    """What one passed step adds."""

    order: int  # its place in the plan
    changes: Sequence[EnvChange]
    python: str | None
    placement: Placement | None = None

    def variables(self) -> list[str]:
        return [
            name for change in self.changes for name in (*change.unset, *change.set, *change.prepend, *change.append)
        ]

    def assignments(self) -> dict[str, str | None]:
        """Return the variables that it sets, with None for those that it removes."""
        pairs = (pair for change in self.changes for pair in (dict.fromkeys(change.unset) | dict(change.set)).items())
        return dict(pairs)


class Ambiguity(NamedTuple):
    """Why a step has no one environment."""

    message: str
    remedy: str


class Inherited(NamedTuple):
    """All that a step's ancestors pass on."""

    env: Environment
    python: str | None = None
    contributors: int = 0  # a bit for each ancestor with a contribution, by its place in the plan
    assigned_by: Mapping[str, int] = {}  # for a variable, the place of the last of them to set or unset it
    blocked_by: str = ""  # the ancestor that did not pass
    xfailed: str = ""  # the ancestor that failed as declared
    installed_at: float = 0.0
    services: frozenset[str] = frozenset()  # ancestors that run in the background
    placement: Placement | None = None  # if an ancestor has asked the installed runtime where the GPUs are
    # The rest is PairedInheritance's.
    step: Step | None = None  # that got this, and passes it on
    cells: Mapping[str, str] = {}  # its row, with the keys on which all that it needs agree
    hidden: int = 0  # contributors of other rows, which it passes on and does not see
    used: int = 0  # contributors that a check with a row has run with
    ambiguity: Ambiguity | None = None

    def require_one_environment(self) -> None:
        if self.ambiguity:
            raise StepError(self.ambiguity.message, remedy=self.ambiguity.remedy)


class Inheritance:
    """Adds up contributions in plan order. It builds on what a parent has, so that a long chain takes linear time."""

    def __init__(self, env: Environment) -> None:
        self._nothing = Inherited(env)
        self._contributions: dict[int, Contribution] = {}

    def joined(self, parents: Sequence[Inherited], contributors: int | None = None) -> Inherited:
        """Add up what the parents pass on: by default, all their contributions."""
        if contributors is None:
            contributors = reduce(or_, (parent.contributors for parent in parents), 0)
        if not parents or (len(parents) == 1 and parents[0].contributors == contributors):
            return parents[0] if parents else self._nothing
        return self._sum(contributors, parents)._replace(
            blocked_by=next((parent.blocked_by for parent in parents if parent.blocked_by), ""),
            xfailed=next((parent.xfailed for parent in parents if parent.xfailed), ""),
            installed_at=max(parent.installed_at for parent in parents),
            services=frozenset().union(*(parent.services for parent in parents)),
        )

    def extended(self, inherited: Inherited, own: Contribution) -> Inherited:
        self._contributions[own.order] = own
        contributors = inherited.contributors | 1 << own.order
        is_overridden = all(inherited.assigned_by.get(name, -1) > own.order for name in own.variables())
        if is_overridden and not (own.python or own.placement):
            return inherited._replace(contributors=contributors)
        total = self._sum(contributors, [inherited])
        return inherited._replace(
            env=total.env,
            python=total.python,
            placement=total.placement,
            contributors=contributors,
            assigned_by=total.assigned_by,
        )

    def _sum(self, contributors: int, known: Sequence[Inherited]) -> Inherited:
        """Apply these contributions, starting from the known sum that holds the longest run of the first ones."""
        starts = (
            start
            for start in known
            if contributors & ((1 << start.contributors.bit_length()) - 1) == start.contributors
        )
        start = max(starts, key=lambda start: start.contributors, default=self._nothing)
        env, python, assigned_by = start.env, start.python, dict(start.assigned_by)
        placement = start.placement
        for contribution in self._each(contributors ^ start.contributors):
            python = contribution.python or python
            placement = contribution.placement or placement
            for change in contribution.changes:
                env = env.apply(change)
                assigned_by.update(dict.fromkeys((*change.unset, *change.set), contribution.order))
        return Inherited(env, python, contributors, assigned_by, placement=placement)

    def _each(self, contributors: int) -> Iterator[Contribution]:
        while contributors:
            contribution = self._contributions[(contributors & -contributors).bit_length() - 1]
            contributors ^= 1 << contribution.order
            yield contribution


class StepViewBuilder:
    """Works out what each step sees."""

    def __init__(self, run: RunEnvironment) -> None:
        self._run = run
        self.steps_dir = run.work_dir / ".steps"

    def fact(self, reference: str, scope: Scope, inherited: Inherited, card: int | None = None) -> str:
        """Resolve any run-time reference but a step's output. `card` is that of one case of `gpus: each`."""
        machine = self._run.machine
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

    def fields(
        self,
        step: Step,
        kind: StepKind,
        settings: Mapping[str, Any],
        inherited: Inherited,
        held: Sequence[Gpu],
        attempt: int,
    ) -> dict[str, Any]:
        """Give the fields of a StepView, for one attempt at a step."""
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
            "os": run.machine.os,
            "backend": run.machine.backend,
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
        """Give a step's environment, and the placement by which it was masked, if it was."""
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
