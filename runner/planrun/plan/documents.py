"""The top level of plan and part files: their keys, their vars, and what --var does to those."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from planrun.errors import PlanError, Position, Problem, UsageError
from planrun.plan import scalars
from planrun.plan.audit import Auditor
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
        self.auditor = Auditor(self.problems)
        self.open_vars: set[str] = set()
        self.closed_vars: dict[str, str] = {}
        self.derived: set[Node] = set()  # the values of `let`
        self.uses: list[tuple[Node, Scope]] = []  # the plan, then each use of a part
        self._overrides = overrides
        self._parts: dict[Path, Node | None] = {}

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Add a PlanError to `problems` and go on, so that all of them can be reported at once."""
        try:
            yield
        except PlanError as error:
            self.problems += error.problems

    def report(self, position: Position, message: str) -> None:
        self.problems.append(Problem(position, message))

    def read(self, path: Path) -> Node:
        """Read a file whose top level is a mapping. Raises PlanError."""
        document = parse_file(path, self.problems)
        if document is None:
            raise PlanError.at(Position(shown_path(path)), "the file is empty")
        if not isinstance(document.content, dict):
            raise PlanError.at(document.position, f"expected a mapping with 'checks' in it, not {document.shape}")
        return document

    def part(self, path: Path) -> Node | None:
        """Read a part, or return None for one that cannot be used."""
        if path not in self._parts:
            self._parts[path] = None
            with self.collecting():
                document = self.read(path)
                if "steps" not in document.entries:
                    raise PlanError.at(document.position, "an included file needs the key 'steps'")
                self.problems += key_problems(document, PART_FILE)
                self.fixed_value(document, "version", PART_KEYS["version"], Scope(path.parent))
                self._parts[path] = document
        return self._parts[path]

    def fixed_value(self, parent: Node, key: str, schema: Schema, scope: Scope) -> Any:
        """Return the value of a key that must be known when the plan loads, or None if it is absent or wrong."""
        if key not in parent.entries:
            return None
        late = self.auditor.value(parent.entries[key], scope)
        if any(use.name.startswith(("vars.", "matrix.")) for use in late):
            return None  # only the plan that includes this part has the value
        value, problems, unknowns, _ = self.resolver.convert(parent.entries[key], schema, scope)
        for position in unknowns:
            message = f"'{key}' is fixed when the plan loads, so it can use only `matrix` and vars that need no machine"
            problems.append(Problem(position, message))
        self.problems += problems
        return None if problems else value

    def definitions(self, parent: Node, key: str) -> dict[str, Node]:
        """Return the entries of `vars`, `let` or `with`, unresolved."""
        node = parent.entries.get(key)
        if node is None or node.is_null:
            return {}
        self.problems += key_problems(node, PART_KEYS["vars"])
        return node.entries

    def declare_vars(self, document: Node, scope: Scope, given: Mapping[str, Binding]) -> None:
        """Put a file's `vars` and `let` into its scope. `given` comes from its include, and wins over --var."""
        self.uses.append((document, scope))
        offered, derived = self.definitions(document, "vars"), self.definitions(document, "let")
        for name in offered.keys() & derived.keys():
            self.report(document.entries["let"].keys[name], f"'{name}' is in `vars` already")
        choices = self._choices(document, offered | derived)
        for name, default in (offered | derived).items():
            is_flag = _is_flag(default) and all(map(scalars.as_flag, choices.get(name, ())))
            binding = Binding(default, scope)
            if name in derived:
                self.derived.add(default)
                self.closed_vars[name] = f"it is derived by `let` at {default.position}"
            elif name in given:
                binding = given[name]
                self.closed_vars.setdefault(name, f"`with` sets it at {binding.node.position}")
            elif name in self._overrides:
                text = self._overrides[name]
                if is_flag and scalars.as_flag(text) is None:
                    raise UsageError(f"--var {name} takes true or false, not {text!r}")
                binding = Binding(Node.literal(foreign(_override(text, default)), default.position), scope)
            scope.vars[name] = binding._replace(
                is_flag=is_flag, is_default=binding.node is default, choices=tuple(choices.get(name, ()))
            )
        self.open_vars |= offered.keys() - given.keys()

    def pass_vars(self, include: Node, part: Node, scope: Scope, outer: Scope, *, inherits: bool) -> None:
        """Declare a part's vars, with the values that its include gives. `outer` is the including file's scope."""
        written, offered = self.definitions(include, "with"), self.definitions(part, "vars")
        for name in written.keys() - offered.keys():
            file = Path(part.position.file).name
            message = f"{file} has no var '{name}'{suggest(name, offered)}"
            if name in self.definitions(part, "let"):
                message = f"{file} derives '{name}' by `let`, so `with` cannot set it; it {offers(offered)}"
            self.report(include.entries["with"].keys[name], message)
        # Inheriting is short for `with: {x: "${{ vars.x }}"}`, for each name that both files declare.
        shared = offered.keys() & outer.vars.keys() if inherits else ()
        given = {name: Node(f"${{{{ vars.{name} }}}}", outer.vars[name].node.position) for name in shared} | written
        self.declare_vars(part, scope, {name: Binding(node, outer) for name, node in given.items()})

    def _choices(self, document: Node, defaults: Mapping[str, Node]) -> Mapping[str, list[str]]:
        if not (node := document.entries.get("choices")):
            return {}
        choices, problems, _, _ = convert(node, PART_KEYS["choices"])
        for name in node.entries.keys() - defaults.keys():
            problems.append(Problem(node.keys[name], f"unknown var '{name}'{suggest(name, defaults)}"))
        self.problems += problems
        return {} if problems else dict(choices)


def offers(names: Collection[str]) -> str:
    return f"offers {', '.join(sorted(names)) or 'no vars'}"


def _is_flag(default: Node) -> bool:
    if "cases" in default.entries:
        return all(_is_flag(value) for _, value in cases_of(default))
    return default.plain and str(default.content).lower() in ("true", "false")


def _override(text: str, default: Node) -> Value:
    """Split --var's text into a list, if the value that it replaces is one."""
    if isinstance(default.content, list):
        with contextlib.suppress(ValueError):  # JSON, whose items may hold commas
            if text.startswith('["') and all(isinstance(item, str) for item in json.loads(text)):
                return list(json.loads(text))
        items = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return [item.strip() for item in items.split(",") if item.strip()]
    return text
