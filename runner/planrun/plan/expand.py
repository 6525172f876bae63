"""Expanding includes and matrices into a flat list of steps."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from planrun.errors import PlanError
from planrun.plan import limits
from planrun.plan.compiled import compile_schema
from planrun.plan.conditions import condition_problems
from planrun.plan.documents import Documents
from planrun.plan.model import ON_EACH_GPU, Clause, Inclusion, KindShape, Step, composed, step_id
from planrun.plan.nodes import Node
from planrun.plan.schema import DEFAULTS, GUARDS, INCLUDE, INCLUDE_KEYS, RESERVED_KEYS, SETTING_KEYS, STEP_KEYS
from planrun.plan.scope import Mention, Row, Scope
from planrun.plan.validate import key_problems
from planrun.resources import plan_path
from planrun.text import suggest


class Draft(NamedTuple):
    """A step whose `needs` are still as written."""

    step: Step
    needs: tuple[Mention, ...]


class _Surroundings(NamedTuple):
    """What the includes around a list of steps give to each of them."""

    phase: str
    scope: Scope
    files: tuple[Path, ...]
    number: str = ""  # the position of includes without an id, for default ids
    guards: tuple[Clause, ...] = ()
    needs: tuple[Mention, ...] = ()
    tags: frozenset[str] = frozenset()
    defaults: tuple[Clause, ...] = ()
    gpus: int | str | None = None


def defaults_in(mapping: Node, scope: Scope) -> tuple[Clause, ...]:
    """Return the `timeout` and the `env` of an include or of a file's top level."""
    return tuple(Clause(key, mapping.entries[key], scope) for key in DEFAULTS if key in mapping.entries)


