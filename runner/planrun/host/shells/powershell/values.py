"""Referring to a value so that PowerShell takes it as one string, or refusing to. This needs no PowerShell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count

from planrun.host.shells import UnsafeValue, value_variable

_VALUE = "\0"
# PowerShell also takes typographic quotes.
_SINGLE, _DOUBLE = "'\u2018\u2019\u201a\u201b", '"\u201c\u201d\u201e'

_CODE = re.compile(
    rf"""(?P<comment><\#.*?(?:\#>|\Z)|(?<![^\s;(){{}}|&,=])\#[^\n]*)
    |(?P<literal_block>@[{_SINGLE}][ \t]*\n.*?(?:\n[{_SINGLE}]@|\Z))
    |(?P<block>@[{_DOUBLE}][ \t]*\n)
    |(?P<literal>[{_SINGLE}](?:[^{_SINGLE}]|[{_SINGLE}]{{2}})*(?P<closed>[{_SINGLE}])?)
    |(?P<string>[{_DOUBLE}])
    |(?P<verbatim>(?<=\s)--%[^\n|]*)
    |(?P<name>\$\{{[^}}]*\}}?)
    |(?P<value>\0[\0\w./\\:=@%+*?~-]*)
    |`[^\0]|.""",
    re.DOTALL | re.VERBOSE,
)
_IN_STRING = re.compile(rf"`.|\$\{{[^}}]*\}}?|\$\(|[{_DOUBLE}]{{2}}|.", re.DOTALL)
_IN_BLOCK = re.compile(rf"`[^\n]|\$\{{[^}}]*\}}?|\$\(|\n[{_DOUBLE}]@|.", re.DOTALL)
_ENDS_STRING = re.compile(rf"[{_DOUBLE}]|\n[{_DOUBLE}]@")
_STARTS_STATEMENT = re.compile(r"(?:\A|[;{|]|&&|(?<![`,(=+])\n)\s*\Z")
_JOINS_FROM_THE_LEFT = re.compile(rf"(?:[`${_SINGLE}{_DOUBLE})}}]|(?<!\w)@)\Z")
_REFUSED = {
    "literal": "in a string that nothing closes",
    "literal_block": "in a single-quoted here-string",
    "verbatim": "after --%",
    "name": "in a variable's name",
}
_MAX_DEPTH = 50


def with_references(texts: Sequence[str]) -> str:
    """Return the script with each value read from its variable inside a double-quoted string."""
    if any(_VALUE in text for text in texts):
        raise UnsafeValue("in a script that holds a NUL character")
    if len(texts) == 1:
        return texts[0]
    indices = count()
    quoted = _Quoter(_VALUE.join(texts).replace("\r\n", "\n")).code(depth=0)
    return re.sub(_VALUE, lambda _: f"${{env:{value_variable(next(indices))}}}", quoted)


def literal(value: str) -> str:
    """Quote a value as one string."""
    return "'" + re.sub(f"[{_SINGLE}]", r"\g<0>\g<0>", value) + "'"


class _Quoter:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def code(self, depth: int) -> str:
        """Rewrite the code up to the end of the script or, inside a string's `$(`, up to its `)`."""
        if depth > _MAX_DEPTH:
            raise UnsafeValue("in a script whose strings nest so deeply")
        result = ""
        seen = "(" if depth else ""  # the result, less comments
        brackets = 0
        while found := _CODE.match(self._text, self._at):
            self._at = found.end()
            piece = self._piece(found, seen, depth)
            result += piece
            seen += "" if found.lastgroup == "comment" else piece
            brackets += {"(": 1, ")": -1}.get(found[0], 0)
            if depth and brackets < 0:
                break
        return result

    def _piece(self, found: re.Match[str], seen: str, depth: int) -> str:
        kind, text = found.lastgroup, found[0]
        if kind in ("string", "block"):
            return text + self._string(_IN_STRING if kind == "string" else _IN_BLOCK, depth)
        if _VALUE not in text or kind == "comment":
            return text
        if kind == "literal" and found["closed"]:
            inner = re.sub(f"[{_SINGLE}]([{_SINGLE}])", r"\1", text[1:-1])
            return '"' + re.sub(f"[`${_DOUBLE}]", r"`\g<0>", inner) + '"'
        if kind != "value":
            raise UnsafeValue(_REFUSED[str(kind)])
        if _STARTS_STATEMENT.search(seen):
            raise UnsafeValue("at the start of a statement (put & before it to run it, or quote it)")
        if _JOINS_FROM_THE_LEFT.search(seen) or self._text[self._at : self._at + 1] not in " \t\n;,|&)}]>":
            raise UnsafeValue("directly beside a quote, a bracket or a $ (quote the whole word)")
        return f'"{text}"'

    def _string(self, pieces: re.Pattern[str], depth: int) -> str:
        result = ""
        while found := pieces.match(self._text, self._at):
            self._at, text = found.end(), found[0]
            if _VALUE in text and text != _VALUE:
                raise UnsafeValue("directly after a backtick" if text[0] == "`" else _REFUSED["name"])
            if text == "$" and self._text.startswith(_VALUE, self._at):
                text = "`$"
            result += text + (self.code(depth + 1) if text == "$(" else "")
            if _ENDS_STRING.fullmatch(text) and (pieces is _IN_STRING or len(text) > 1):
                break
        return result
