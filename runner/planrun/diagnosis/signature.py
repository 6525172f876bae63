"""Finding a signature in a step's output, in time that grows only with the output's length."""

from __future__ import annotations

import re
from typing import NamedTuple

from planrun.text import strip_ansi

_WARNING = re.compile(r"Warning: |\bWARN(?:ING)?\b|\bwarning(?: [A-Z#][\w-]+)? ?:|\bW\d{3,4} \d\d:")
_WARNING_PREFIX_CHARS = 400


class LineHit(NamedTuple):
    """The line in which a signature was found."""

    offset: int  # of the line in the output
    line: str
    column: int


class SearchText:
    """A step's text: its distinct lines, without colours, with single spaces between words."""

    def __init__(self, text: str) -> None:
        # PowerShell and `cmd /u` write UTF-16, which arrives with a NUL after each ASCII character.
        lines = dict.fromkeys(strip_ansi(text.replace("\0", "")).splitlines())
        self.text = "".join(" ".join(line.split()) + "\n" for line in lines)
        # Far shorter than the text, so most signatures are ruled out without a pass over all of it.
        self.vocabulary = b"\n".join(set(_words(self.text)))


class Signature:
    """Literal text within one line, in which `*` stands for anything. No input can make it backtrack."""

    def __init__(self, pattern: str) -> None:
        self.pieces = [piece for piece in " ".join(pattern.split()).split("*") if piece]
        self.length = sum(len(piece.strip()) for piece in self.pieces)
        self._words = sorted(_words(" ".join(self.pieces)), key=len, reverse=True)[:3]

    def find(self, output: SearchText, *, warnings: bool = True) -> LineHit | None:
        """Find the first line that holds the signature. Without `warnings`, what a warning quotes does not count."""
        for word in self._words:
            if word not in output.vocabulary:
                return None
        text, anchor, end = output.text, max(self.pieces, key=len), 0
        while (at := text.find(anchor, end)) >= 0:
            start, end = text.rfind("\n", 0, at) + 1, text.index("\n", at)
            line = text[start:end]
            column = self._column_in(line)
            if column >= 0 and (warnings or not _is_warning(line, column)):
                return LineHit(start, line, column)
        return None

    def _column_in(self, line: str) -> int:
        """Return where the signature starts in a line, or -1."""
        end = 0
        for piece in self.pieces:
            if (at := line.find(piece, end)) < 0:
                return -1
            end = at + len(piece)
        return line.find(self.pieces[0])


def _words(text: str) -> list[bytes]:
    """Split a text into words without their digits, since times and addresses would make each of them new."""
    return text.encode(errors="replace").translate(None, b"0123456789").split()


def _is_warning(line: str, column: int) -> bool:
    """Return whether what stands at `column` is quoted by a warning, and so is not what ended the step."""
    return _WARNING.search(line, 0, min(column, _WARNING_PREFIX_CHARS)) is not None
