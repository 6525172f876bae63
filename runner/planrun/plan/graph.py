"""Linking steps by `needs`, and checking the graph that results."""

from __future__ import annotations

import graphlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from planrun.errors import PlanError, Problem
from planrun.plan import limits
from planrun.plan.expand import Draft
from planrun.plan.model import ON_EACH_GPU, Step, cells_of, composed
from planrun.plan.references import Unresolvable
from planrun.plan.scope import Mention, Scope
from planrun.text import suggest

_NAME_AND_ROW = re.compile(r"([^\[]*)\[(.*)\]", re.DOTALL)
_MOST_SUGGESTIONS = 50  # each looks at all the steps, and a generated plan can repeat one mistake in every step


class Graph:
    """The `needs` of each step, as ids. `is_unusable` is true of a name whose fault has been reported already."""

    def __init__(self, drafts: Sequence[Draft], is_unusable: Callable[[str], bool], problems: list[Problem]) -> None:
        self._problems = problems
        self._is_unusable = is_unusable
        self._steps: dict[str, Step] = {}
        self._edges = 0
        self._known_after: dict[str, set[str]] = {}  # so that a long chain is not walked again for each link
        for step, _ in drafts:
            if (first := self._steps.setdefault(step.id, step)) is not step:
                where = "its matrix repeats a value" if first.body is step.body else f"the first is at {first.position}"
                problems.append(Problem(step.position, f"duplicate id '{step.id}'; {where}"))
        self._order = {name: index for index, name in enumerate(self._steps)}
        self.index = StepIndex(self._steps.values())
        self.needs = {draft.step.id: tuple(dict.fromkeys(self._link(draft))) for draft in drafts if draft.needs}
        self._check_cycles()

    def check_output(self, reader: Step, use: Mention) -> None:
        """Report a `steps.ID.OUTPUT` that does not exist, or whose step may not have run before `reader`."""
        try:
            producer, output = self.index.producer(use.name, use.scope)
        except Unresolvable as error:
            if not self._is_unusable(use.name.removeprefix("steps.").rpartition(".")[0]):
                self._problems.append(Problem(use.position, str(error)))
            return
        own = producer.shape.outputs
        named = producer.body.entries.get("outputs")
        known = [*(own or ()), *(named.entries if named else ())]
        if not self._is_ancestor(producer, reader):
            message = f"'{producer.id}' does not come before '{reader.base}'; add it to that step's `needs`"
            self._problems.append(Problem(use.position, message))
        elif own is not None and output not in known and not (named and isinstance(named.content, str)):
            message = f"'{producer.base}' has no output '{output}'{suggest(output, known)}"
            self._problems.append(Problem(use.position, message))

    def _link(self, draft: Draft) -> Iterator[str]:
        for need in draft.needs:
            try:
                found = self.index.find(need.name, need.scope)
            except Unresolvable as error:
                if not self._is_unusable(need.name):
                    self._problems.append(Problem(need.position, str(error)))
                continue
            self._edges += len(found)
            if self._edges > limits.NEEDS:
                raise PlanError.at(need.position, f"this takes the plan over the limit of {limits.NEEDS:,} needs")
            for other in found:
                side_by_side = draft.step.phase == other.phase == "checks"
                if side_by_side or self._order[other.id] < self._order[draft.step.id]:
                    yield other.id
                else:
                    message = f"a cycle: '{draft.step.base}' needs '{other.base}', which does not run before it"
                    self._problems.append(Problem(need.position, message))

    def _check_cycles(self) -> None:
        try:
            graphlib.TopologicalSorter(self.needs).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            self._problems.append(Problem(self._steps[cycle[0]].position, f"a cycle in `needs`: {' -> '.join(cycle)}"))

    def _is_ancestor(self, producer: Step, reader: Step) -> bool:
        if producer.phase == "setup":
            return self._order[producer.id] < self._order[reader.id]
        known = self._known_after.setdefault(producer.id, {producer.id})
        if found := not known.isdisjoint(ancestors([reader.id], self.needs)):
            known.add(reader.id)
        return found


def ancestors(ids: Iterable[str], needs: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield the ids of all that these steps need, directly or not, nearest first."""
    seen: set[str] = set()
    queue = list(ids)
    for name in queue:
        for parent in needs.get(name, ()):
            if parent not in seen:
                seen.add(parent)
                queue.append(parent)
                yield parent


class StepIndex:
    """Finds the steps that a name in `needs` or in `steps.ID.OUTPUT` stands for."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._named: dict[str, list[Step]] = defaultdict(list)  # by a step's base, and by each include's around it
        self._by_cell: dict[str, dict[tuple[str, str], list[Step]]] = {}
        self._suggestions: dict[tuple[str, str], str] = {}
        for step in steps:
            name = step.base
            while name:
                self._named[name].append(step)
                name = name.rpartition("/")[0]

    def find(self, written: str, scope: Scope) -> list[Step]:
        """Return the steps that a name stands for: a part's own first, then those of the files around it."""
        name, cells = _split(composed(written))
        prefix, levels = scope.prefix, [level for level in scope.outwards() if level.prefix + name in self._named]
        for level in levels:
            if found := self._rows(level.prefix + name, cells_of(level.outer_row) | cells):
                return found
        if levels:
            advice = self._suggest(prefix, written, (step.id for step in self._named[levels[0].prefix + name]))
            raise Unresolvable(f"'{name}' has no such row as '{written}'{advice}")
        advice = self._suggest(prefix, name, (known.removeprefix(prefix) for known in self._named))
        raise Unresolvable(f"unknown step '{name}'{advice}")

    def producer(self, reference: str, scope: Scope) -> tuple[Step, str]:
        """Return the step and the output that `steps.ID.OUTPUT` names. Among rows, it is the one like the reader's."""
        written, _, output = reference.removeprefix("steps.").rpartition(".")
        steps = self.find(written, scope)
        if len(steps) > 1 and not written.endswith("]"):
            own = cells_of({name: value for name, value in scope.row.items() if name in steps[0].row})
            steps = self._rows(steps[0].base, own) if steps[0].base == steps[-1].base else steps
        if len(steps) != 1 or (steps[0].gpus in ON_EACH_GPU and not scope.shares_card_with(steps[0].scope)):
            raise Unresolvable(f"'{written}' is several steps; name one, as in steps.ID[key=value].{output}")
        return steps[0], output

    def _suggest(self, prefix: str, name: str, known: Iterable[str]) -> str:
        if (prefix, name) not in self._suggestions and len(self._suggestions) < _MOST_SUGGESTIONS:
            self._suggestions[prefix, name] = suggest(name, known)
        return self._suggestions.get((prefix, name), "")

    def _rows(self, name: str, cells: Mapping[str, str]) -> list[Step]:
        if not cells:
            return self._named[name]
        if name not in self._by_cell:
            self._by_cell[name] = defaultdict(list)
            for step in self._named[name]:
                for cell in cells_of(step.row).items():
                    self._by_cell[name][cell].append(step)
        fewest = min((self._by_cell[name].get(cell, []) for cell in cells.items()), key=len)
        return [step for step in fewest if cells.items() <= cells_of(step.row).items()]


def _split(written: str) -> tuple[str, dict[str, str]]:
    found = _NAME_AND_ROW.fullmatch(written)
    if not found:
        return written, {}
    pairs = [cell.partition("=") for cell in re.split(r",(?=\s*[\w-]+\s*=)", found[2])]
    return found[1], {name.strip(): value.strip() for name, _, value in pairs}
