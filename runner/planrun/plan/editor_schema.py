"""plan.schema.json, made from the same fragments that the loader checks against."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from planrun.plan.compiled import Subschema, target_of, types_of
from planrun.plan.fields import Schema
from planrun.plan.model import KindShape
from planrun.plan.schema import CONDITION, INCLUDE_KEYS, PART_KEYS, PHASES, PLAN_KEYS, STEP_KEYS

_REFERENCE = {"$ref": "#/$defs/reference"}
_STEP_LIST = {"type": ["array", "null"], "items": {"$ref": "#/$defs/step"}}
_ANNOTATIONS = ("description", "examples", "default")
# A `$ref`'s target is written out among our own definitions, so the keywords that name it are dropped.
_DROPPED = (*_ANNOTATIONS, "format", "$defs", "definitions", "$id", "$anchor", "$schema")
_ONE_SCHEMA = ("items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "contains", "then", "else")
_LIST_OF_SCHEMAS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_TESTS = ("if", "not", "propertyNames")  # making these lenient would change what they test


def editor_schema(kinds: Mapping[str, KindShape]) -> dict[str, Any]:
    """Return the JSON Schema of a plan's or a part's file."""
    definitions: dict[str, Any] = {"reference": {"type": "string", "pattern": r"\$\{\{.*\}\}"}}

    def written(schema: Schema, name: str) -> Any:
        return _Fragment(schema, name, definitions).written(schema, lenient=True)

    def shared(keys: Mapping[str, Schema], group: str) -> dict[str, Any]:
        """Return references to these keys' schemas, each of which is written once."""
        found = {}
        for name, schema in keys.items():
            fragment = written(schema, f"{group}.{name}")
            title = name if definitions.get(name, fragment) == fragment else f"{group}.{name}"
            definitions[title] = fragment
            found[name] = {"$ref": f"#/$defs/{title}"}
        return found

    definitions["condition"] = written(CONDITION, "condition")
    common = shared(STEP_KEYS, "step")
    shapes = {name: shared({name: kind.schema, **kind.options}, name) for name, kind in kinds.items()}
    allowed = {name: {**dict.fromkeys(common, True), **own} for name, own in shapes.items()}
    allowed["include"] = shared(INCLUDE_KEYS, "include")
    definitions["step"] = {
        "type": "object",
        "properties": {**common, **{name: keys[name] for name, keys in allowed.items()}},
        "anyOf": [{"required": [name]} for name in allowed],
        "allOf": [
            {"if": {"required": [name]}, "then": {"properties": keys, "additionalProperties": False}}
            for name, keys in allowed.items()
        ],
    }
    top = {
        name: {**schema, **_STEP_LIST} if name in (*PHASES, "steps") else written(schema, name)
        for name, schema in {**PLAN_KEYS, **PART_KEYS}.items()
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A planrun plan, or a part of one",
        "type": "object",
        "properties": top,
        "patternProperties": {"^x-": {"description": "A place to keep YAML anchors.", "examples": [{"timeout": 60}]}},
        "additionalProperties": False,
        "$defs": definitions,
    }


class _Fragment:
    """Rewrites the schema of one key for an editor, which sees 3.10 as a number and a reference as text."""

    def __init__(self, root: Schema, name: str, definitions: dict[str, Any]) -> None:
        self._root = root
        self._name = name
        self._definitions = definitions
        self._titles: dict[tuple[str, bool], str] = {}

    def written(self, schema: Subschema, lenient: bool) -> Any:
        if isinstance(schema, bool):
            return schema
        notes = {key: schema[key] for key in _ANNOTATIONS if key in schema}
        if "x-condition" in schema:
            return {**notes, "$ref": "#/$defs/condition"}
        kept = {key: value for key, value in schema.items() if key not in _DROPPED and not key.startswith("x-")}
        plain = {key: self._keyword(key, value, lenient) for key, value in kept.items()}
        if plain.get("oneOf") != kept.get("oneOf"):  # branches that take more can overlap
            plain["allOf"] = [*plain.get("allOf", ()), {"anyOf": plain.pop("oneOf")}]
        forms = _forms(plain, schema) if lenient else [plain]
        return {**notes, **(forms[0] if len(forms) == 1 else {"anyOf": forms})}

    def _keyword(self, key: str, value: Any, lenient: bool) -> Any:
        if key == "$ref":
            return f"#/$defs/{self._title(value, lenient)}"
        if key in _ONE_SCHEMA or key in _TESTS:
            return self.written(value, lenient and key not in _TESTS)
        if key in _LIST_OF_SCHEMAS:
            return [self.written(part, lenient) for part in value]
        if key in _SCHEMAS_BY_NAME:
            return {name: self.written(part, lenient) for name, part in value.items()}
        return value

    def _title(self, reference: str, lenient: bool) -> str:
        if (reference, lenient) not in self._titles:
            title = self._titles[reference, lenient] = f"{self._name}.{len(self._titles) + 1}"
            self._definitions[title] = self.written(target_of(reference, self._root), lenient)
        return self._titles[reference, lenient]


def _forms(plain: dict[str, Any], schema: Schema) -> list[Any]:
    """Return the ways in which YAML can hold a value that planrun takes by this schema."""
    types = types_of(plain)
    takes_any_text = (not types or "string" in types) and not plain.keys() & {"enum", "const", "pattern"}
    may_be_empty = not plain.keys() & {"minProperties", "minItems", "minLength"}
    may_be_empty &= "required" not in plain or "string" in types
    may_be_empty &= bool(re.search(plain.get("pattern", ""), ""))
    if "" in plain.get("enum", ()):
        plain = {**plain, "enum": [*plain["enum"], None]}
    if may_be_empty and {"string", "object", "array"}.intersection(types):
        types.append("null")
    if ("string" in types and not schema.get("x-arithmetic")) or schema.get("format") == "duration":
        types += ["string", "number", "boolean"]
    types = list(dict.fromkeys(types))
    forms = [{**plain, "type": types if len(types) > 1 else types[0]} if types else plain]
    if schema.get("x-wrap"):
        forms.append({"allOf": [plain.get("items", True)], "not": {"type": ["array", "null"]}})
    if schema.get("x-arithmetic"):
        forms.append({"type": "string", "pattern": r"^[-+*/%()0-9_ ]+$"})
    if not takes_any_text:
        forms.append(_REFERENCE)
    return forms
