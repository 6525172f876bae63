"""Finding a plan's secrets before any step runs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping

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
    _hide_literals(redactor, [plan.env, *(step.body.entries.get("env") for step in plan.steps)])
    _hide_literals(redactor, {node for step in plan.steps for key, node, _ in step.defaults if key == "env"})
    for step in (step for step in plan.steps if step.row):  # in plan order, so that each run numbers them alike
        hide_values(redactor, step.row)
        redactor.identifier(step.id)
    return redactor


def redacted_error(error: PlanrunError, documents: Documents, overrides: Mapping[str, str]) -> PlanrunError:
    """Return why a plan did not load, without the secrets that can be made out from the files that were read."""
    redactor = Redactor()
    if documents.uses:
        plan, scope = documents.uses[0]
        with contextlib.suppress(PlanrunError):
            redactor = Redactor(names=documents.fixed_value(plan, "secrets", PLAN_KEYS["secrets"], scope) or ())
    hide_vars(redactor, [scope for _, scope in documents.uses], documents.resolver)
    for file in {file for file, _ in documents.uses}:
        steps = [step for phase in file.entries.values() for step in phase.as_list]
        _hide_literals(redactor, [file.entries.get("vars"), *(node.entries.get("env") for node in (file, *steps))])
    redactor.add_variables(os.environ)
    redactor.add_variables(overrides)
    if isinstance(error, PlanError):
        return PlanError(problem._replace(message=redactor.text(problem.message)) for problem in error.problems)
    return UsageError(redactor.text(str(error)))


def _hide_literals(redactor: Redactor, mappings: Iterable[Node | None]) -> None:
    """Add the secrets that are typed out in an `env` or `vars`. Those from a reference are added once resolved."""
    for entries in (mapping.entries for mapping in mappings if mapping):
        hide_values(redactor, {name: node.written for name, node in entries.items() if not node.has_references})
