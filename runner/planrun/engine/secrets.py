"""Finding the secrets among a plan's vars and a step's settings."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping

from planrun.errors import PlanrunError
from planrun.host.redaction import Redactor
from planrun.plan.resolver import Resolver
from planrun.plan.scope import Scope


def hide_vars(redactor: Redactor, scopes: Iterable[Scope], resolver: Resolver) -> None:
    """Add the secret vars to the redactor. One that cannot be resolved cannot be shown either."""
    for scope in scopes:
        hide_values(redactor, scope.row)
        for name, binding in scope.vars.items():
            if redactor.may_hide(name) or "://" in str(binding.node.content):
                with contextlib.suppress(PlanrunError):
                    hide_values(redactor, resolver.lookup_in(scope)(f"vars.{name}"), name)


def hide_values(redactor: Redactor, value: object, *names: str) -> None:
    """Add the secrets in a value, which goes by `names` and by the keys of the mappings in it."""
    if isinstance(value, str):
        redactor.add_variables(dict.fromkeys(names, value))
    elif isinstance(value, Mapping):
        for key, item in value.items():
            hide_values(redactor, item, *names, key)
    elif isinstance(value, list):
        for item in value:
            hide_values(redactor, item, *names)
