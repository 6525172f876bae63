"""Converting nodes to plain values: resolve references, type each scalar by the schema, and add defaults.

Nothing here judges a value. A scalar that fits none of the schema's types stays text, for jsonschema to refuse.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from planrun.errors import PlanError, PlanrunError, Position, Problem
from planrun.plan import limits, scalars
from planrun.plan.compiled import CompiledSchema, Subschema, compile_schema
from planrun.plan.fields import Schema
from planrun.plan.nodes import Node, Value
from planrun.plan.references import NotYetKnown, Script, Template, Unresolvable, parse_template
from planrun.plan.source import as_source, joined
from planrun.plan.validate import UNKNOWN, Origin, judge, misfit

Lookup = Callable[[str], Value]
Holds = Callable[[Node], bool]
Read = Callable[[str, Position], Node | None]  # returns the YAML file that a plan names at that position
_Path = tuple[str | int, ...]

ANYTHING: Schema = {}
_SCALAR_READERS = {"integer": scalars.as_integer, "number": scalars.as_number, "boolean": scalars.as_boolean}


class Converted(NamedTuple):
    """A converted value. It is usable only if there are no problems and no unknowns."""

    value: Any
    problems: list[Problem]
    unknowns: list[Position]  # of the parts that are not yet known
    unknown_in_script: bool  # a script lacks a value, though its text is whole

    def known(self) -> Any:
        """Return the value, or raise PlanError or NotYetKnown."""
        if self.problems:
            raise PlanError(self.problems)
        if self.unknowns:
            raise NotYetKnown
        return self.value


def convert(
    node: Node, schema: Schema, lookup: Lookup | None = None, holds: Holds | None = None, read: Read | None = None
) -> Converted:
    """Convert a node to the types that a schema asks for, and validate it.

    Without `lookup`, a reference is only text. Without `holds`, a condition is left undecided, and without
    `read` a file is left unread.
    """
    compiled = compile_schema(schema)
    typer = _Typer(lookup, holds, read, {})
    value = typer.value(node, compiled, ())
    if schema:
        typer.problems += judge(value, typer.origins, compiled)
    return Converted(value, typer.problems, typer.unknowns, typer.unknown_in_script)


@dataclass
class _Typer:
    _lookup: Lookup | None
    _holds: Holds | None
    _read: Read | None
    _decided: dict[tuple[Node, CompiledSchema], CompiledSchema]  # shared, or nested forks would take exponential time
    origins: dict[_Path, Origin] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unknowns: list[Position] = field(default_factory=list)
    unknown_in_script: bool = False

    def value(self, node: Node, schema: CompiledSchema, path: _Path) -> Any:
        try:
            return self._typed(node, schema, path)
        except NotYetKnown:
            self.unknowns.append(node.position)
        except Unresolvable as error:
            self.problems.append(Problem(node.position, str(error)))
        except PlanError as error:
            self.problems += error.problems
        return UNKNOWN

    def _typed(self, node: Node, schema: CompiledSchema, path: _Path) -> Any:
        if "x-condition" in schema.keywords:
            return self._holds(node) if self._holds else UNKNOWN
        while schema.forks:
            if (node, schema) not in self._decided:
                self._decided[node, schema] = schema.taking(self._branch(node, schema))
            schema = self._decided[node, schema]
        if template := self._template(node):
            resolved = self._script(template, schema) if schema.keywords.get("x-script") else self._resolved(template)
            if isinstance(resolved, Script):
                self.origins[path] = Origin(node, schema)
                return resolved
            node = Node.literal(resolved, node.position)
        if schema.keywords.get("x-source") and isinstance(node.content, str):
            parts = Script(template.texts, tuple(map(self._text, template.references))) if template else None
            node = Node.literal(as_source(parts or Script(("", ""), (node.content,))), node.position)
        if "x-file" in schema.keywords and isinstance(node.content, str) and node.content:
            return self._file(node.content, node.position, schema.keywords["x-file"])
        self.origins[path] = Origin(node, schema)
        if isinstance(node.content, list):
            return self._list(node.content, schema, path)
        if schema.keywords.get("x-wrap") and not node.is_blank:
            return self._list([node], schema, path)
        if isinstance(node.content, dict):
            return self._mapping(node, schema, path)
        if node.is_null and schema.types and "string" not in schema.types:
            return _nothing(node.content, schema)
        return _scalar(node.content, node.plain, schema)

    def _mapping(self, node: Node, schema: CompiledSchema, path: _Path) -> dict[str, Any]:
        given = {name: self.value(child, schema.of_key(name), (*path, name)) for name, child in node.entries.items()}
        return schema.defaults | given

    def _list(self, written: list[Node], schema: CompiledSchema, path: _Path) -> list[Any]:
        items = [part for item in written for part in self._spliced(item)]
        return [self.value(item, schema.of_item(index), (*path, index)) for index, item in enumerate(items)]

    def _spliced(self, item: Node) -> list[Node]:
        """Return the items of the list that an item refers to, or else the item alone."""
        try:
            template = self._template(item)
            value = self._resolved(template) if template and template.is_one_reference else None
        except PlanrunError:
            return [item]  # typing it reports the same
        return [Node.literal(part, item.position) for part in value] if isinstance(value, list) else [item]

    def _branch(self, node: Node, schema: CompiledSchema) -> Subschema:
        """Decide the schema's first fork, by typing the node as each branch would."""
        keyword, owner = schema.forks[0]
        if keyword == "if":
            branch: Subschema = owner.get("else" if self._misfit(node, schema, owner["if"]) else "then", True)
            return branch
        # Any scalar fits as text, so text comes last.
        branches: Sequence[Subschema] = sorted(owner[keyword], key=lambda one: "string" in (schema.of(one).types or ()))
        return min(branches, key=lambda one: self._misfit(node, schema, one))

    def _misfit(self, node: Node, schema: CompiledSchema, branch: Subschema) -> tuple[int, ...]:
        trial = _Typer(self._lookup, self._holds, self._read, self._decided)
        return misfit(trial.value(node, schema.taking(branch), ()), trial.origins, schema, branch)

    def _file(self, name: str, position: Position, schema: Schema) -> Any:
        """Return what a file holds. It is judged here, by its own schema, and so has no origin."""
        if not self._read:
            return UNKNOWN
        document = self._read(name, position) or Node("", position, plain=True)
        converted = convert(document, schema, self._lookup, self._holds, self._read)
        self.problems += converted.problems
        self.unknowns += converted.unknowns
        return converted.value

    def _template(self, node: Node) -> Template | None:
        if self._lookup and node.has_references and isinstance(node.content, str):
            return parse_template(node.content)
        return None

    def _resolved(self, template: Template) -> Value:
        assert self._lookup
        if template.is_one_reference:
            return self._lookup(template.references[0])
        text = joined(Script(template.texts, tuple(map(self._text, template.references))))
        if len(text) > limits.VALUE_SIZE:
            raise Unresolvable(f"the value is over the limit of {limits.VALUE_SIZE:,} characters")
        return text

    def _script(self, template: Template, schema: CompiledSchema) -> Script | Value:
        """Keep a script's values apart from its text. Where a list is allowed, one reference may give that instead."""
        if template.is_one_reference and "array" in (schema.types or ()):
            value = self._resolved(template)
            return Script(template.texts, (value,)) if isinstance(value, str) else value
        values = []
        for reference in template.references:
            try:
                values.append(self._text(reference))
            except NotYetKnown:
                self.unknown_in_script = True
                values.append("")
        return Script(template.texts, tuple(values))

    def _text(self, reference: str) -> str:
        assert self._lookup
        value = self._lookup(reference)
        if not isinstance(value, str):
            shape = "list" if isinstance(value, list) else "mapping"
            raise Unresolvable(f"{reference} is a {shape}, so it can only be a whole value or a whole item of a list")
        return value


