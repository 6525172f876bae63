"""Pairing the rows of matrices, and finding the steps whose environment would depend on the order of rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

from planrun.engine.inheritance import Contribution, Inheritance, Inherited
from planrun.engine.kinds import kind_of
from planrun.errors import StepError
from planrun.host.environment import Environment
from planrun.plan.model import Step, cells_of

Cells = Mapping[str, str]


def agree(one: Cells, other: Cells) -> bool:
    """Return whether two rows have the same value for each key that they share."""
    return all(other.get(key, value) == value for key, value in one.items())


def makes_python(step: Step) -> bool:
    return "python" in (step.shape.outputs or ())


class PairedInheritance(Inheritance):
    """A step inherits nothing from a row that has another value for a key of its own row."""

    def __init__(self, env: Environment, steps: Sequence[Step]) -> None:
        super().__init__(env)
        self._steps = steps
        self._cells = {step.id: cells_of(step.row) for step in steps}
        self._values: dict[tuple[str, str], set[str]] = defaultdict(set)  # by a step's base and a key of its matrix
        for step in steps:
            for key, value in self._cells[step.id].items():
                self._values[step.base, key].add(value)
        self._of_rows = self._pythons = 0  # contributors, as bits
        self._inherited_by: dict[int, int] = {}  # for each of those that made an interpreter, its own contributors

    def for_step(self, step: Step, parents: Sequence[Inherited]) -> Inherited:
        """Return what a step gets from what its parents pass on."""
        needed = self._paired_needs(step, parents)
        cells = {**_common([parent.cells for parent in needed]), **self._cells[step.id]}
        offered = reduce(or_, (parent.contributors | parent.hidden for parent in parents), 0)
        hidden = 0
        if cells and offered & self._of_rows:
            named = {parent.step.id for parent in needed if parent.step and self._has_choice(parent.step)}
            for contribution in self._each(offered & self._of_rows):
                if self._steps[contribution.order].id not in named and self._is_of_another_row(contribution, cells):
                    hidden |= 1 << contribution.order
        visible = offered ^ hidden
        used = reduce(or_, (parent.used for parent in parents), 0)
        ambiguity = self._no_venv(step, cells, visible, hidden) or self._two_venvs(step, visible)
        ambiguity = ambiguity or self._two_values(visible & self._of_rows & ~self._pythons, used)
        # All of set-up must pass, and of the checks only the rows that pair with this one.
        deciding = [*(parent for parent in parents if parent.step and parent.step.phase == "setup"), *needed]
        return self.joined(parents, visible)._replace(
            blocked_by=next((parent.blocked_by for parent in deciding if parent.blocked_by), ""),
            xfailed=next((parent.xfailed for parent in deciding if parent.xfailed), ""),
            step=step,
            cells=cells,
            hidden=hidden,
            used=used | visible if step.row and not kind_of(step).prepares else used,
            ambiguity=ambiguity,
        )

    def extended(self, inherited: Inherited, own: Contribution) -> Inherited:
        if self._steps[own.order].row:
            self._of_rows |= 1 << own.order
        if own.python:
            self._pythons |= 1 << own.order
            self._inherited_by[own.order] = inherited.contributors
        return super().extended(inherited, own)

    def _paired_needs(self, step: Step, parents: Sequence[Inherited]) -> list[Inherited]:
        """Of each step that this one needs, return the rows that agree with its own, or all if none does."""
        needs, own = set(step.needs), self._cells[step.id]
        by_base: dict[str, list[Inherited]] = defaultdict(list)
        for parent in parents:
            if parent.step and parent.step.id in needs:
                by_base[parent.step.base].append(parent)
        paired = []
        for rows in by_base.values():
            paired += [row for row in rows if row.step and agree(own, self._cells[row.step.id])] or rows
        return paired

    def _has_choice(self, step: Step) -> bool:
        return any(len(self._values[step.base, key]) > 1 for key in step.row)

    def _is_of_another_row(self, contribution: Contribution, cells: Cells) -> bool:
        # A key of the same name with other values is a coincidence, unless it chose the interpreter.
        step = self._steps[contribution.order]
        return any(
            cells.get(key, value) != value and (contribution.python or cells[key] in self._values[step.base, key])
            for key, value in self._cells[step.id].items()
        )

    def _no_venv(self, step: Step, cells: Cells, visible: int, hidden: int) -> StepError | None:
        if step.phase != "checks" or makes_python(step) or not hidden & self._pythons:
            return None
        covered = {key for venv in self._each_step(visible & self._pythons) for key in venv.row}
        for other in self._each_step(hidden & self._pythons):
            for key, value in self._cells[other.id].items():
                if cells.get(key, value) != value and key not in covered:
                    message = f"no venv was made for {key}={cells[key]}, as {other.id} was for its row"
                    return StepError(message, remedy=f"Give this step the `matrix` and the conditions of {other.base}.")
        return None

    def _two_venvs(self, step: Step, visible: int) -> StepError | None:
        pythons = visible & self._pythons
        if not pythons or makes_python(step):
            return None
        last = pythons.bit_length() - 1
        rival = next(self._each(pythons & ~self._inherited_by[last] & ~(1 << last)), None)
        if rival is None:
            return None
        one, other = self._steps[rival.order], self._steps[last]
        remedy = f"{_how_to_choose(one, other)}, or need a later `venv` step that comes after both."
        if self._inherited_by[rival.order] >> last & 1:
            remedy = f"Move {one.base} below {other.base}, which it needs: the last in the plan is the one that counts."
        return StepError(f"it inherits two venvs, {one.id} and {other.id}", remedy=remedy)

    def _two_values(self, contributors: int, used: int) -> StepError | None:
        """Find a variable that two rows set differently. That is allowed in a step that only sums up their checks."""
        if not contributors & ~used:
            return None
        assigned: dict[str, tuple[str | None, int]] = {}
        for contribution in self._each(contributors):
            step = self._steps[contribution.order]
            for name, value in contribution.assignments().items():
                earlier, order = assigned.get(name, (value, 0))
                other, both = self._steps[order], 1 << order | 1 << contribution.order
                if earlier != value and both & ~used and not agree(self._cells[step.id], self._cells[other.id]):
                    message = f"it inherits {name} from both {other.id} and {step.id}, which differ"
                    return StepError(message, remedy=f"{_how_to_choose(other, step)}.")
                assigned[name] = value, contribution.order
        return None

    def _each_step(self, contributors: int) -> Iterator[Step]:
        return (self._steps[contribution.order] for contribution in self._each(contributors))


def _common(rows: Sequence[Cells]) -> dict[str, str]:
    """Return the cells on which all the rows that have their key agree."""
    values: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for key, value in row.items():
            values[key].add(value)
    return {key: min(found) for key, found in values.items() if len(found) == 1}


def _how_to_choose(one: Step, other: Step) -> str:
    if agree(cells_of(one.row), cells_of(other.row)):
        return "Need only one of them"
    return f'Give this step the `matrix` of {one.base}, or name one row, as in `needs: "{one.id}"`'
