"""A YAML tree that remembers each node's position, and keeps each scalar as it was typed."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

from planrun.errors import Position

Value: TypeAlias = "str | list[Value] | dict[str, Value]"


class Node:
    __slots__ = ("content", "folded_from", "has_references", "keys", "plain", "position", "size", "style", "wrapped")

    def __init__(self, content: str | list[Node] | dict[str, Node], position: Position, plain: bool = False) -> None:
        self.content = content
        self.position = position
        self.plain = plain  # a scalar without quotes
        self.style = ""  # the `|`, `>` or quote that a scalar starts with
        self.folded_from = ""  # its lines as they were typed, if YAML joins them
        self.wrapped = False  # a program cut those lines, as PyYAML does when it writes a long text
        self.keys: Mapping[str, Position] = _NO_KEYS
        self.size = 1  # nodes in this tree, counting an alias as all that it stands for
        self.has_references = isinstance(content, str) and "${{" in content

    @classmethod
    def literal(cls, value: Value, position: Position) -> Node:
        """Make a node of a resolved value, at its reference's position. A `${{` in it is only text."""
        if isinstance(value, list):
            return cls([cls.literal(item, position) for item in value], position)
        if isinstance(value, dict):
            node = cls({key: cls.literal(item, position) for key, item in value.items()}, position)
            node.keys = dict.fromkeys(value, position)
            return node
        node = cls(value, position, plain=True)
        node.has_references = False
        return node

    @property
    def is_null(self) -> bool:
        return self.plain and self.content in ("", "~", "null")

    @property
    def is_blank(self) -> bool:
        return self.plain and self.content == ""

    @property
    def as_list(self) -> list[Node]:
        """A list's items, or else this node alone."""
        return self.content if isinstance(self.content, list) else [self]

    @property
    def entries(self) -> dict[str, Node]:
        return self.content if isinstance(self.content, dict) else {}

    @property
    def written(self) -> Value:
        """The tree as plain values, with its references as text."""
        if isinstance(self.content, dict):
            return {name: child.written for name, child in self.content.items()}
        return [child.written for child in self.content] if isinstance(self.content, list) else self.content

    @property
    def shape(self) -> str:
        """What an error calls this node."""
        if isinstance(self.content, str):
            if len(self.content) > 100:
                return "a long text"  # cut short, a secret in it could no longer be found and redacted
            return "nothing" if self.is_blank else repr(self.content)
        return "a list" if isinstance(self.content, list) else "a mapping"

    def only(self, names: Iterable[str]) -> Node:
        """Return this mapping with just those keys."""
        content = {name: self.entries[name] for name in names}
        node = Node(content, self.position)
        node.keys = self.keys
        node.has_references = any(child.has_references for child in content.values())
        return node

    def scalars_with_references(self) -> Iterator[Node]:
        if self.has_references and isinstance(self.content, str):
            yield self
        elif self.has_references:
            for child in self.content.values() if isinstance(self.content, dict) else self.as_list:
                yield from child.scalars_with_references()


_NO_KEYS: Mapping[str, Position] = {}


@contextmanager
def collection_paused() -> Iterator[None]:
    """Pause the garbage collector, which would walk a growing tree again and again, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
