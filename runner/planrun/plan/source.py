"""Putting values into Python source, so that text from outside the plan stays text."""

from __future__ import annotations

import re

from planrun.plan import scalars
from planrun.plan.nodes import Value
from planrun.plan.references import Script, Unresolvable

# A comment or a string literal, closed or not.
_TOKEN = re.compile(
    r"""\#[^\n]*
    | (?P<prefix>\b[A-Za-z]{1,2})? (?P<quote>'''|\"\"\"|'|")
      (?P<body>(?:\\.|\\\Z|[^\\])*?) (?:(?P<closed>(?P=quote))|\Z)""",
    re.VERBOSE | re.DOTALL,
)


class Foreign(str):
    """Text from --var, the environment or a step."""

    __slots__ = ()


class _Mixed(str):
    """The plan's own text, with foreign text in it."""

    parts: Script


def foreign(value: Value) -> Value:
    if isinstance(value, list):
        return [foreign(item) for item in value]
    return Foreign(value) if isinstance(value, str) else value


def joined(parts: Script) -> str:
    """Return the text with its values in it. It remembers which of them are foreign."""
    if not any(isinstance(value, (Foreign, _Mixed)) for value in parts.values):
        return parts.shown()
    text = _Mixed(parts.shown())
    text.parts = parts
    return text


def as_source(parts: Script, before: str = "") -> str:
    """Return Python source with its values in it, after the source `before`.

    In a string literal a value is escaped. Elsewhere the plan's own text is code, and foreign text must be a number or
    a name. Raises Unresolvable.
    """
    source = before + parts.texts[0]
    for value, text in zip(parts.values, parts.texts[1:], strict=True):
        source = _with_value(source, value) + text
    return source


def _with_value(source: str, value: str) -> str:
    last = next((token for token in _TOKEN.finditer(source) if token.end() == len(source)), None)
    if last and not last["quote"] and isinstance(value, (Foreign, _Mixed)):
        return source + " ".join(value.splitlines())
    if last and last["quote"] and not last["closed"]:
        prefix, braces = (last["prefix"] or "").lower(), re.sub(r"\{\{|\}\}", "", last["body"])
        if "f" not in prefix or braces.count("{") <= braces.count("}"):
            return source + _escaped(value, prefix, last["quote"])
    if isinstance(value, _Mixed):
        return as_source(value.parts, source)
    is_name = all(part.isidentifier() for part in value.split("."))
    if isinstance(value, Foreign) and value and not is_name and scalars.as_number(value) is None:
        raise Unresolvable(
            f"{str(value)!r} would be run as Python; text from --var, the environment or a step may be a number or a "
            "name there. For text, put the reference in quotes"
        )
    return source + value


def _escaped(value: str, prefix: str, quote: str) -> str:
    if "f" in prefix:
        value = value.replace("{", "{{").replace("}", "}}")
    if "r" not in prefix:
        return re.sub(r"""[\\'"\x00-\x1f]""", lambda found: f"\\x{ord(found[0]):02x}", value)
    if quote[0] in value or value.endswith("\\") or (len(quote) == 1 and re.search(r"[\r\n]", value)):
        raise Unresolvable(f"a raw string cannot hold {str(value)!r}; drop the `r` before its quote")
    return value
