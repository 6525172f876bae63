"""Parsing a YAML file into Nodes. They are built from events, so that the limits hold before anything recurses."""

from __future__ import annotations

import re
import textwrap
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from planrun.errors import PlanError, Position, Problem
from planrun.plan import limits
from planrun.plan.nodes import Node, collection_paused
from planrun.text import decode_file, shown_path

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|merge)")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u3000\ufeff]")  # as pasted from a web page
_NOT_IN_YAML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_LINE_BREAK = re.compile("[\n\u2028\u2029]")
_DUMPED_WIDTH = 80
_UNDECODABLE = "\ufffd"
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")


def parse_file(path: Path, problems: list[Problem]) -> Node | None:
    """Read a YAML file, or return None for an empty one.

    Faults that leave the tree usable go to `problems`; the others raise PlanError.
    """
    file = shown_path(path)
    data = _read_bytes(path, Position(file))
    text = decode_file(data)
    decoded_whole = _UNDECODABLE not in text or text == decode_file(data, errors="ignore")
    # Old Windows tools end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if found := _NOT_IN_YAML.search(text):
        lines = text[: found.start()].split("\n")
        position = Position(file, len(lines), len(lines[-1]) + 1)
        raise PlanError.at(position, f"the control character U+{ord(found[0]):04X} is not allowed in YAML")
    document, faults = _parse(text, decoded_whole, file)
    problems += faults
    return document


def _read_bytes(path: Path, start: Position) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise PlanError.at(start, f"cannot read the file: {error.strerror}") from None
    if len(data) > limits.FILE_BYTES:
        raise PlanError.at(start, f"the file is over the limit of {limits.FILE_BYTES >> 20} MiB")
    return data


@lru_cache(maxsize=1)  # a run reads a plan twice: for its name, to turn its reports red, and then to load it
def _parse(text: str, decoded_whole: bool, file: str) -> tuple[Node | None, list[Problem]]:
    problems: list[Problem] = []
    try:
        with collection_paused():
            return _TreeBuilder(text, file, decoded_whole, problems).document(), problems
    except yaml.MarkedYAMLError as error:
        raise PlanError([*problems, _explain(error, text.split("\n"), file)]) from None


