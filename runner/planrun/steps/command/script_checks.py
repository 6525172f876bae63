"""What a kind's `check` cannot find in code: it needs the YAML source, or all scripts at once."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from planrun.errors import PlanError, PlanrunError, Position, Problem
from planrun.host import OS_NAME
from planrun.host.environment import Environment
from planrun.host.shells import SHELLS, bash, default_shell
from planrun.plan.fields import STRING, Schema
from planrun.plan.model import Plan, Step
from planrun.plan.nodes import Node
from planrun.plan.references import parse_template
from planrun.plan.resolver import Resolver, is_left_out
from planrun.steps.command.folding import folding_fault

_LANGUAGES = {"function": "python", "kernel": "c++", "compile": "c++"}  # of each kind's `code`
_EXPRESSIONS = ("call", "equals", "fill")


def check_scripts(plan: Plan, resolver: Resolver) -> None:
    """Raise PlanError for lines that YAML ran together, and for broken bash scripts. `resolver` knows `os`."""
    folded: dict[tuple[Node, str], None] = {}
    scripts: dict[tuple[str, bool], list[Node]] = defaultdict(list)
    for step in plan.steps:
        value = step.body.entries[step.kind]
        if step.kind != "run":
            folded |= dict.fromkeys(_code(step.kind, value))
        elif isinstance(value.content, str):
            shell = _setting(step, "shell", STRING, resolver) or default_shell(plan.os or OS_NAME)
            folded[value, "shell"] = None
            if shell == "bash" and _is_checked(step, resolver):
                with contextlib.suppress(PlanrunError):  # a step that is left out may hold anything
                    text = bash.rendered(parse_template(value.content).texts)
                    scripts[text, "background" in step.body.entries].append(value)
    problems = [
        Problem(_position(node, fault[0]), fault[1])
        for node, language in folded
        if node.folded_from and (fault := _folding_fault(node, language))
    ]
    for script, error in bash.faults(scripts, Environment(os.environ)) if not problems else ():
        for node in scripts[script]:
            problems.append(Problem(_position(node, error.line - 1 if node.style == "|" else 0), str(error)))
    if problems:
        raise PlanError(problems)


def _code(kind: str, value: Node) -> Iterator[tuple[Node, str]]:
    """Yield the texts in a kind's value that are code, each with its language."""
    if kind == "python":
        yield value, "python"
    if kind in _LANGUAGES and "code" in value.entries:
        yield value.entries["code"], _LANGUAGES[kind]
    if kind in ("function", "kernel", "extension"):
        for holder in (value, *(value.entries["args"].as_list if "args" in value.entries else ())):
            for node in (holder.entries[key] for key in _EXPRESSIONS if key in holder.entries):
                yield from ((expression, "python") for expression in (node, *node.entries.values()))


def _is_checked(step: Step, resolver: Resolver) -> bool:
    """Return whether it is certain that a script gets checks, and from which shell."""
    if "checked" in step.body.entries and _setting(step, "checked", {"type": "boolean"}, resolver) is not True:
        return False
    if "shell" in step.body.entries:
        return _setting(step, "shell", STRING, resolver) in SHELLS
    return not is_left_out(step, resolver)  # one that is left out here may be written for the other system's shell


def _setting(step: Step, key: str, schema: Schema, resolver: Resolver) -> Any:
    with contextlib.suppress(PlanrunError, KeyError):
        return resolver.convert(step.body.entries[key], schema, step.scope).value
    return None


def _folding_fault(node: Node, language: str) -> tuple[int, str] | None:
    return folding_fault(node.folded_from, str(node.content), language, on_purpose=node.style == ">" or node.wrapped)


def _position(script: Node, line: int) -> Position:
    """Return the place of a script's line, counted from 0."""
    header = 1 if script.style in ("|", ">") else 0
    return Position(script.position.file, script.position.line + header + line)
