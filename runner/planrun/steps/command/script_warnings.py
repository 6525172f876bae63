"""The name under which pipeline/plans.py still calls `check_scripts`."""

from __future__ import annotations

from planrun.plan.model import Plan
from planrun.plan.resolver import Resolver
from planrun.steps.command.script_checks import check_scripts


def script_warnings(plan: Plan, resolver: Resolver, *, shellcheck: bool) -> tuple[()]:
    check_scripts(plan, resolver)
    return ()
