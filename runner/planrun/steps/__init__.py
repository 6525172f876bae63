"""The step kinds, one module each, and the registry that adds third parties' kinds to them."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping
from functools import cached_property

from planrun.engine.kinds import StepKind
from planrun.errors import UsageError
from planrun.plan.compiled import schema_fault
from planrun.plan.schema import RESERVED_KEYS

ENTRY_POINT_GROUP = "planrun.steps"

# A static table, since a checkout that nox puts on sys.path has no entry points. Each module has a KIND.
_FAMILIES = {
    "command": ("run", "python", "probe"),
    "environment": ("venv", "pip", "set_env", "activate", "vcvars", "examine", "gpu_access", "prerequisites"),
    "checks": ("torch", "kernel", "extension", "function"),
    "libraries": ("library",),
    "operators": ("operators",),
    "health": ("health", "siblings"),
    "multiarch": ("compile", "hipify", "aoti"),
    "rocm": ("rocm_sdk", "hiprtc_alias"),
    "cuda": ("cuda_build", "cuda_toolkit"),
}
BUILT_IN = {name: f"{__name__}.{family}.{name}" for family, names in _FAMILIES.items() for name in names}


class Registry(Mapping[str, StepKind]):
    """Kinds by name. A kind's module is imported when a plan first uses it."""

    def __init__(self) -> None:
        self._used: dict[str, StepKind] = {}

    def __getitem__(self, name: str) -> StepKind:
        if name not in self._used:
            # Reading the entry points finds a clash of names. It is slow, so plans of commands alone go without.
            theirs = {} if name in _FAMILIES["command"] else self._third_party
            kind = importlib.import_module(BUILT_IN[name]).KIND if name in BUILT_IN else _checked(theirs[name])
            self._used[name] = kind
        return self._used[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**BUILT_IN, **self._third_party})

    def __len__(self) -> int:
        return len({*BUILT_IN, *self._third_party})

    @cached_property
    def _third_party(self) -> dict[str, StepKind]:
        from importlib.metadata import entry_points

        kinds: dict[str, StepKind] = {}
        for entry in entry_points(group=ENTRY_POINT_GROUP):
            origin = f"the step kind {entry.name!r} ({entry.value})"
            try:
                kind = entry.load()
            except Exception as error:
                raise UsageError(f"{origin} cannot be loaded: {type(error).__name__}: {error}") from error
            if not isinstance(kind, StepKind):
                raise UsageError(f"{origin} is not a planrun.StepKind")
            if kind.name in (*BUILT_IN, *RESERVED_KEYS, *kinds):
                raise UsageError(f"{origin} takes the name {kind.name!r}, which is in use; rename it")
            kinds[kind.name] = kind
        return kinds


def _checked(kind: StepKind) -> StepKind:
    """Return a third party's kind, or raise UsageError if one of its schemas cannot be used."""
    for key, schema in {kind.name: kind.schema, **kind.options}.items():
        if fault := schema_fault(schema):
            raise UsageError(f"the step kind {kind.name!r} has an invalid schema for '{key}': {fault}")
    return kind
