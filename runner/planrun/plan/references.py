"""Finding `${{ }}` in text."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from planrun.errors import PlanrunError

# `$${{` is the way to write a literal `${{`.
_MARKER = re.compile(r"\$(\$\{\{)|\$\{\{(?:([^\n]*?)\}\})?")
# Text in quotes, or a reference, whose row may hold anything. Then `||` or the end.
_OPERAND = re.compile(r"\s*(?:'((?:[^']|'')*)'\s*|((?:\[[^\[\]]*\]|[^|'\"\[])+))(\|\||$)")


class Unresolvable(PlanrunError):
    """A reference or a condition makes no sense. Whoever knows the position adds it."""


class NotYetKnown(PlanrunError):
    """A reference can only be resolved once the step starts."""


def not_yet_known(*_: object) -> str:
    """Stand in for a lookup while the plan loads."""
    raise NotYetKnown


class Script(NamedTuple):
    """Code whose values stay outside it: `values[i]` belongs between `texts[i]` and `texts[i + 1]`."""

    texts: tuple[str, ...]
    values: tuple[str, ...] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the values mean the same in any language, so that `shown` is safe to paste."""
        return all(re.fullmatch(r"[\w./:=+-]+", value) for value in self.values)

    def shown(self) -> str:
        """Return the code with its values in it: for people to read, never to run."""
        return "".join(text + value for text, value in zip(self.texts, (*self.values, ""), strict=True))


class Quoted(NamedTuple):
    """Text that stands as a fallback: the `'x'` of `${{ vars.a || 'x' }}`."""

    text: str


class Template(NamedTuple):
    """A scalar's text, cut at its references. Each may have fallbacks."""

    texts: tuple[str, ...]
    references: tuple[str, ...]

    @property
    def is_one_reference(self) -> bool:
        return self.texts == ("", "")


@lru_cache(maxsize=4096)
def parse_template(text: str) -> Template:
    """Cut text at its references. Raises Unresolvable for one that is not closed."""
    texts, references, end = [""], [], 0
    for marker in _MARKER.finditer(text):
        texts[-1] += text[end : marker.start()] + (marker[1] or "")
        end = marker.end()
        if marker[1]:
            continue
        if marker[2] is None:
            raise Unresolvable("'${{' is not closed by '}}'; write '$${{' to mean it as text")
        references.append(marker[2].strip())
        texts.append("")
    texts[-1] += text[end:]
    return Template(tuple(texts), tuple(references))


@lru_cache(maxsize=4096)
def operands(expression: str) -> tuple[str | Quoted, ...]:
    """Split `a || b || 'text'` into its references and its text."""
    if "||" not in expression:
        return (expression,)
    found: list[str | Quoted] = []
    start = 0
    while operand := _OPERAND.match(expression, start):
        quoted, reference, separator = operand.groups()
        found.append(reference.strip() if quoted is None else Quoted(quoted.replace("''", "'")))
        if not separator:
            return tuple(found)
        start = operand.end()
    raise Unresolvable("each side of '||' is a reference, or text in single quotes")