class _TreeBuilder:
    def __init__(self, text: str, file: str, decoded_whole: bool, problems: list[Problem]) -> None:
        self._next: Any = Loader(text).get_event
        self._lines = _LINE_BREAK.split(text)
        self._file = file
        self._decoded_whole = decoded_whole
        self._problems = problems
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._deepest = 0

    def document(self) -> Node | None:
        documents: list[Node] = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 0)).is_null:
                documents.append(node)
            if len(documents) > 1:
                raise PlanError.at(documents[1].position, "a second YAML document starts here; a file holds only one")
        return documents[0] if documents else None

    def _node(self, event: Any, depth: int) -> Node:
        position = Position(self._file, event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), position, depth)
        if event.tag is not None and not _STANDARD_TAG.fullmatch(event.tag):
            self._problems.append(Problem(position, "YAML reads a leading '!' as a tag; put the value in quotes"))
        deepest_outside, self._deepest = self._deepest, depth
        self._check_depth(position)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, position, plain=not event.style)
            node.style, node.folded_from = event.style or "", self._folded_from(event)
            node.wrapped = bool(node.folded_from) and self._is_wrapped(event)
            if not self._decoded_whole and _UNDECODABLE in event.value:
                self._problems.append(Problem(position, "this text is not UTF-8; save the file as UTF-8"))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(position, depth)
        else:
            node = self._mapping(position, depth)
        if event.anchor is not None:
            self._anchors[event.anchor] = node, self._deepest - depth
        self._deepest = max(self._deepest, deepest_outside)
        return node

    def _is_wrapped(self, scalar: Any) -> bool:
        """Return whether each line that goes on was cut at its first space past the dumper's width."""
        lines = self._lines[scalar.start_mark.line : scalar.end_mark.line + 1]
        cut = (line.rstrip() for line, following in pairwise(lines) if line.strip() and following.strip())
        return all(line.rfind(" ") <= _DUMPED_WIDTH < len(line) for line in cut)

    def _folded_from(self, scalar: Any) -> str:
        """Return the lines of a scalar that YAML folds, without its header or its quotes."""
        start, end = scalar.start_mark, scalar.end_mark
        if scalar.style == "|" or start.line == end.line:
            return ""
        last = "".join(self._lines[end.line : end.line + 1])[: end.column]
        first, *others = *self._lines[start.line : end.line], last
        if scalar.style == ">":
            return "\n".join(others)
        quote = len(scalar.style or "")
        rest = textwrap.dedent("\n".join(others))
        return f"{first[start.column + quote :]}\n{rest[: len(rest) - quote]}"

    def _alias(self, anchor: str, position: Position, depth: int) -> Node:
        if anchor not in self._anchors:
            raise PlanError.at(position, f"no anchor '&{anchor}' ends before this; if '*' is meant as text, quote it")
        node, height = self._anchors[anchor]
        self._deepest = max(self._deepest, depth + height)
        self._check_depth(position)
        return node

    def _check_depth(self, position: Position) -> None:
        if self._deepest > limits.NESTING:
            raise PlanError.at(position, _TOO_DEEP)

    def _sequence(self, position: Position, depth: int) -> Node:
        items: list[Node] = []
        node = Node(items, position)
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._child(node, event, depth))
        return node

    def _mapping(self, position: Position, depth: int) -> Node:
        entries: dict[str, Node] = {}
        keys: dict[str, Position] = {}
        merged: list[Node] = []
        node = Node(entries, position)
        node.keys = keys
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key, value = self._node(event, depth + 1), self._child(node, self._next(), depth)
            if not isinstance(key.content, str):
                self._problems.append(Problem(key.position, "a key must be text; quote a value that starts with '{'"))
            elif key.plain and (odd_space := _ODD_SPACE.search(key.content)):
                raise PlanError.at(key.position, _not_a_space(odd_space[0]))
            elif key.content == "<<" and key.plain:
                merged += value.as_list
            elif key.content in entries:
                message = f"duplicate key '{key.content}'; the first is on line {keys[key.content].line}"
                self._problems.append(Problem(key.position, message))
            else:
                entries[key.content], keys[key.content] = value, key.position
        for source in merged:
            if not isinstance(source.content, dict):
                self._problems.append(Problem(position, f"'<<' merges mappings, not {source.shape}"))
            for name, value in source.entries.items():
                entries.setdefault(name, value)
                keys.setdefault(name, source.keys[name])
        return node

    def _child(self, parent: Node, event: Any, depth: int) -> Node:
        child = self._node(event, depth + 1)
        parent.size += child.size
        parent.has_references |= child.has_references
        if parent.size > limits.NODES:
            message = f"over the limit of {limits.NODES:,} values, with aliases written out"
            raise PlanError.at(parent.position, message)
        return child


def _not_a_space(character: str) -> str:
    return f"U+{ord(character):04X} looks like a space but is not one; type a plain space"


def _explain(error: yaml.MarkedYAMLError, lines: list[str], file: str) -> Problem:
    """Name the likely cause of a syntax error, where libyaml names only what it expected."""
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    position = Position(file, mark.line + 1, mark.column + 1)
    line = lines[mark.line] if mark.line < len(lines) else ""
    indentation = line[: len(line) - len(line.lstrip())]
    context, problem = error.context or "", error.problem or ""
    if "\t" in indentation or line[mark.column : mark.column + 1] == "\t":
        return Problem(position._replace(column=line.index("\t") + 1), "a tab; YAML is indented with spaces only")
    for number, near in list(enumerate(lines, 1))[max(0, mark.line - 1) : mark.line + 1]:
        if odd_space := _ODD_SPACE.search(near):
            return Problem(Position(file, number, odd_space.start() + 1), _not_a_space(odd_space[0]))
    if line.startswith("```"):
        return Problem(position, "a Markdown fence; remove the lines that start with ```")
    if "flow" in context and "${{" in _QUOTED.sub("", line):
        return Problem(position, 'inside [] or {} a reference needs quotes: "${{ ... }}"')
    if "flow" in context and re.search(r"\w\[[\w-]+=", _QUOTED.sub("", line)):
        return Problem(position, 'inside [] or {} the id of a row needs quotes: "ID[key=value]"')
    if "nesting depth" in problem:  # libyaml reads ahead, and may reach a limit of its own first
        return Problem(position, _TOO_DEEP)
    if "mapping values are not allowed" in problem:
        return Problem(position, "unexpected ': '; quote the value or write it under '|', or check the indentation")
    if "escape" in problem or "hexdecimal" in problem:
        return Problem(
            position, "a backslash starts an escape in double quotes; use single quotes for paths and patterns"
        )
    if error.context_mark and context:
        problem += f" ({context} that starts on line {error.context_mark.line + 1})"
    return Problem(position, f"invalid YAML: {problem}")
