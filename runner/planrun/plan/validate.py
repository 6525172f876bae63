"""Validating a typed value with jsonschema, and rewording its errors with their positions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jsonschema import ValidationError

from planrun.errors import Problem
from planrun.plan.compiled import CompiledSchema, Subschema, compile_schema, types_of
from planrun.plan.fields import Schema
from planrun.plan.nodes import Node
from planrun.plan.references import Script
from planrun.text import suggest

UNKNOWN: Any = object()  # stands for a part that is not yet known, or whose fault has been reported

_LONGEST_REMEMBERED = 2000
_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}
_MESSAGES = {
    "minimum": "expected at least {limit}, not {value}",
    "maximum": "expected at most {limit}, not {value}",
    "exclusiveMinimum": "expected more than {limit}, not {value}",
    "exclusiveMaximum": "expected less than {limit}, not {value}",
    "minLength": "expected at least {limit} characters",
    "maxLength": "expected at most {limit} characters",
    "minItems": "expected at least {limit} items",
    "maxItems": "expected at most {limit} items",
    "minProperties": "expected at least {limit} keys",
    "maxProperties": "expected at most {limit} keys",
    "oneOf": "this fits several forms, of which only one may be used",
}
_FORMAT_MESSAGES = {
    "duration": "expected a duration above zero, such as 90, 10m or 1h30m, not {value!r}",
    "version-range": "expected a version range such as '>=6.0' or '>=2.10,<3', not {value!r}",
    "regex": "invalid regular expression: {cause}",
}
_SIZES = ("minLength", "minItems", "minProperties")
_ABOUT_KEYS = ("required", "additionalProperties", "unevaluatedProperties")
_MOST_USEFUL_FIRST = {keyword: rank for rank, keyword in enumerate(("type", "enum", "const", *_SIZES, "pattern"))}
# Whether these apply depends on other parts of the value.
_CONDITIONAL = frozenset({"then", "else", "prefixItems", "unevaluatedProperties", "unevaluatedItems"})


class Origin(NamedTuple):
    """Where a part of a value was written, and the schema that typed it."""

    node: Node
    schema: CompiledSchema


# By the keys and indexes that lead to each part. A default has no origin, and is not judged.
Origins = Mapping[tuple[str | int, ...], Origin]


def judge(value: Any, origins: Origins, schema: CompiledSchema) -> list[Problem]:
    """Return all that is wrong with a value, as far as it is known."""
    instance = _as_json(value)
    text = repr(instance)
    key = (text, *origins)
    if key in schema.passed:
        return []
    errors = list(schema.errors(instance))
    if errors and (certain := _certain(errors, origins, _is_known(instance))):
        return _problems(certain, origins)
    if len(text) < _LONGEST_REMEMBERED:
        schema.passed.add(key)
    return []


def misfit(value: Any, origins: Origins, schema: CompiledSchema, branch: Subschema) -> tuple[int, ...]:
    """Measure how badly a value fits one branch of a schema. It is empty for one that fits, and sorts best first."""
    instance = _as_json(value)
    return _distance(_certain(schema.errors(instance, branch), origins, _is_known(instance)), depth=0)


def key_problems(node: Node, schema: Schema) -> list[Problem]:
    """Judge a mapping's keys alone. Its values are judged when they are used."""
    compiled = compile_schema(schema)
    instance = dict.fromkeys(node.entries, UNKNOWN) if isinstance(node.content, dict) else ""
    return judge(instance, {(): Origin(node, compiled)}, compiled)


def _as_json(value: Any) -> Any:
    if isinstance(value, Script):
        return "value".join(value.texts).strip()
    if isinstance(value, dict):
        return {name: _as_json(part) for name, part in value.items()}
    return [_as_json(part) for part in value] if isinstance(value, list) else value


def _is_known(value: Any) -> bool:
    if isinstance(value, (dict, list)):
        return all(map(_is_known, value.values() if isinstance(value, dict) else value))
    return value is not UNKNOWN


def _certain(errors: Iterable[ValidationError], origins: Origins, all_known: bool) -> list[ValidationError]:
    """Keep the errors that hold whatever the unknown parts turn out to be. A fork gives its nearest branch's."""
    kept = []
    for error in errors:
        if tuple(error.absolute_path) not in origins or error.instance is UNKNOWN:
            continue
        if not all_known and not _CONDITIONAL.isdisjoint(error.absolute_schema_path):
            continue
        if error.context:
            kept += _of_nearest_branch(error, origins, all_known)
        elif error.validator == "type":
            is_seconds = _schema_of(error).get("format") == "duration" and isinstance(error.instance, (int, float))
            if not is_seconds:
                kept.append(error)
        elif error.validator in _ABOUT_KEYS or _is_known(error.instance):
            kept.append(error)
    return kept


