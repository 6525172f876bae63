"""A loaded plan."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from planrun.errors import Position
from planrun.plan.fields import Schema
from planrun.plan.nodes import Node, Value
from planrun.plan.scalars import as_flag
from planrun.plan.scope import Binding, Row, Scope

EACH_ALONE = "each-alone"  # as `each`, but it also holds the card's other partitions, and runs once on cpu
EACH_SHARED = "each-shared"
EACH_IF_SEVERAL = "each-if-several"  # as `each-shared`, but with one card the id has no `gpu=0`
ON_EACH_GPU = ("each", EACH_ALONE, EACH_SHARED, EACH_IF_SEVERAL)  # the values of `gpus` that make a case for each card


class KindShape(Protocol):
    """What loading needs to know of a step kind."""

    @property
    def name(self) -> str: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def options(self) -> Mapping[str, Schema]: ...
    @property
    def check(self) -> Callable[[Any, Mapping[str, Any], str | None], Iterable[str]] | None: ...
    @property
    def outputs(self) -> tuple[str, ...] | None: ...


class Clause(NamedTuple):
    """A key that applies to a step, though it may be written on an include or at the top of a file."""

    key: str
    node: Node
    scope: Scope


class Inclusion(NamedTuple):
    """One use of a part."""

    scope: Scope
    guards: tuple[Clause, ...]
    inherits_vars: bool = False


class Step(NamedTuple):
    base: str  # the id without the row
    row: Row
    id: str
    phase: str
    shape: KindShape
    position: Position
    scope: Scope
    body: Node  # the kind's keys, and the others that resolve when the step starts
    guards: tuple[Clause, ...]  # each `when`, `unless` and `require`
    tags: frozenset[str]
    defaults: tuple[Clause, ...] = ()  # each `timeout` and `env` around it, the plan's first
    gpus: int | str | None = None
    needs: tuple[str, ...] = ()  # ids; the order of set-up and teardown is not repeated here
    settings: Mapping[str, Any] | None = None  # `body` as values, if that was known when the plan loaded
    card: int | None = None  # which GPU, in one case of `gpus: each`

    @property
    def kind(self) -> str:
        return self.shape.name

    def may_have(self, key: str) -> bool:
        """Return whether the kind's value has a key that is neither false nor blank, or may yet turn out to."""
        if self.settings is not None:
            value = self.settings[self.kind]
            return isinstance(value, Mapping) and value.get(key, "") != "" and value[key] is not False
        written = self.body.entries[self.kind]
        if key not in written.entries:
            return isinstance(written.content, str) and written.has_references
        text = written.entries[key].content
        return not isinstance(text, str) or (text != "" and as_flag(text) != "false")

    def on_card(self, card: int, index: int) -> Step:
        """Return one case of `gpus: each`. `card` counts among the GPUs under test, and `index` among the visible."""
        return self._replace(id=step_id(self.base, {**self.row, "gpu": str(index)}), card=card)


@dataclass(frozen=True)
class Plan:
    name: str
    path: Path
    os: str | None
    description: str
    secrets: tuple[str, ...]
    hint_files: tuple[Path, ...]
    env: Node | None
    steps: tuple[Step, ...]  # set-up, checks, teardown
    scope: Scope
    inclusions: tuple[Inclusion, ...]
    read_vars: frozenset[Binding]  # those that a reference names
    open_vars: frozenset[str]  # those that --var can change
    closed_vars: Mapping[str, str]  # why --var cannot change the others
    find_output: Callable[[str, Scope], tuple[Step, str]]  # the step and the output that `steps.ID.OUTPUT` names


def label(value: Value) -> str:
    """Return a matrix value as an id shows it."""
    if isinstance(value, dict):
        return label(value["name"]) if "name" in value else "-".join(map(label, value.values()))
    if isinstance(value, list):
        return "x".join(map(label, value))
    return composed(value) if value.isprintable() else value.encode("unicode_escape").decode()


def cells_of(row: Row) -> dict[str, str]:
    return {name: label(value) for name, value in row.items()}


def composed(name: str) -> str:
    """Normalise a name, so that `é` finds its step whether it was typed as one character or as two."""
    return unicodedata.normalize("NFC", name)


def step_id(base: str, row: Row) -> str:
    return f"{base}[{','.join(f'{name}={label(value)}' for name, value in row.items())}]" if row else base
