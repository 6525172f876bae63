"""Checking every reference that a step could use, even in branches that this machine would not take."""

from __future__ import annotations

from planrun.errors import Position, Problem
from planrun.plan import conditions, limits
from planrun.plan.nodes import Node
from planrun.plan.references import NotYetKnown, Unresolvable, operands, parse_template
from planrun.plan.resolver import cases_of, too_deep
from planrun.plan.schema import CASES
from planrun.plan.scope import Binding, Mention, Scope
from planrun.plan.values import convert


class Auditor:
    """Reports the references that name nothing.

    Each method returns those that are valid only in some places, such as `steps.ID.OUTPUT` and `run.status`.
    """

    def __init__(self, problems: list[Problem]) -> None:
        self._problems = problems
        self._audited: dict[Binding, set[Mention]] = {}
        self._open: list[Binding] = []
        self.read_vars: set[Binding] = set()

    def value(self, node: Node, scope: Scope) -> set[Mention]:
        uses: set[Mention] = set()
        for scalar in node.scalars_with_references():
            try:
                expressions = parse_template(str(scalar.content)).references
            except Unresolvable as error:
                self._problems.append(Problem(scalar.position, str(error)))
                continue
            for expression in expressions:
                uses |= self._expression(expression, scalar.position, scope)
        return uses

    def condition(self, node: Node, scope: Scope) -> set[Mention]:
        uses = self.value(node, scope)
        for tests in conditions.alternatives(node):
            for test in tests:
                uses |= self._expression(test.reference, test.position, scope)
        return uses

    def var(self, name: str, binding: Binding) -> set[Mention]:
        if binding in self._audited:
            return self._audited[binding]
        if binding in self._open or len(self._open) >= limits.VAR_DEPTH:
            self._problems.append(Problem(binding.node.position, too_deep(name)))
            return set()
        self._open.append(binding)
        uses = self.value(binding.node, binding.scope)
        if "cases" in binding.node.entries:
            self._problems += convert(binding.node, CASES).problems
            for when in filter(None, (when for when, _ in cases_of(binding.node))):
                self._problems += conditions.condition_problems(when, binding.scope)
                uses |= self.condition(when, binding.scope)
        self._audited[self._open.pop()] = uses
        return uses

    def _expression(self, expression: str, position: Position, scope: Scope) -> set[Mention]:
        try:
            references = [operand for operand in operands(expression) if isinstance(operand, str)]
            for reference in references:
                scope.check_known(reference)
        except Unresolvable as error:
            self._problems.append(Problem(position, str(error)))
            return set()
        except NotYetKnown:
            return {Mention(reference, position, scope)}
        uses: set[Mention] = set()
        for reference in references:
            group, _, name = reference.partition(".")
            if binding := scope.binding(reference):
                self.read_vars.add(binding)
                uses |= self.var(name, binding)
            elif group in ("steps", "run", "python"):
                uses.add(Mention(reference, position, scope))
        return uses
