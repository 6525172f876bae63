"""Resolving a plan against what is known: its vars, whether a step applies, and its settings."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from planrun.errors import PlanError, PlanrunError, Position, Problem, StepNotApplicable, StepSkipped, kind_broke
from planrun.plan import conditions, limits, scalars
from planrun.plan.compiled import compile_schema
from planrun.plan.fields import Schema
from planrun.plan.model import Inclusion, KindShape, Step
from planrun.plan.nodes import Node, Value
from planrun.plan.parse import parse_file
from planrun.plan.references import NotYetKnown, Quoted, not_yet_known, operands
from planrun.plan.schema import SETTING_KEYS
from planrun.plan.scope import Binding, Scope
from planrun.plan.source import Foreign
from planrun.plan.values import ANYTHING, Converted, Lookup, convert
from planrun.text import suggest

# Returns what only a run can know: RUN_TIME_NAMES, `env.X` and `steps.ID.OUTPUT`.
Facts = Callable[[str, Scope], str]


class Resolver:
    """Resolves references against one set of facts. A fault in a var's definition is a PlanError at that place."""

    def __init__(self, facts: Facts = not_yet_known) -> None:
        self._facts = facts
        self._values: dict[Binding, Value | PlanrunError] = {}  # errors too, or a faulty var could be tried 2**32 times
        self._depth = 0
        # The conditions and YAML files met while converting values. The loader checks the references in them.
        self.conditions: list[Node] = []
        self.files: list[Node] = []

    def lookup_in(self, scope: Scope) -> Lookup:
        return partial(self._first_set, scope)

    def convert(self, node: Node, schema: Schema, scope: Scope) -> Converted:
        """Resolve, type and judge a node that was written in `scope`."""
        return convert(node, schema, self.lookup_in(scope), partial(self._holds, scope), partial(self._read, scope))

    def evaluate(self, condition: Node, scope: Scope, only: tuple[str, ...] = ()) -> conditions.Decision:
        return conditions.evaluate(condition, self.lookup_in(scope), scope, only)

    def _holds(self, scope: Scope, condition: Node) -> bool:
        self.conditions.append(condition)
        if problems := list(conditions.condition_problems(condition, scope)):
            raise PlanError(problems)
        return self.evaluate(condition, scope).holds

    def _read(self, scope: Scope, name: str, position: Position) -> Node | None:
        path = scope.folder / os.path.expanduser(name).replace("\\", "/")
        if not os.path.isfile(path):
            raise PlanError.at(position, f"there is no file '{name}'")
        problems: list[Problem] = []
        document = parse_file(path, problems)
        if problems:
            raise PlanError(problems)
        if document:
            self.files.append(document)
        return document

    def _first_set(self, scope: Scope, expression: str) -> Value:
        """Return the first operand of `a || b` that is not empty, or else the last."""
        value: Value = ""
        for operand in operands(expression):
            value = operand.text if isinstance(operand, Quoted) else self._lookup(scope, operand)
            if value:
                break
        return value

    def _lookup(self, scope: Scope, reference: str) -> Value:
        scope.check_known(reference)
        group, _, name = reference.partition(".")
        if group == "matrix":
            return scope.matrix_value(name)
        if binding := scope.binding(reference):
            return self._var(name, binding)
        if group in ("env", "steps", "run"):
            return Foreign(self._facts(reference, scope))
        return str(scope.folder) if reference == "plan_dir" else self._facts(reference, scope)

    def _var(self, name: str, binding: Binding) -> Value:
        if binding not in self._values:
            if self._depth >= limits.VAR_DEPTH:
                raise PlanError.at(binding.node.position, too_deep(name))
            self._depth += 1
            try:
                self._values[binding] = self._value_of(name, binding)
            except (NotYetKnown, PlanError) as error:
                self._values[binding] = error
            finally:
                self._depth -= 1
        if isinstance(value := self._values[binding], PlanrunError):
            raise value.with_traceback(None)
        return value

    def _value_of(self, name: str, binding: Binding) -> Value:
        node = self._chosen_case(name, binding) if "cases" in binding.node.entries else binding.node
        value: Value = self.convert(node, ANYTHING, binding.scope).known()
        if _size(value) > limits.VALUE_SIZE:
            message = f"vars.{name} is over the limit of {limits.VALUE_SIZE:,} characters"
            raise PlanError.at(binding.node.position, message)
        if binding.is_flag and not binding.is_default:
            value = _flag(name, value, node.position)
        for text in _texts(value) if binding.choices else ():
            if text not in binding.choices:
                advice = suggest(text, filter(None, binding.choices))
                raise PlanError.at(node.position, f"vars.{name} cannot be '{text}'{advice}")
        return value

    def _chosen_case(self, name: str, binding: Binding) -> Node:
        misses = []
        for when, value in cases_of(binding.node):
            decision = self.evaluate(when, binding.scope) if when else None
            if decision is None or decision.holds:
                return value
            misses.append(decision.reason)
        raise PlanError.at(binding.node.position, f"no case of vars.{name} applies: {'; '.join(misses)}")


def _flag(name: str, value: Value, position: Position) -> str:
    if isinstance(value, str) and (flag := scalars.as_flag(value)):
        return flag
    advice = "" if value else "; give a fallback, as in ${{ env.NAME || 'false' }}"
    raise PlanError.at(position, f"the var {name} takes true or false, not {value!r}{advice}")


