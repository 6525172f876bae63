"""The top level of plan and part files: their keys, their vars, and what --var does to those."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from planrun.errors import PlanError, Position, Problem, UsageError
from planrun.plan import scalars
from planrun.plan.fields import Schema
from planrun.plan.nodes import Node, Value
from planrun.plan.parse import parse_file
from planrun.plan.resolver import Resolver, cases_of
from planrun.plan.schema import PART_FILE, PART_KEYS
from planrun.plan.scope import Binding, Scope
from planrun.plan.source import foreign
from planrun.plan.validate import key_problems
from planrun.plan.values import convert
from planrun.text import shown_path, suggest


class Documents:
    """The files of one load, each read once."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        self.problems: list[Problem] = []
        self.resolver = Resolver()
        self.open_vars: set[str] = set()
        self.given_vars: dict[str, Position] = {}
        self._overrides = overrides
        self._parts: dict[Path, Node | None] = {}

    def read(self, path: Path) -> Node:
        """Read a file whose top level is a mapping. Raises PlanError."""
        document = parse_file(path, self.problems)
        if document is None:
            raise PlanError.at(Position(shown_path(path)), "the file is empty")
        if not isinstance(document.content, dict):
            raise PlanError.at(document.position, f"expected a mapping with 'checks' in it, not {document.shape}")
        return document

    def part(self, path: Path) -> Node | None:
        """Read a part, or give None for one that cannot be used."""
        if path not in self._parts:
            self._parts[path] = None
            try:
                document = self.read(path)
            except PlanError as error:
                self.problems += error.problems
                return None
            if "steps" in document.entries:
                self.problems += key_problems(document, PART_FILE)
                self.fixed_value(document, "version", PART_KEYS["version"], Scope(path.parent))
                self._parts[path] = document
            else:
                self.problems.append(Problem(document.position, "an included file needs the key 'steps'"))
        return self._parts[path]

    def fixed_value(self, parent: Node, key: str, schema: Schema, scope: Scope) -> Any:
        """Return the value of a key that must be known when the plan loads, or None if it is absent or wrong."""
        if key not in parent.entries:
            return None
        try:
            value, problems, unknowns, _ = self.resolver.convert(parent.entries[key], schema, scope)
        except PlanError as error:
            self.problems += error.problems
            return None
        for position in unknowns:
            message = f"'{key}' is fixed when the plan loads, so it can use only `matrix` and vars that need no machine"
            problems.append(Problem(position, message))
        self.problems += problems
        return None if problems else value

    def definitions(self, parent: Node, key: str) -> dict[str, Node]:
        """Return the entries of `vars` or `with`, unresolved."""
        node = parent.entries.get(key)
        if node is None or node.is_null:
            return {}
        self.problems += key_problems(node, PART_KEYS["vars"])
        return node.entries

    def declare_vars(self, document: Node, scope: Scope, given: Mapping[str, Binding]) -> None:
        """Put a file's vars into its scope. `given` is an include's `with`, which wins over --var."""
        defaults = self.definitions(document, "vars")
        choices = self._choices(document, defaults)
        for name, default in defaults.items():
            is_flag = _is_flag(default) and all(map(scalars.as_flag, choices.get(name, ())))
            if name in given:
                binding = given[name]
                self.given_vars.setdefault(name, binding.node.position)
            elif name in self._overrides:
                if is_flag and scalars.as_flag(text := self._overrides[name]) is None:
                    raise UsageError(f"--var {name} takes true or false, not {text!r}")
                binding = Binding(
                    Node.literal(foreign(_override(self._overrides[name], default)), default.position), scope
                )
            else:
                binding = Binding(default, scope)
            scope.vars[name] = binding._replace(
                is_flag=is_flag,
                is_default=binding.node is default,
                choices=tuple(choices.get(name, ())),
            )
        self.open_vars |= defaults.keys() - given.keys()

    def _choices(self, document: Node, defaults: Mapping[str, Node]) -> Mapping[str, list[str]]:
        if not (node := document.entries.get("choices")):
            return {}
        choices, problems, _, _ = convert(node, PART_KEYS["choices"])
        for name in node.entries.keys() - defaults.keys():
            problems.append(Problem(node.keys[name], f"unknown var '{name}'{suggest(name, defaults)}"))
        self.problems += problems
        return {} if problems else dict(choices)


def _is_flag(default: Node) -> bool:
    if "cases" in default.entries:
        return all(_is_flag(value) for _, value in cases_of(default))
    return default.plain and str(default.content).lower() in ("true", "false")


def _override(text: str, default: Node) -> Value:
    """Return --var's text the shape of the value that it replaces."""
    if isinstance(default.content, list):
        items = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return [item.strip() for item in items.split(",") if item.strip()]
    return text
