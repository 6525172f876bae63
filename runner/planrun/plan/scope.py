"""What references mean in one file, for one row of a matrix."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from planrun.errors import Position
from planrun.plan.nodes import Node, Value
from planrun.plan.references import NotYetKnown, Unresolvable
from planrun.text import suggest

_GPU_NAMES = ("gpu.arch", "gpu.family", "gpu.build", "gpu.extras", "gpu.count")
RUN_TIME_NAMES = ("os", "backend", *_GPU_NAMES, "python", "work_dir", "run.status", "run.red_steps", "run.reason")

Row = Mapping[str, Value]


class Mention(NamedTuple):
    """A name in `needs`, or a reference, with the place where it was written."""

    name: str
    position: Position
    scope: Scope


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
    prefix: str = ""  # of the ids of this file's steps, such as `train/`
    row: Row = field(default_factory=dict)
    vars: dict[str, Binding] = field(default_factory=dict)  # this file's own, from `vars` and `let`
    outer: Scope | None = None  # of the include that brought this file in
    lacks_plan: bool = False  # a part is being validated without the plan that includes it
    per_card: object = None  # equal in all scopes within one include that has `gpus: each`
    flags: frozenset[str] = frozenset()  # as `matrix.KEY`, the keys whose rows are all true or false

    def with_row(self, row: Row, flags: frozenset[str] = frozenset()) -> Scope:
        return replace(self, row={**self.row, **row}, flags=self.flags | flags) if row else self

    def for_part(self, folder: Path, prefix: str, *, on_each_gpu: bool) -> Scope:
        """Return the scope of a part that is included here. It sees this row and these vars."""
        per_card = self.per_card or (object() if on_each_gpu else None)
        return replace(self, folder=folder, prefix=prefix, vars={}, outer=self, per_card=per_card)

    @property
    def outer_row(self) -> Row:
        return self.outer.row if self.outer else {}

    def outwards(self) -> Iterator[Scope]:
        """Yield this scope, then those of the files that include it, up to the plan's."""
        yield self
        if self.outer:
            yield from self.outer.outwards()

    def binding(self, reference: str) -> Binding | None:
        """Return the var that a reference names, if it names one. The nearest file that declares it wins."""
        group, _, name = reference.partition(".")
        own = self.vars.get(name) if group == "vars" else None
        return own or (self.outer.binding(reference) if self.outer else None)

    def is_flag(self, reference: str) -> bool:
        """Return whether a reference can only be true or false."""
        return binding.is_flag if (binding := self.binding(reference)) else reference in self.flags

    def shares_card_with(self, other: Scope) -> bool:
        """Return whether both scopes are inside the same include that runs once for each GPU."""
        return self.per_card is not None and self.per_card is other.per_card

    def check_known(self, reference: str) -> None:
        """Raise Unresolvable unless the reference names something here, or NotYetKnown if only the plan can tell."""
        group, _, name = reference.partition(".")
        if group == "vars" and name:
            if not self.binding(reference):
                self._leave_to_the_plan(name, self.vars)
                raise Unresolvable(f"unknown var '{name}'{suggest(name, self._var_names())}")
        elif group == "matrix" and name:
            self.matrix_value(name)
        elif not (
            reference in (*RUN_TIME_NAMES, "plan_dir")
            or (group == "env" and name and not any(character in name for character in " ='\"|"))
            or (group == "steps" and all(name.rpartition(".")))
        ):
            known = [*RUN_TIME_NAMES, "plan_dir", "env.NAME", "steps.ID.OUTPUT"]
            known += [f"vars.{name}" for name in self._var_names()] + [f"matrix.{name}" for name in self.row]
            raise Unresolvable(f"unknown reference '{reference}'{suggest(reference.replace('let.', 'vars.'), known)}")

    def matrix_value(self, path: str) -> Value:
        value: Value = dict(self.row)
        self._leave_to_the_plan(path.partition(".")[0], self.row)
        for name in path.split("."):
            if not isinstance(value, dict) or name not in value:
                known = value if isinstance(value, dict) else ()
                raise Unresolvable(f"the matrix has no '{path}'{suggest(name, known)}")
            value = value[name]
        return value

    def _var_names(self) -> Collection[str]:
        return dict.fromkeys(name for scope in self.outwards() for name in scope.vars)

    def _leave_to_the_plan(self, name: str, own: Collection[str]) -> None:
        """Raise NotYetKnown for a name that the absent plan may supply. One close to the part's own is a typo."""
        if self.lacks_plan and not difflib.get_close_matches(name, own, cutoff=0.8):
            raise NotYetKnown
