"""The file in which a worker says what it is about to try and how that ended, so that a crash costs one case.

The runner reads it too, and writes the ending of a case that its process did not survive.
"""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any, NamedTuple

from ..search.operators import OperatorCase

RIGHT, WRONG, RAISED, CRASHED = "right", "wrong", "raised", "crashed"
REFUSED, NO_MEMORY = "refused", "no memory"
LEFT_OUT = "left out"  # it has no answer, as when its type overflows
INVALID = "invalid"  # it cannot be tried, as when the plan is wrong
FAILURES = (WRONG, RAISED, CRASHED)
_FILE = "journal.jsonl"


def patience(case: OperatorCase) -> int:
    """Return the seconds that a case may take. A library may first compile a kernel; a huge case holds others up."""
    return 20 if case.huge else 300


class Outcome(NamedTuple):
    """How a case ended."""

    status: str
    message: str = ""
    details: str = ""
    noted: dict[str, Any] = {}  # noqa: RUF012  # for the reproducer
    is_fatal: bool = False  # its process could not go on


class Entry(NamedTuple):
    case: OperatorCase
    outcome: Outcome
    seconds: float


class Journal:
    """The entries by their keys. `open` is the case that was begun and has no outcome, with its key and its time."""

    def __init__(self, folder: str | Path) -> None:
        self._path = Path(folder, _FILE)
        self.entries: dict[str, Entry] = {}
        self.open: tuple[str, OperatorCase, float] | None = None
        self._noted: dict[str, Any] = {}
        lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        for line in map(json.loads, lines):
            self._take(*line)

    def begin(self, key: str, case: OperatorCase) -> None:
        self._write("begin", [key, case])

    def note(self, noted: dict[str, Any]) -> None:
        """Add to what the open case's outcome will have noted."""
        self._write("note", noted)

    def end(self, outcome: Outcome) -> None:
        self._write("end", outcome)

    def _write(self, event: str, fields: Any) -> None:
        line = time.time(), event, fields
        with self._path.open("ab", buffering=0) as file:
            file.write(f"{json.dumps(line)}\n".encode())
        self._take(*line)

    def _take(self, when: float, event: str, fields: Any) -> None:
        if event == "begin":
            self.open, self._noted = (fields[0], OperatorCase(*fields[1]), when), {}
        elif event == "note":
            self._noted = fields
        elif self.open:
            (key, case, began), self.open, outcome = self.open, None, Outcome(*fields)
            self.entries[key] = Entry(case, outcome._replace(noted=self._noted | outcome.noted), when - began)
