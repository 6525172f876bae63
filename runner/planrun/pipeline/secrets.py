"""Finding a plan's secrets before any step runs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from planrun.engine.secrets import hide_values, hide_vars
from planrun.errors import PlanError, PlanrunError, UsageError
from planrun.host import OS_NAME
from planrun.host.redaction import Redactor
from planrun.plan.documents import Documents
from planrun.plan.model import Plan
from planrun.plan.nodes import Node
from planrun.plan.references import NotYetKnown
from planrun.plan.resolver import Resolver
from planrun.plan.schema import PLAN_KEYS
from planrun.plan.scope import Scope


def early_resolver(plan: Plan, env: Mapping[str, str]) -> Resolver:
    """Make a resolver for what can be known before the backend is."""

    def facts(reference: str, scope: Scope) -> str:
        if reference == "os":
            return plan.os or OS_NAME
        if reference.startswith("env."):
            return env.get(reference.removeprefix("env."), "")
        raise NotYetKnown

    return Resolver(facts)


def redactor_for(plan: Plan, env: Mapping[str, str]) -> Redactor:
    """Make a redactor of the secrets that are known before any step runs."""
    redactor = Redactor(names=plan.secrets)
    redactor.add_variables(env)
    hide_vars(redactor, [plan.scope, *(inclusion.scope for inclusion in plan.inclusions)], early_resolver(plan, env))
    _hide_envs(redactor, [plan.env, *(step.body.entries.get("env") for step in plan.steps)])
    _hide_envs(redactor, {node for step in plan.steps for key, node, _ in step.defaults if key == "env"})
    for step in (step for step in plan.steps if step.row):  # in plan order, so that each run numbers them alike
        hide_values(redactor, step.row)
        redactor.identifier(step.id)
    return redactor


def redacted_error(error: PlanrunError, path: Path | None, overrides: Mapping[str, str]) -> PlanrunError:
    """Return why a plan did not load, without the secrets that can be made out from its top level."""
    redactor = Redactor()
    with contextlib.suppress(PlanrunError):
        if path and path.is_file():
            documents, scope = Documents({}), Scope(path.parent)
            document = documents.read(path)
            documents.declare_vars(document, scope, {})
            redactor = Redactor(names=documents.fixed_value(document, "secrets", PLAN_KEYS["secrets"], scope) or ())
            hide_vars(redactor, [scope], documents.resolver)
            steps = [step for phase in document.entries.values() for step in phase.as_list]
            _hide_envs(redactor, [node.entries.get("env") for node in (document, *steps)])
    redactor.add_variables(os.environ)
    redactor.add_variables(overrides)
    if isinstance(error, PlanError):
        return PlanError(problem._replace(message=redactor.text(problem.message)) for problem in error.problems)
    return UsageError(redactor.text(str(error)))


def _hide_envs(redactor: Redactor, envs: Iterable[Node | None]) -> None:
    """Add the secrets that are typed out in an `env`. Those from a reference are added when a step starts."""
    for env in filter(None, envs):
        hide_values(redactor, {name: node.written for name, node in env.entries.items() if not node.has_references})
