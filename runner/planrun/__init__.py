"""A declarative YAML test-plan runner. The names in `__all__`, and `planrun.nox`, are its public API."""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from planrun.engine.context import StepContext
    from planrun.engine.kinds import StepKind
    from planrun.errors import (
        PlanError,
        PlanrunError,
        StepError,
        StepFailed,
        StepNotApplicable,
        StepSkipped,
        UsageError,
    )
    from planrun.host.environment import EnvChange
    from planrun.pipeline.library import run
    from planrun.pipeline.plans import load
    from planrun.results import Report, Status, StepResult

__all__ = [
    "EnvChange",
    "PlanError",
    "PlanrunError",
    "Report",
    "Status",
    "StepContext",
    "StepError",
    "StepFailed",
    "StepKind",
    "StepNotApplicable",
    "StepResult",
    "StepSkipped",
    "UsageError",
    "load",
    "run",
]

_HOMES = {
    "load": "pipeline.plans",
    "run": "pipeline.library",
    "StepContext": "engine.context",
    "StepKind": "engine.kinds",
    "EnvChange": "host.environment",
    **dict.fromkeys(("Report", "Status", "StepResult"), "results"),
}


def __getattr__(name: str) -> object:
    # Lazy, since every tox on the machine imports this package to find its plugin.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)
