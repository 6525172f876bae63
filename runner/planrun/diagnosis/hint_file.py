"""Reading a file of catalogue entries."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from planrun.backends import BACKENDS
from planrun.diagnosis.signature import LineHit, SearchText, Signature
from planrun.errors import PlanError, Position, Problem
from planrun.plan.fields import Schema
from planrun.plan.parse import Loader, parse_file
from planrun.plan.schema import SYSTEMS
from planrun.plan.values import convert


def _one_or_more(item: Schema) -> Schema:
    return {"type": "array", "x-wrap": True, "minItems": 1, "items": item}


_FLAG = {"type": "boolean"}
_TEXT = {"type": "string", "pattern": r"\S", "x-errors": {"pattern": "this must not be empty"}}
_NOT_RESERVED = {
    "not": {"enum": ["plan", "step"]},
    "x-errors": {"not": "the id '{value}' is kept for a {value}'s own advice"},
}
_SIGNATURE = {
    "type": "string",
    "minLength": 1,
    "pattern": r"[^*\s]",
    "not": {"type": "string", "pattern": r"\S[ \t]*[\r\n]\s*\S"},
    "x-errors": {
        "pattern": "this signature would match every line",
        "not": "a signature is one line; put a second line that must be present under 'with'",
    },
}
KEYS: dict[str, Schema] = {
    "id": {**_TEXT, "allOf": [_NOT_RESERVED]},
    **dict.fromkeys(("cause", "remedy", "source", "sample"), _TEXT),
    **dict.fromkeys(("match", "with", "unless"), _one_or_more(_SIGNATURE)),
    "os": _one_or_more({"type": "string", "enum": list(SYSTEMS)}),
    "backend": _one_or_more({"type": "string", "enum": list(BACKENDS)}),
    **dict.fromkeys(("kind", "except_kind", "instead_of"), _one_or_more(_TEXT)),
    **dict.fromkeys(("warnings", "reconstructed", "disabled"), _FLAG),
}
_ENTRY = {
    "type": "object",
    "properties": KEYS,
    "additionalProperties": False,
    "required": ["id"],
    "if": {"properties": {"disabled": {"const": True}}, "required": ["disabled"]},
    "else": {"required": ["match", "cause", "remedy"]},
    "x-errors": {"type": "an entry is a mapping with the keys id, match, cause and remedy"},
}
_FILE = {
    "type": "array",
    "items": _ENTRY,
    "x-errors": {"type": "a file of hints is a list of entries, each starting '- id: NAME'"},
}
_LISTS = ("match", "with", "unless", "os", "backend", "kind", "except_kind", "instead_of")


@dataclass(frozen=True, slots=True)
class Entry:
    """One known failure."""

    id: str
    position: Position
    cause: str = ""
    remedy: str = ""
    source: str = ""
    sample: str = ""
    match: tuple[Signature, ...] = ()
    alongside: tuple[Signature, ...] = ()  # the key `with`
    unless: tuple[Signature, ...] = ()
    os: tuple[str, ...] = ()
    backend: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    except_kind: tuple[str, ...] = ()
    instead_of: tuple[str, ...] = ()
    warnings: bool = False
    reconstructed: bool = False
    disabled: bool = False

    def applies(self, os: str | None, backend: str | None, kind: str | None) -> bool:
        """Return whether the entry is meant for a step of this kind on this machine. None stands for any."""
        limits = ((os, self.os), (backend, self.backend), (kind, self.kind))
        ruled_out = self.disabled or kind in self.except_kind
        return not ruled_out and all(value in allowed for value, allowed in limits if value and allowed)

    def find(self, output: SearchText) -> tuple[Signature, LineHit] | None:
        """Return the first signature that the output shows, and its line, unless `with` or `unless` rules it out."""
        for signature in self.match:
            if found := signature.find(output, warnings=self.warnings):
                supported = not self.alongside or any(other.find(output) for other in self.alongside)
                ruled_out = any(other.find(output) for other in self.unless)
                return (signature, found) if supported and not ruled_out else None
        return None


def read_entries(path: Path) -> list[Entry]:
    """Read a file's entries, or raise PlanError with all that is wrong with it."""
    problems: list[Problem] = []
    document = parse_file(path, problems)
    if document is None:
        return []
    converted = convert(document, _FILE)
    if problems or converted.problems:
        raise PlanError(problems + converted.problems)
    return [_entry(keys, node.position) for keys, node in zip(converted.value, document.as_list, strict=True)]


def read_trusted_entries(path: Path) -> list[Entry]:
    """Read a file that the tests hold to the schema. Checking it would add 0.2 s to every red run."""
    entries = []
    for keys in yaml.load(path.read_bytes(), Loader):
        listed = {key: [value] for key, value in keys.items() if key in _LISTS and isinstance(value, str)}
        entries.append(_entry({**keys, **listed}, Position(str(path))))
    return entries


def _entry(keys: dict[str, Any], position: Position) -> Entry:
    fields = {key: _field(key, value) for key, value in keys.items()}
    return Entry(position=position, alongside=fields.pop("with", ()), **fields)


def _field(key: str, value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() if key == "sample" else " ".join(value.split())
    if isinstance(value, list):
        texts = tuple(text.strip() for text in value)
        return tuple(map(Signature, texts)) if key in ("match", "with", "unless") else texts
    return value
