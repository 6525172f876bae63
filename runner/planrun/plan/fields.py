"""Shorthand for schema fragments. Every key has a description and an example, which editors and the reference show.

Beyond JSON Schema's own keywords:
- `"format": "regex"`, `"duration"` or `"version-range"` is checked when the plan loads.
- `"x-wrap": true` on an array lets one item stand for a list of it; the kind always gets a list.
- `"x-arithmetic": true` on a number also takes arithmetic over whole numbers; the kind gets its result.
- `"x-script": true` on a string gives the kind a Script, whose references are kept apart from its text.
- `"x-source": true` on a string marks Python source, into which text from outside the plan never enters as code.
- `"x-condition": true` takes a condition, as in `when`, and gives the kind whether it holds.
- `"x-file"` on a string is a schema. The string names a YAML file, and the kind gets what that holds.
- `"x-expected"` says what a `pattern` asks for, in errors.
- `"x-errors"` replaces the whole error, by keyword. `{value}` is the value, and `{found}` what it looks like.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Schema = Mapping[str, Any]
STRING: Schema = {"type": "string"}
TEXT: Schema = {**STRING, "minLength": 1}
SOURCE: Schema = {"x-source": True}


def field(types: str | list[str], description: str, example: Any, **keywords: Any) -> dict[str, Any]:
    return {"type": types, "description": description, "examples": [example], **keywords}


def regex_field(description: str, example: str) -> dict[str, Any]:
    return field("string", description, example, format="regex", minLength=1)


def record(
    description: str, example: Any, properties: Mapping[str, Schema], required: Sequence[str] = (), **keywords: Any
) -> dict[str, Any]:
    """Describe a mapping with these keys and no others."""
    if required:
        keywords["required"] = list(required)
    return field("object", description, example, properties=dict(properties), additionalProperties=False, **keywords)


def mapping_of(description: str, example: Any, values: Schema = STRING, **keywords: Any) -> dict[str, Any]:
    """Describe a mapping whose keys the user chooses."""
    return field("object", description, example, additionalProperties=values, **keywords)


def one_or_more(description: str, example: Any, items: Schema = STRING, **keywords: Any) -> dict[str, Any]:
    """Describe a list, for which a single item may stand."""
    return field("array", description, example, items=items, **{"x-wrap": True}, **keywords)
