"""What references mean in one file, for one row of a matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from planrun.plan.nodes import Node, Value
from planrun.plan.references import Unresolvable
from planrun.text import suggest

RUN_TIME_NAMES = (
    "os",
    "backend",
    "gpu.arch",
    "gpu.family",
    "gpu.build",
    "gpu.extras",
    "gpu.count",
    "python",
    "work_dir",
)

Row = Mapping[str, Value]


class Level(NamedTuple):
    """Where a file's steps stand among all steps: the ids' prefix, and the row of the includes around them."""

    prefix: str
    row: Row


class Binding(NamedTuple):
    """A var's definition, and where it was written: a `with` is read in the including file."""

    node: Node
    scope: Scope
    is_flag: bool = False  # its default is true or false
    is_default: bool = False
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Scope:
    folder: Path
    backends: tuple[str, ...] = ()  # what `backend` can be
    levels: tuple[Level, ...] = (Level("", {}),)  # from this file outwards
    row: Row = field(default_factory=dict)
    vars: dict[str, Binding] = field(default_factory=dict)
    per_card: object = None  # equal in all scopes within one include that has `gpus: each`
    flags: frozenset[str] = frozenset()  # as `matrix.KEY`, the keys whose rows are all true or false

    def with_row(self, row: Row, flags: frozenset[str] = frozenset()) -> Scope:
        return (
            replace(self, row={**self.row, **row}, flags=self.flags | flags if flags else self.flags) if row else self
        )

    def for_part(self, folder: Path, prefix: str, *, on_each_gpu: bool) -> Scope:
        """Return the scope of a part that is included here. It sees this row, and none of these vars."""
        per_card = self.per_card or (object() if on_each_gpu else None)
        levels = (Level(prefix, self.row), *self.levels)
        return Scope(folder, self.backends, levels, self.row, per_card=per_card, flags=self.flags)

    def binding(self, reference: str) -> Binding | None:
        """Return the var that a reference names, if it names one."""
        return self.vars.get(reference.removeprefix("vars.")) if reference.startswith("vars.") else None

    def is_flag(self, reference: str) -> bool:
        """Tell whether a reference can only be true or false."""
        return binding.is_flag if (binding := self.binding(reference)) else reference in self.flags

    def shares_card_with(self, other: Scope) -> bool:
        """Tell whether the steps of both run card by card, each case beside those of the same card."""
        return self.per_card is not None and self.per_card is other.per_card

    def check_known(self, reference: str) -> None:
        """Raise Unresolvable unless the reference can name something here."""
        group, _, name = reference.partition(".")
        if group == "vars" and name:
            if name not in self.vars:
                raise Unresolvable(f"unknown var '{name}'{suggest(name, self.vars)}")
        elif group == "matrix" and name:
            self.matrix_value(name)
        elif not (
            reference in (*RUN_TIME_NAMES, "plan_dir")
            or (group == "env" and name and not any(character in name for character in " ='\"|"))
            or (group == "steps" and all(name.rpartition(".")))
        ):
            known = [*RUN_TIME_NAMES, "plan_dir", "env.NAME", "steps.ID.OUTPUT"]
            known += [f"vars.{name}" for name in self.vars] + [f"matrix.{name}" for name in self.row]
            raise Unresolvable(f"unknown reference '{reference}'{suggest(reference, known)}")

    def matrix_value(self, path: str) -> Value:
        value: Value = dict(self.row)
        for name in path.split("."):
            if not isinstance(value, dict) or name not in value:
                known = value if isinstance(value, dict) else ()
                raise Unresolvable(f"the matrix has no '{path}'{suggest(name, known)}")
            value = value[name]
        return value
