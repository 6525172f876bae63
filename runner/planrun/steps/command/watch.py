"""Searching all of a stream's output in bounded memory."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from planrun.engine.context import StepContext
from planrun.errors import StepEnded
from planrun.host.output import as_text
from planrun.steps.command.patterns import WrittenPattern, find_all, matches_after_last_line

if TYPE_CHECKING:
    from regex import Match, Pattern

_WINDOW_BYTES = 8 << 20  # less output than this is searched as one text
_LATER_WINDOW_BYTES = 1 << 20  # small enough for the allocator to use the same memory again
_OVERLAP_BYTES = 64 << 10  # so a match up to this long is found wherever it falls
_LINE_CONTEXT = 100_000

AnySearch = TypeVar("AnySearch", bound="OutputSearch")


class OutputSearch:
    """One text's or pattern's findings. `keep` is the match that counts: first, last, or each for a subclass."""

    def __init__(self, wanted: str, *, literal: bool = False, keep: str = "first") -> None:
        self.wanted = wanted
        self.value: str | None = None
        self.line = ""  # where a literal text was found; for a pattern such as `^$`, the output's first line
        self._pattern = None if literal else WrittenPattern(wanted).compiled()
        self._keep = keep
        self._matches_blanks = self._pattern is not None and matches_after_last_line(self._pattern)

    def scan(self, text: str, step: StepContext) -> None:
        if self._matches_blanks and not self.line and (printed := text.lstrip()):
            self.value, self.line = None, printed[:_LINE_CONTEXT].partition("\n")[0]
        if self._keep == "first" and self.value is not None:
            return
        if self._pattern is None:
            if (at := text.find(self.wanted)) >= 0:
                start = max(text.rfind("\n", 0, at) + 1, at - _LINE_CONTEXT)
                self.value, self.line = self.wanted, text[start : at + _LINE_CONTEXT].partition("\n")[0]
            return
        for found in self._matches(self._pattern, text, step):
            self._take(found, step)

    def _matches(self, pattern: Pattern[str], text: str, step: StepContext) -> Iterable[Match[str]]:
        matches = self._find_all(pattern, text, step)
        if self._keep == "first":
            return islice(matches, 1)
        if self._keep != "last":
            return matches
        if tail := text.rfind("\n", 0, -_OVERLAP_BYTES) + 1:
            # Where matches are many, the last is near the end. A lone one may lie within an earlier, long match.
            latest = deque(self._find_all(pattern, text, step, tail), maxlen=2)
            if len(latest) == 2:
                return [latest[-1]]
        return deque(matches, maxlen=1)

    def _find_all(self, pattern: Pattern[str], text: str, step: StepContext, start: int = 0) -> Iterator[Match[str]]:
        """Yield each match. A blank one, which any output would give, counts only if the output is blank."""
        return (found for found in find_all(pattern, text, step, start) if not self.line or found[0].strip())

    def _take(self, found: Match[str], step: StepContext) -> None:
        self.value = (found[1] or "") if found.re.groups else found[0]


class ValueSearch(OutputSearch):
    """A search for the latest value, to which each redrawing of a progress line is a line of its own."""

    def scan(self, text: str, step: StepContext) -> None:
        asks_for_returns = re.search(r"\r|\\(r|x0[dD]|015)", self.wanted)
        super().scan(text if asks_for_returns else text.replace("\r", "\n"), step)


class Watch:
    """A sink that runs searches over what it is given.

    A sink must not raise, so a search that was cut short is kept in `ending`.
    """

    def __init__(self, step: StepContext, stream: str) -> None:
        self.ending: StepEnded | None = None
        self._step = step
        self.stream = stream
        self._searches: list[OutputSearch] = []
        self._window = bytearray()
        self._limit = _WINDOW_BYTES
        self._is_new = True

    def add(self, search: AnySearch) -> AnySearch:
        self._searches.append(search)
        return search

    def write(self, data: bytes) -> None:
        if not self._searches:
            return
        self._window += data
        self._is_new = True
        if len(self._window) < self._limit:
            return
        self._limit = _LATER_WINDOW_BYTES
        end = self._cut_before(len(self._window))
        self._scan(bytes(self._window[:end]))
        del self._window[: self._cut_before(end - _OVERLAP_BYTES)]

    def catch_up(self) -> None:
        """Search what has arrived since the last time."""
        if self._is_new and self._searches:
            self._scan(bytes(self._window))
        self._is_new = False

    def close(self) -> None:
        """Search the rest, and nothing that comes later."""
        self.catch_up()
        self._searches = []
        self._window.clear()

    def _cut_before(self, end: int) -> int:
        """Find a line's end, so that ^ and $ keep their meaning, or at least a word's, so that no number is cut."""
        cuts = (self._window.rfind(mark, end - _OVERLAP_BYTES, end) + 1 for mark in (b"\n", b"\r", b" "))
        return next((cut for cut in cuts if cut), end)

    def _scan(self, data: bytes) -> None:
        text = as_text(data)
        for search in self._searches:
            try:
                search.scan(text, self._step)
            except StepEnded as ending:
                self.ending = type(ending)(
                    f"{ending.message} while searching {self.stream} for '{search.wanted}'",
                    remedy="A pattern is slow if it can match one text in many ways, as `(a+)+` and `.*.*` can.",
                )
                self._searches = []
                return
