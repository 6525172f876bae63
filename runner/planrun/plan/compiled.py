"""A JSON Schema made ready for use: jsonschema's validator, and what the schema says of each part of a value."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from planrun.plan import scalars
from planrun.plan.fields import Schema

Subschema = Schema | bool

_FORMATS = FormatChecker(formats=())


@_FORMATS.checks("duration")
def _is_duration(value: object) -> bool:
    return not isinstance(value, str) or scalars.as_seconds(value) is not None


@_FORMATS.checks("version-range")
def _is_version_range(value: object) -> bool:
    return not isinstance(value, str) or not value or scalars.is_version_range(value)


@_FORMATS.checks("regex", raises=Exception)  # regex raises ValueError, KeyError and others besides its own error
def _is_regex(value: object) -> bool:
    import regex  # slow to import, and most plans have no pattern

    return not isinstance(value, str) or bool(regex.compile(value, regex.VERSION0))


def _pattern(validator: Any, pattern: str, value: object, schema: Schema) -> Any:
    """Read a final `$` as JSON Schema does. Python's would also match before a final newline."""
    return Draft202012Validator.VALIDATORS["pattern"](validator, re.sub(r"(?<!\\)\$$", r"\\Z", pattern), value, schema)


_Validator = validators.extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]
_compiled: dict[int, tuple[Schema, CompiledSchema]] = {}  # holding the schema keeps its id from being reused


class Fork(NamedTuple):
    """An `anyOf`, a `oneOf` or an `if`: which schema applies depends on the value."""

    keyword: str
    owner: Schema


class CompiledSchema:
    """All the schemas that apply to one value, with `$ref` and `allOf` followed."""

    def __init__(self, root: Schema, parts: Sequence[Schema], forks: Sequence[Fork]) -> None:
        self._root = root
        self._parts = parts
        self._derived: dict[tuple[object, ...], CompiledSchema] = {}
        self.forks = forks
        self.keywords = {keyword: value for part in reversed(parts) for keyword, value in part.items()}
        self.passed: set[object] = set()  # the values that were judged and found right

    @cached_property
    def types(self) -> list[str] | None:
        """The types that every part allows, or None if no part names any."""
        named = [types_of(part) for part in self._parts if "type" in part]
        if not named:
            return None
        candidates = dict.fromkeys(name for types in named for name in types)
        return [name for name in candidates if all(_allows(types, name) for types in named)]

    @cached_property
    def properties(self) -> list[str]:
        return list(dict.fromkeys(name for part in self._parts for name in part.get("properties", ())))

    @cached_property
    def defaults(self) -> dict[str, Any]:
        keywords = {name: self.of_key(name).keywords for name in self.properties}
        return {name: found["default"] for name, found in keywords.items() if "default" in found}

    def of_key(self, name: str) -> CompiledSchema:
        """Return the schema of what a mapping holds under this key."""
        found = []
        for part in self._parts:
            own = [schema for pattern, schema in part.get("patternProperties", {}).items() if re.search(pattern, name)]
            if name in part.get("properties", ()):
                own.append(part["properties"][name])
            found += own or [part.get("additionalProperties", True)]
        return self.of(*found)

    def of_item(self, index: int) -> CompiledSchema:
        """Return the schema of a list's item."""
        found = []
        for part in self._parts:
            leading = part.get("prefixItems", ())
            found.append(leading[index] if index < len(leading) else part.get("items", True))
        return self.of(*found)

    def of(self, *schemas: Subschema) -> CompiledSchema:
        """Compile schemas that stand within this one."""
        key = tuple(map(id, schemas))
        if key not in self._derived:
            self._derived[key] = _compile(self._root, schemas)
        return self._derived[key]

    def taking(self, branch: Subschema) -> CompiledSchema:
        """Return this schema with its first fork decided in favour of `branch`."""
        key = ("taking", id(branch))
        if key not in self._derived:
            taken = self.of(branch)
            parts, forks = [*self._parts, *taken._parts], [*self.forks[1:], *taken.forks]
            self._derived[key] = CompiledSchema(self._root, parts, forks)
        return self._derived[key]

    def errors(self, value: object, schema: Subschema | None = None) -> Iterator[ValidationError]:
        """Ask jsonschema what is wrong with a value, by the whole schema or by one within it."""
        validator = self._validator if schema is None else self._validator.evolve(schema=schema)
        yield from validator.iter_errors(value)

    @cached_property
    def _validator(self) -> Any:
        # With a registry of our own, jsonschema fetches nothing from the network.
        return _Validator(self._root, format_checker=_FORMATS, registry=Registry())


