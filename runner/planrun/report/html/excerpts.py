"""How much of a run's logs and other long text a page embeds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from planrun.results import StepResult
from planrun.text import decode_output, strip_ansi

LINE_CHARACTERS = 600
_LAST_LINES = 12
_PAGE_BYTES = 4 << 20
_RED_STEP_BYTES = 256 << 10
_OTHER_STEP_BYTES = 32 << 10
_FILE_COST = 8 << 10  # so that thousands of tiny logs are not all opened
_FREE_CHARACTERS = 300  # what a text may show once the budget is spent


class Excerpt(NamedTuple):
    text: str
    whole: bool


class Excerpts:
    """Shares out one page's size limit for long text, in the order of the calls. Ask for the red steps first."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._left = _PAGE_BYTES

    def text(self, text: str, limit: int = _OTHER_STEP_BYTES) -> str:
        if not text:
            return ""
        text = clip(text, self._allowance(limit))
        self._left -= len(text)
        return text

    def log(self, step: StepResult) -> Excerpt:
        """Return the start and the end of the log, or else the end of the output that the report holds."""
        limit = self._allowance(_RED_STEP_BYTES if step.status.is_red else _OTHER_STEP_BYTES)
        if step.log and self._left >= _FILE_COST and (excerpt := self._read(step.log, limit)):
            self._left -= max(len(excerpt.text), _FILE_COST)
            return excerpt
        text = _plain(step.output[-limit:])
        self._left -= len(text)
        return Excerpt(text if len(step.output) <= limit else f"[…] {text}", whole=False)

    def _allowance(self, limit: int) -> int:
        return max(min(limit, self._left), _FREE_CHARACTERS)

    def _read(self, name: str, limit: int) -> Excerpt | None:
        try:
            with open(os.path.join(self._folder, name), "rb") as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(0)
                if size <= limit:
                    return Excerpt(_decoded(file.read(limit)), whole=True)
                head = file.read(limit // 4)
                file.seek(size - limit + len(head))
                tail = file.read(limit - len(head))
        except (OSError, ValueError):
            return None
        gap = f"\n\n[… {size - limit:,} bytes left out …]\n\n"
        return Excerpt(_decoded(head) + gap + _decoded(tail), whole=False)


def clip(text: str, limit: int = LINE_CHARACTERS) -> str:
    """Cut the middle out of a long text, since a traceback says most at its end and a compiler at its start."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [… {len(text) - limit:,} characters left out …] {text[-(limit // 2) :]}"
    return _plain(text)


def last_lines(output: str) -> str:
    lines = _plain(output[-4000:]).rstrip().split("\n")
    return "\n".join(lines[-_LAST_LINES:])


def _plain(text: str) -> str:
    """Return text as a terminal would leave it: no colour codes, and only the last state of a progress bar."""
    text = strip_ansi(text)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text


def _decoded(data: bytes) -> str:
    return _plain(decode_output(data))
