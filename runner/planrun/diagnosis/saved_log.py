"""Reading a log as people have saved it: packed, as JSON or XML, with its colours spelt out, or wrapped."""

from __future__ import annotations

import contextlib
import html
import json
import re
from collections.abc import Iterator
from typing import IO

from planrun.host.archives import BLOCK_BYTES, unpacked
from planrun.text import decode_file, decode_output

_OPENED = ("gzip", "zip")
_WIDEST_TERMINAL = 300
# A record, perhaps after a time, or a string of an indented one; and only if it has an escape.
_JSON_LINE = re.compile(r'^(?:[^"\n]{0,80}\{ ?| *)"(?=.*\\).*', re.MULTILINE)
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_ENTITY = re.compile(r"&(#x?\d+|quot|apos|lt);")  # the log is HTML or XML
_SPELT_ESCAPES = ("^[[", "#033[", "\\033[", "\\x1b[", "\u241b[")


class SavedLog:
    """A seekable file of any size. `left_closed` names the containers in it that could not be read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.left_closed: set[str] = set()

    def __iter__(self) -> Iterator[str]:
        """Yield its text in pieces that end with a whole line."""
        for piece in self._pieces():
            text = _with_strings_decoded(html.unescape(piece) if _ENTITY.search(piece) else piece)
            for spelt in _SPELT_ESCAPES:
                text = text.replace(spelt, "\x1b[")
            yield f"{text}\n{_unwrapped(text)}"

    def _pieces(self) -> Iterator[str]:
        rest = ""
        for container, block in unpacked(self._file, _OPENED):
            if container:
                self.left_closed.add(container)
                continue
            text = rest[-BLOCK_BYTES:] + (decode_file(block) or "\n")
            lines, _, rest = text.rpartition("\n")
            yield lines or text
            if b"\0" in block[:4]:  # this starts as UTF-16 does, but so can junk, and `>>` mixes encodings in one file
                yield decode_output(block)


def _with_strings_decoded(text: str) -> str:
    """Put the text of each string in a JSON record, or in a notebook, on lines of its own."""
    if "\\" not in text:
        return text
    return _JSON_LINE.sub(lambda line: _JSON_STRING.sub(_decoded, line[0]), text)


def _decoded(literal: re.Match[str]) -> str:
    with contextlib.suppress(ValueError):
        return f"\n{json.loads(literal[0])}\n"
    return literal[0]


def _unwrapped(text: str) -> str:
    """Return the lines that a terminal wrapped, whole. It cut them at its width, which no line exceeds."""
    lines = text.splitlines()
    width = max(map(len, lines), default=0)
    if width > _WIDEST_TERMINAL:
        return ""
    wrapped = (n for n, line in enumerate(lines) if len(line) == width or (n and len(lines[n - 1]) == width))
    return "".join(lines[n] + "\n" * (len(lines[n]) < width) for n in wrapped)