def compile_schema(schema: Schema) -> CompiledSchema:
    """Compile a schema, once for the life of the process."""
    if id(schema) not in _compiled:
        _compiled[id(schema)] = schema, _compile(schema, [schema])
    return _compiled[id(schema)][1]


def types_of(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return [types] if isinstance(types, str) else list(types)


def target_of(reference: str, root: Schema) -> Subschema:
    """Return the schema that a `$ref` names."""
    target: Subschema = Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    return target


def schema_fault(schema: Schema) -> str | None:
    """Say why a third party's schema cannot be used, if it cannot."""
    try:
        # A tuple will do for a list, and any mapping for a dict.
        plain = json.loads(json.dumps(schema, default=lambda part: dict(part) if isinstance(part, Mapping) else "?"))
    except (TypeError, ValueError) as error:
        return f"it is not JSON: {error}"
    judge = Draft202012Validator(Draft202012Validator.META_SCHEMA, format_checker=Draft202012Validator.FORMAT_CHECKER)
    if fault := best_match(judge.iter_errors(plain)):
        return f"at #/{'/'.join(map(str, fault.absolute_path))}, {fault.message}"
    if not isinstance(plain, dict):
        return "it must be a mapping"
    return next(filter(None, (_reference_fault(part, plain, ()) for part in _within(plain))), None)


def _within(schema: Any) -> Iterator[Subschema]:
    yield schema
    for part in DRAFT202012.subresources_of(schema):
        yield from _within(part)


def _reference_fault(schema: Subschema, root: Schema, followed: tuple[str, ...]) -> str | None:
    """Look for a `$ref` that leads nowhere, or back to itself with no step into the value."""
    if isinstance(schema, bool):
        return None
    if "$dynamicRef" in schema or ("$id" in schema and schema is not root and '"$ref"' in json.dumps(schema)):
        return "only a `$ref` to a place under the schema's own root is supported"
    if reference := schema.get("$ref"):
        if reference in followed:
            return f"the $ref {reference!r} leads back to itself"
        try:
            target = target_of(reference, root)
        except Unresolvable:
            target = None
        if not isinstance(target, (dict, bool)):
            return f"the $ref {reference!r} names no schema within it"
        if fault := _reference_fault(target, root, (*followed, reference)):
            return fault
    beside = [part for keyword in ("allOf", "anyOf", "oneOf") for part in schema.get(keyword, ())]
    beside += [schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema]
    return next(filter(None, (_reference_fault(part, root, followed) for part in beside)), None)


def _compile(root: Schema, schemas: Iterable[Subschema]) -> CompiledSchema:
    parts = list(_flattened(root, schemas))
    forks = [Fork(keyword, part) for part in parts for keyword in ("anyOf", "oneOf", "if") if keyword in part]
    return CompiledSchema(root, parts, forks)


def _flattened(root: Schema, schemas: Iterable[Subschema]) -> Iterator[Schema]:
    for schema in schemas:
        if isinstance(schema, bool):
            continue
        yield schema
        if "$ref" in schema:
            yield from _flattened(root, [target_of(schema["$ref"], root)])
        yield from _flattened(root, schema.get("allOf", ()))


def _allows(types: list[str], name: str) -> bool:
    return name in types or (name == "integer" and "number" in types)