def too_deep(name: str) -> str:
    return f"vars.{name} refers to itself, or through more than {limits.VAR_DEPTH} other vars"


def cases_of(definition: Node) -> list[tuple[Node | None, Node]]:
    """Return each well-formed case's condition and value."""
    cases = [case.entries for case in definition.entries["cases"].as_list]
    return [(case.get("when"), case["value"]) for case in cases if "value" in case]


def reason_to_skip(step: Step | Inclusion, resolver: Resolver, only: tuple[str, ...] = ()) -> str | None:
    """Return why `when` or `unless` skips a step, or None. Raises NotYetKnown only if the answer depends on it."""
    undecided = False
    for key, condition, scope in step.guards:
        if key == "require":
            continue
        try:
            decision = resolver.evaluate(condition, scope, only)
        except NotYetKnown:
            undecided = True
            continue
        if decision.holds == (key == "unless"):
            return decision.reason
    if undecided:
        raise NotYetKnown
    return None


def is_left_out(step: Step | Inclusion, resolver: Resolver, only: tuple[str, ...] = ()) -> bool:
    """Return whether it is already certain that a step will be skipped."""
    try:
        return reason_to_skip(step, resolver, only) is not None
    except PlanrunError:
        return False


def skip_if_left_out(step: Step, resolver: Resolver) -> None:
    """Raise StepSkipped if `when` or `unless` leaves the step out, or StepNotApplicable if it is another branch.

    `when: {backend: rocm, gpu.arch: gfx9*}` is another branch on cuda, but on gfx1100 a skip that the user should see.
    Vars and `run.status` too pick a branch of set-up or teardown. A check that a var or `matrix` alone turns off is
    shown, as the var may be forgotten and the condition may have a typo.
    """
    if reason := reason_to_skip(step, resolver):
        rows = () if is_left_out(step, resolver, only=("matrix",)) else ("matrix",)
        branching = ("os", "backend", *rows, *(() if step.phase == "checks" else ("vars", "run")))
        with contextlib.suppress(NotYetKnown, PlanError):
            if branch := reason_to_skip(step, resolver, only=branching):
                raise StepNotApplicable(branch)
        raise StepSkipped(reason)


def unmet_requirement(step: Step, resolver: Resolver) -> str | None:
    """Return why `require` fails a step, or None."""
    for key, condition, scope in step.guards:
        if key == "require" and not (decision := resolver.evaluate(condition, scope)).holds:
            return decision.reason
    return None


def resolve_settings(step: Step, kind: KindShape, resolver: Resolver, os_name: str | None) -> Mapping[str, Any] | None:
    """Return a step's body as values, or None if some of it is not yet known.

    Raises PlanError for all that is wrong with the rest.
    """
    schemas = {**kind.options, **SETTING_KEYS, kind.name: kind.schema}
    written = [*step.defaults, *((name, node, step.scope) for name, node in step.body.entries.items())]
    parts = [(name, resolver.convert(node, schemas[name], scope)) for name, node, scope in written]
    if problems := [problem for _, part in parts for problem in part.problems]:
        raise PlanError(problems)
    settings = _option_defaults(kind) | {name: part.value for name, part in parts}
    if kind.check and not any(part.unknowns for name, part in parts if name not in SETTING_KEYS):
        _check(kind, settings, os_name, step.body.keys[kind.name])
    if any(part.unknowns or part.unknown_in_script for _, part in parts):
        return None
    if "env" in settings:
        settings["env"] = {key: text for name, part in parts if name == "env" for key, text in part.value.items()}
    return settings


def _check(kind: KindShape, settings: Mapping[str, Any], os_name: str | None, position: Position) -> None:
    """Run the kind's own `check`, for the rules that a schema cannot express."""
    assert kind.check
    try:
        messages = list(kind.check(settings[kind.name], options_of(settings, kind), os_name) or ())
    except (Exception, SystemExit) as error:
        raise PlanError.at(position, kind_broke(kind.name, error)) from None
    if messages:
        raise PlanError(Problem(position, str(message)) for message in messages)


def options_of(settings: Mapping[str, Any], kind: KindShape) -> dict[str, Any]:
    return {name: settings[name] for name in kind.options if name in settings}


def resolve_text(step: Step, key: str, resolver: Resolver) -> str:
    """Return one of a step's texts, such as its `name`. It is empty if the step lacks it or it cannot be resolved."""
    if key in step.body.entries:
        with contextlib.suppress(PlanrunError):
            return str(resolver.convert(step.body.entries[key], SETTING_KEYS[key], step.scope).known())
    return ""


def _option_defaults(kind: KindShape) -> dict[str, Any]:
    keywords = {name: compile_schema(option).keywords for name, option in kind.options.items()}
    return {name: found["default"] for name, found in keywords.items() if "default" in found}


def _texts(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield value
        return
    for item in value.values() if isinstance(value, dict) else value:
        yield from _texts(item)


def _size(value: Value) -> int:
    if isinstance(value, str):
        return len(value) + 1
    return 1 + sum(map(_size, value.values() if isinstance(value, dict) else value))
