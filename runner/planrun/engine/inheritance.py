"""What a step gets from its ancestors, and from them only: its environment and its interpreter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from planrun.engine.machine import Placement
from planrun.errors import StepError
from planrun.host.environment import EnvChange, Environment
from planrun.plan.model import Step


class Contribution(NamedTuple):
    """What one passed step adds."""

    order: int  # its place in the plan
    changes: Sequence[EnvChange]
    python: str | None
    placement: Placement | None = None

    def variables(self) -> list[str]:
        parts = (part for change in self.changes for part in (change.unset, change.set, change.prepend, change.append))
        return [name for part in parts for name in part]

    def assignments(self) -> dict[str, str | None]:
        """Return the variables that it sets, with None for those that it removes."""
        pairs = (pair for change in self.changes for pair in (dict.fromkeys(change.unset) | dict(change.set)).items())
        return dict(pairs)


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
    ambiguity: StepError | None = None  # why it has no one environment

    def require_one_environment(self) -> None:
        if self.ambiguity:
            raise self.ambiguity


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
        inherited = inherited._replace(env=total.env, python=total.python, placement=total.placement)
        return inherited._replace(contributors=contributors, assigned_by=total.assigned_by)

    def _sum(self, contributors: int, known: Sequence[Inherited]) -> Inherited:
        """Apply these contributions in order. Start from the longest prefix that one of `known` has applied."""
        starts = (each for each in known if contributors % (1 << each.contributors.bit_length()) == each.contributors)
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