class Expander:
    """Collects the steps of a plan in `drafts`."""

    def __init__(self, documents: Documents, kinds: Mapping[str, KindShape]) -> None:
        self.documents = documents
        self._kinds = kinds
        self._problems, self._report = documents.problems, documents.report
        self._entries = self._nodes = 0
        self.drafts: list[Draft] = []
        self.inclusions: list[Inclusion] = []
        self.unusable: set[str] = set()  # ids of entries that gave no step, so that needing them is no second error

    def expand(self, entries: Node, phase: str, scope: Scope, file: Path, defaults: tuple[Clause, ...]) -> None:
        self._list(entries, _Surroundings(phase, scope, (Path(os.path.realpath(file)),), defaults=defaults))

    def _list(self, entries: Node, around: _Surroundings) -> None:
        if not isinstance(entries.content, list):
            if not entries.is_null:
                self._report(entries.position, f"expected a list of steps, each after '- ', not {entries.shape}")
            return
        for number, entry in enumerate(entries.content, 1):
            before = len(self.drafts)
            if not entry.entries:
                self._report(entry.position, f"a step is a mapping such as 'run: ...', not {entry.shape}")
            elif "include" in entry.entries:
                self._include(entry, f"{around.number}{number}", around)
            elif kind := self._kind_of(entry):
                self._step(entry, kind, f"{around.number}{number}", around)
            if len(self.drafts) == before and "id" in entry.entries:
                self.unusable.add(str(entry.entries["id"].content))

    def _kind_of(self, entry: Node) -> KindShape | None:
        """Find a step's kind, and report the keys that do not go with it."""
        kinds = self._kinds
        own_keys = [name for name in entry.entries if name not in RESERVED_KEYS]
        # One kind's option may have another kind's name, so look first for a kind that has all of the keys.
        whole = (name for name in own_keys if name in kinds and set(own_keys) <= {name, *kinds[name].options})
        kind = next((kinds[name] for name in itertools.chain(whole, own_keys) if name in kinds), None)
        if kind is None:
            options = {name for known in kinds.values() for name in known.options}
            unknown = [name for name in own_keys if name not in options]
            self._unknown_keys(entry, unknown, [*kinds, *STEP_KEYS, *options, "include"])
            if not unknown:
                self._report(entry.position, f"the step has no kind; add one of: {', '.join(kinds)}")
            return None
        for name in entry.entries:
            if name == kind.name or name in STEP_KEYS or name in kind.options:
                continue
            if name in kinds:
                self._report(entry.keys[name], f"a step has one kind, but this has '{kind.name}' and '{name}'")
            elif name in compile_schema(kind.schema).properties:
                self._report(entry.keys[name], f"'{name}' belongs under '{kind.name}'; indent it")
            else:
                self._unknown_keys(entry, [name], [*STEP_KEYS, *kind.options])
        return kind

    def _step(self, entry: Node, kind: KindShape, number: str, around: _Surroundings) -> None:
        prefix = around.scope.prefix
        default_id = f"{kind.name}-{number}"
        if around.phase != "checks" and not prefix:
            default_id = f"{around.phase}-{default_id}"
        base = prefix + composed(self._fixed(entry, "id", around.scope) or default_id)
        body = entry.only(name for name in entry.entries if name in (kind.name, *SETTING_KEYS, *kind.options))
        for here in self._rows(entry, around):
            scope, gpus = here.scope, self._fixed(entry, "gpus", here.scope) or here.gpus
            if gpus in ON_EACH_GPU and "gpu" in scope.row:
                message = f"`gpus: {gpus}` adds the key 'gpu' to the matrix, which has it already"
                self._report(entry.keys.get("gpus", entry.position), message)
            step = Step(
                base=base,
                row=scope.row,
                id=step_id(base, scope.row),
                phase=here.phase,
                shape=kind,
                position=entry.position,
                scope=scope,
                body=body,
                guards=here.guards,
                tags=here.tags,
                defaults=here.defaults,
                gpus=gpus,
            )
            self.drafts.append(Draft(step, here.needs))

    def _include(self, entry: Node, number: str, around: _Surroundings) -> None:
        self._problems += key_problems(entry, INCLUDE)
        name = self._fixed(entry, "id", around.scope)
        prefix = around.scope.prefix + (f"{composed(name)}/" if name else "")
        for here in self._rows(entry, around):
            path = self._part_path(entry, here)
            part = self.documents.part(path) if path else None
            if path is None or part is None:
                self.unusable.add("*")
                continue
            gpus = self.documents.fixed_value(entry, "gpus", INCLUDE_KEYS["gpus"], here.scope) or here.gpus
            scope = here.scope.for_part(path.parent, prefix, on_each_gpu=gpus in ON_EACH_GPU)
            inherits = bool(self._fixed(entry, "vars", here.scope))
            self.documents.pass_vars(entry, part, scope, here.scope, inherits=inherits)
            self.inclusions.append(Inclusion(scope, here.guards, inherits))
            if len(self.inclusions) > limits.INCLUDES:
                message = f"this takes the plan over the limit of {limits.INCLUDES:,} includes"
                raise PlanError.at(entry.position, message)
            files = (*here.files, Path(os.path.realpath(path)))
            defaults = (*here.defaults, *defaults_in(entry, here.scope), *defaults_in(part, scope))
            inside = here._replace(scope=scope, files=files, gpus=gpus, defaults=defaults)
            self._list(part.entries["steps"], inside._replace(number="" if name else f"{number}."))

    def _part_path(self, entry: Node, here: _Surroundings) -> Path | None:
        written = self._fixed(entry, "include", here.scope)
        if not written:
            return None
        path = Path(os.path.abspath(plan_path(written.replace("\\", "/"), here.scope.folder)))
        position = entry.entries["include"].position
        if not os.path.isfile(path):
            neighbours = sorted(file.name for file in path.parent.glob("*.y*ml")) if os.path.isdir(path.parent) else []
            self._report(position, f"there is no file '{written}'{suggest(path.name, neighbours)}")
        elif Path(os.path.realpath(path)) in here.files:
            self._report(position, f"the includes go in a circle: {' -> '.join(f.name for f in (*here.files, path))}")
        elif len(here.files) > limits.INCLUDE_DEPTH:
            raise PlanError.at(position, f"includes nest deeper than the limit of {limits.INCLUDE_DEPTH}")
        else:
            return path
        return None

    def _rows(self, entry: Node, around: _Surroundings) -> Iterator[_Surroundings]:
        """Yield the surroundings for each row of an entry's matrix, with its own conditions, needs and tags added."""
        axes = self._fixed(entry, "matrix", around.scope) or {}
        for name in axes.keys() & around.scope.row.keys():
            self._report(entry.keys["matrix"], f"an include around this step has '{name}' in its matrix already")
        for name in axes.keys() & {"include", "exclude"}:
            if any(isinstance(value, dict) for value in axes[name]):
                message = f"a matrix has no `{name}`; list whole rows as mappings under one key, or use `unless`"
                self._report(entry.entries["matrix"].keys.get(name, entry.keys["matrix"]), message)
        self._count(entry, math.prod(map(len, axes.values())))
        conditions = [(key, entry.entries[key]) for key in GUARDS if key in entry.entries]
        for _, condition in conditions:
            self._problems += condition_problems(condition, around.scope)
        flags = frozenset(f"matrix.{name}" for name in axes if axes[name] in (["true", "false"], ["false", "true"]))
        for values in itertools.product(*axes.values()):
            row: Row = dict(zip(axes, values, strict=True))
            scope = around.scope.with_row(row, flags)
            names = self._fixed(entry, "needs", scope) or ()
            needs = [Mention(name, entry.entries["needs"].position, scope) for name in names]
            tags = self._fixed(entry, "tags", scope)
            yield around._replace(
                scope=scope,
                guards=(*around.guards, *(Clause(key, condition, scope) for key, condition in conditions)),
                needs=(*around.needs, *needs),
                tags=around.tags.union(tags) if tags else around.tags,
            )

    def _count(self, entry: Node, rows: int) -> None:
        matrix = entry.entries.get("matrix")
        self._entries += rows
        self._nodes += rows * (entry.size - (matrix.size if matrix else 0))
        if self._entries > limits.STEPS:
            raise PlanError.at(entry.position, f"this takes the plan over the limit of {limits.STEPS:,} steps")
        if self._nodes > limits.NODES:
            raise PlanError.at(entry.position, f"this takes the plan over the limit of {limits.NODES:,} values")

    def _fixed(self, entry: Node, key: str, scope: Scope) -> Any:
        return self.documents.fixed_value(entry, key, STEP_KEYS.get(key) or INCLUDE_KEYS[key], scope)

    def _unknown_keys(self, entry: Node, names: list[str], known: list[str]) -> None:
        for name in names:
            self._report(entry.keys[name], f"unknown key '{name}'{suggest(name, known)}")