def _of_nearest_branch(fork: ValidationError, origins: Origins, all_known: bool) -> list[ValidationError]:
    by_branch: dict[object, list[ValidationError]] = defaultdict(list)
    for error in fork.context:
        if error.relative_schema_path:  # the branch `false` has none
            by_branch[error.relative_schema_path[0]] += _certain([error], origins, all_known)
    depth = len(fork.absolute_path)
    nearest = min(by_branch.values(), key=lambda errors: _distance(errors, depth), default=[fork])
    # Where each branch only names other types or other choices, name them all.
    own = [error for errors in by_branch.values() for error in errors if len(error.absolute_path) == depth]
    for error in nearest:
        if error in own and error.validator == "type":
            types = [name for other in own if other.validator == "type" for name in types_of(_schema_of(other))]
            error.schema = {"type": list(dict.fromkeys(types))}
        elif error in own and _choices(error):
            error.schema = {"enum": [choice for other in own for choice in _choices(other)]}
    return nearest


def _distance(errors: list[ValidationError], depth: int) -> tuple[int, ...]:
    """Rank a branch by its errors: a wrong type is furthest, then a wrong constant, such as marks a variant."""
    if not errors:
        return ()
    wrong_type = any(error.validator == "type" and len(error.absolute_path) == depth for error in errors)
    return wrong_type, any(error.validator == "const" for error in errors), len(errors)


def _problems(errors: list[ValidationError], origins: Origins) -> list[Problem]:
    problems = []
    reported = set()
    for error in sorted(errors, key=lambda error: _MOST_USEFUL_FIRST.get(str(error.validator), 99)):
        path = tuple(error.absolute_path)
        origin = origins[path]
        if error.validator in _ABOUT_KEYS:
            problems += _about_keys(error, origin)
        elif isinstance(error.instance, str) and error.instance in origin.node.entries:  # from `propertyNames`
            problems.append(Problem(origin.node.keys[error.instance], _message(error, origin.node)))
        elif path not in reported:
            reported.add(path)
            problems.append(Problem(origin.node.position, _message(error, origin.node)))
    # `unevaluatedProperties` also blames a known key whose value is wrong. Report that only if there is nothing else.
    return problems or [Problem(origins[tuple(error.absolute_path)].node.position, error.message) for error in errors]


def _about_keys(error: ValidationError, origin: Origin) -> list[Problem]:
    node, schema = origin.node, _schema_of(error)
    given: Any = error.instance
    if error.validator == "required":
        missing = [name for name in schema["required"] if name not in given]
        return [Problem(node.position, f"the key '{name}' is missing") for name in missing]
    known = schema.get("properties", ()) if error.validator == "additionalProperties" else origin.schema.properties
    patterns = schema.get("patternProperties", ())
    unknown = [name for name in node.entries if name not in known and not any(re.search(p, name) for p in patterns)]
    if schema[str(error.validator)] is not False:
        return [Problem(node.position, error.message)]
    return [Problem(node.keys[name], f"unknown key '{name}'{suggest(name, known)}") for name in unknown]


def _message(error: ValidationError, node: Node) -> str:
    keyword, schema, value = str(error.validator), _schema_of(error), error.instance
    if keyword in schema.get("x-errors", ()):
        return str(schema["x-errors"][keyword]).format(found=node.shape, value=value)
    if keyword == "type":
        types = types_of(schema)
        expected = schema.get("x-expected") or " or ".join(_TYPE_NAMES[name] for name in types)
        advice = "; a value that holds ': ' needs quotes" if node.entries and types == ["string"] else ""
        return f"expected {expected}, not {node.shape}{advice}"
    if choices := _choices(error):
        return f"'{value}' is not allowed here{suggest(str(value), map(str, choices))}"
    if keyword == "pattern":
        return f"expected {schema.get('x-expected') or 'text that matches ' + schema['pattern']}, not {value!r}"
    if keyword == "format":
        return _FORMAT_MESSAGES[schema["format"]].format(value=value, cause=error.cause)
    if keyword in _SIZES and not value:
        return "this must not be empty"
    return _MESSAGES[keyword].format(limit=schema[keyword], value=value) if keyword in _MESSAGES else error.message


def _choices(error: ValidationError) -> list[Any]:
    if error.validator not in ("enum", "const"):
        return []
    schema = _schema_of(error)
    return list(schema["enum"]) if "enum" in schema else [schema["const"]]


def _schema_of(error: ValidationError) -> Schema:
    return error.schema if isinstance(error.schema, Mapping) else {}