def _nothing(text: str, schema: CompiledSchema) -> Any:
    """Return what YAML's null means where it cannot be text."""
    empty_values: dict[str, Any] = {"object": dict(schema.defaults), "array": [], "null": None}
    return next((value for name, value in empty_values.items() if name in (schema.types or ())), text)


def _scalar(text: str, plain: bool, schema: CompiledSchema) -> Any:
    keywords, types = schema.keywords, schema.types
    if keywords.get("format") == "duration":
        return scalars.as_seconds(text) or text
    if types is None:
        choices = [keywords["const"]] if "const" in keywords else keywords.get("enum", ())
        return next((choice for choice in choices if text in (str(choice), str(choice).lower())), text)
    text = str(text)  # where it came from matters only to vars and matrices, which have no type
    if plain or "string" not in types or keywords.get("x-arithmetic"):
        for name, read in _SCALAR_READERS.items():
            if name in types and (value := read(text)) is not None:
                return value
    if keywords.get("x-arithmetic") and (value := scalars.as_arithmetic(text)) is not None:
        return value
    if text.strip() in keywords.get("enum", ()):  # as after `>`, which adds a line break
        return text.strip()
    if "\0" in text:
        raise Unresolvable("text cannot hold a NUL character")
    return Script((text,)) if keywords.get("x-script") else text
