"""Refusing, before anything runs, the steps that would be checked in another row's environment.

The engine finds the rest as each step starts: what `activate` sets, and what depends on the machine.
"""

from __future__ import annotations

import graphlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from planrun.engine.inheritance import Contribution, Inherited
from planrun.engine.kinds import kind_of
from planrun.engine.pairing import PairedInheritance, agree
from planrun.engine.scheduler import ReadyQueue
from planrun.errors import PlanrunError, Position, Problem, UsageError
from planrun.host.environment import EnvChange, Environment
from planrun.plan.model import Step, cells_of
from planrun.plan.nodes import Node
from planrun.plan.resolver import Resolver, is_left_out, reason_to_skip, resolve_settings

_KINDS = ("venv", "pip", "set_env")
_UNNAMED = "its packages"


def rival_problems(steps: Sequence[Step]) -> list[Problem]:
    """Return a problem for each step that would inherit two environments, or one that is not its row's."""
    givers = [step for step in steps if step.kind in _KINDS]
    if sum(step.kind == "venv" for step in givers) < 2 and not any(step.row for step in givers):
        return []
    resolver = Resolver()
    foreseen = {step.id for step in givers if _is_foreseen(step, resolver)}
    # Where the machine decides which venvs are made, only the engine can tell whether a step has two.
    is_sure = all(_is_certain(step, resolver) for step in givers if step.kind == "venv" and step.id in foreseen)
    inherited = _inherited(steps, foreseen)
    installs: dict[str | None, list[int]] = defaultdict(list)  # by their venv
    for order, step in enumerate(steps):
        if step.kind == "pip" and step.row and step.id in foreseen:
            installs[inherited[step.id].python].append(order)
    problems: dict[Position, str] = {}
    for order, step in enumerate(steps):
        own = inherited[step.id]
        if step.position not in problems and not is_left_out(step, resolver):
            if own.ambiguity and is_sure:
                problems[step.position] = f"{step.id}: {own.ambiguity.message}. {own.ambiguity.remedy}"
            elif message := next(_overwritten(steps, order, own, installs[own.python]), None):
                problems[step.position] = message
    return [Problem(position, message) for position, message in problems.items()]


def refuse_one_python_for_many(steps: Sequence[Step]) -> None:
    """Raise UsageError if --use-python would stand in for several rows' venvs that differ."""
    checked = [cells_of(step.row) for step in steps if step.row and not kind_of(step).prepares]
    resolver = Resolver()
    paired = [
        step
        for step in steps
        if step.kind in ("venv", "pip") and step.row and not is_left_out(step, resolver)
        if any(row.keys() & step.row.keys() and agree(row, cells_of(step.row)) for row in checked)
    ]
    first: dict[str, Step] = {}
    for step in paired if any(step.kind == "venv" for step in paired) else ():
        other = first.setdefault(step.base, step)
        if other is not step and (not _settings(step) or _settings(step) != _settings(other)):
            raise UsageError(
                f"--use-python names one interpreter, but checks are to run after both {other.id} and {step.id}; "
                "choose one row's checks with -k, or drop --use-python"
            )


def _settings(step: Step) -> Mapping[str, Any] | None:
    """Return a step's settings if they are known, even if a `timeout` or an `env` around it is not."""
    return step.settings or resolve_settings(step._replace(defaults=()), step.shape, Resolver(), None)


def _is_certain(step: Step, resolver: Resolver) -> bool:
    try:
        return reason_to_skip(step, resolver) is None
    except PlanrunError:
        return False


def _is_foreseen(step: Step, resolver: Resolver) -> bool:
    """Return whether to count on a step. An install counts unless the machine may choose among its rows."""
    if step.kind == "set_env" or (step.kind == "pip" and any(_reads_row(guard.node) for guard in step.guards)):
        return _is_certain(step, resolver)
    return not is_left_out(step, resolver)


def _reads_row(node: Node) -> bool:
    return "matrix." in str(node.written)


def _inherited(steps: Sequence[Step], foreseen: set[str]) -> dict[str, Inherited]:
    """Work out what each step would inherit if the `foreseen` ones passed."""
    queue, inheritance = ReadyQueue(steps, builds_first=False), PairedInheritance(Environment({}), steps)
    inherited: dict[str, Inherited] = {}
    passed_on: dict[str, Inherited] = {}
    for name in graphlib.TopologicalSorter(queue.parents).static_order():
        step = queue.step(name)
        parents = [passed_on[each] for each in queue.parents[name]]
        passed_on[name] = inherited[name] = inheritance.for_step(step, parents)
        if name in foreseen and (step.row or step.kind == "venv"):
            own = Contribution(queue.order[name], [_change(step)], name if step.kind == "venv" else None)
            passed_on[name] = inheritance.extended(inherited[name], own)
    return inherited


def _change(step: Step) -> EnvChange:
    """Return what a step assigns. A package counts as a variable, whose value is what is asked for."""
    if step.kind == "pip":
        return EnvChange(set=_packages(step))
    value = (_settings(step) or {}).get("set_env", {})
    return EnvChange(set=value.get("set", {}), unset=value.get("unset", ()))


def _packages(step: Step) -> dict[str, str]:
    from packaging.utils import canonicalize_name  # these are slow to import, and few plans come here

    from planrun.packages.requirements import as_requirement

    if (value := (_settings(step) or {}).get("pip")) is None:
        return {_UNNAMED: step.id} if _reads_row(step.body) or step.scope.outer_row else {}
    source = repr([value.get(key) for key in ("index_url", "default_index_url", "find_links", "constraints", "pre")])
    packages: dict[str, str] = {}
    unnamed = list(value.get("requirements", ()))
    for written in filter(None, value.get("packages", ())):
        if (requirement := as_requirement(written)) and not written.endswith((".whl", ".tar.gz", ".zip")):
            packages[canonicalize_name(requirement.name)] = f"{requirement.specifier} {requirement.url} {source}"
        else:
            unnamed.append(written)
    return {**packages, _UNNAMED: f"{unnamed} {source}"} if unnamed else packages


def _overwritten(steps: Sequence[Step], order: int, inherited: Inherited, installs: Sequence[int]) -> Iterator[str]:
    """Yield why a step may find another row's package in its venv, in place of its own row's."""
    step = steps[order]
    for own in installs if not kind_of(step).prepares and step.phase != "teardown" else ():
        if not inherited.contributors >> own & 1 or not steps[own].row.keys() & inherited.cells.keys():
            continue
        wanted = _packages(steps[own])
        for other in installs:
            # Set-up runs in order, and checks in any.
            is_between = own < other < order if steps[other].phase == "setup" else step.phase == steps[other].phase
            if is_between and not agree(inherited.cells, cells_of(steps[other].row)):
                for name, value in _packages(steps[other]).items():
                    if wanted.get(name, value) != value:
                        yield (
                            f"{step.id} would not find what {steps[own].id} installs, since {steps[other].id} puts "
                            f"{name} into the same venv. Give the `venv` step this `matrix` too."
                        )
