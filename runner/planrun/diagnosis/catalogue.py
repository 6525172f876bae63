"""Saying why a step failed, from a catalogue of failures that people have reported."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from planrun.diagnosis.hint_file import Entry, read_entries, read_trusted_entries
from planrun.diagnosis.signature import LineHit, SearchText, Signature
from planrun.errors import PlanError, Problem
from planrun.results import Hint
from planrun.text import suggest

MAX_HINTS = 3
_EVIDENCE_CHARS = 300
_SHIPPED_DIR = Path(__file__).with_name("entries")
# Signs of the system or backend that a log comes from. CUDA has no signs, since torch uses its name on every GPU.
_SIGNS = {
    name: [Signature(sign) for sign in signs.split()]
    for name, signs in {
        "windows": r"\site-packages\ :\Users\ [WinError .dll",
        "rocm": "+rocm /opt/rocm _rocm_sdk amdgpu Radeon gfx9 gfx1 HIP*rror hipError ROCm*error: RCCL .hip _hip.so",
        "xpu": "+xpu /oneapi/",
    }.items()
}


class _Match(NamedTuple):
    entry: Entry
    found: LineHit
    own: bool  # from the user's files
    likely: bool  # meant for the machine that the text seems to come from
    length: int  # of the signature that matched


class Catalogue:
    """The user's entries, then the shipped ones. It never changes, so threads can share it."""

    def __init__(self, own_files: Sequence[Path] = ()) -> None:
        """Read the user's files, or raise PlanError with all their faults. The shipped ones are read on first use."""
        self._own = _read_own(own_files)

    @property
    def entries(self) -> list[Entry]:
        return [*self._own.values(), *(entry for entry in _shipped() if entry.id not in self._own)]

    def diagnose(self, text: str, *, os: str | None, backend: str | None, kind: str | None) -> list[Hint]:
        """Return the known causes that a red step's text shows. An unknown failure gets none.

        None stands for any system, backend or kind. Where a line then means one thing here and another there, the
        rest of the text decides.
        """
        output = SearchText(text)
        likely_os = os or _if_seen(output, "windows") or "linux"
        likely_backend = backend or _if_seen(output, "rocm") or _if_seen(output, "xpu") or "cuda"
        matches = []
        for entry in self.entries:
            if entry.applies(os, backend, kind) and (hit := entry.find(output)):
                signature, found = hit
                likely = entry.applies(likely_os, likely_backend, kind)
                matches.append(_Match(entry, found, own=entry.id in self._own, likely=likely, length=signature.length))
        best = _most_specific(matches)[:MAX_HINTS]
        return [Hint(entry.id, entry.cause, entry.remedy, _evidence(found), entry.source) for entry, found, *_ in best]

    def excerpt(self, pieces: Iterable[str]) -> str:
        """Cut a text of any length down to the lines that decide its diagnosis: the first for each signature."""
        sought = [(signature, entry.warnings) for entry in self.entries for signature in entry.match]
        sought += [(signature, True) for entry in self.entries for signature in (*entry.alongside, *entry.unless)]
        sought += [(sign, True) for signs in _SIGNS.values() for sign in signs]
        lines = []
        for output in map(SearchText, pieces):
            hits = [signature.find(output, warnings=warnings) for signature, warnings in sought]
            lines += [line for _, line in sorted({(hit.offset, hit.line) for hit in hits if hit})]
            sought = [search for search, hit in zip(sought, hits, strict=True) if not hit]
        return "\n".join(lines)


def _if_seen(output: SearchText, name: str) -> str | None:
    """Return the name of a system or backend if the output has a sign of it."""
    return name if any(sign.find(output) for sign in _SIGNS[name]) else None


def _most_specific(matches: list[_Match]) -> list[_Match]:
    """Return at most one match for each line, without those that another match explains.

    The user's own entries come first, and then the order is the output's.
    """
    causes = [match for match in matches if not any(_explains(other, match) for other in matches)]
    by_line: dict[int, _Match] = {}
    for match in sorted(causes, key=_precedence):
        by_line.setdefault(match.found.offset, match)
    return sorted(by_line.values(), key=lambda match: (not match.own, match.found.offset))


def _precedence(match: _Match) -> tuple[bool, bool, bool, int]:
    return not match.own, not match.likely, not match.entry.alongside, -match.length


def _explains(cause: _Match, symptom: _Match) -> bool:
    """Return whether one match makes another redundant. A shipped entry never silences one of the user's."""
    return cause is not symptom and symptom.entry.id in cause.entry.instead_of and (cause.own or not symptom.own)


def _evidence(found: LineHit) -> str:
    """Return the line that matched, or of a long one the part around the match."""
    if len(found.line) <= _EVIDENCE_CHARS:
        return found.line
    start = max(0, min(found.column - 40, len(found.line) - _EVIDENCE_CHARS))
    end = start + _EVIDENCE_CHARS
    return ("..." if start else "") + found.line[start:end] + ("..." if end < len(found.line) else "")


@cache
def _shipped() -> tuple[Entry, ...]:
    return tuple(entry for path in sorted(_SHIPPED_DIR.glob("*.yaml")) for entry in read_trusted_entries(path))


def _read_own(files: Sequence[Path]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    problems: list[Problem] = []
    for path in dict.fromkeys(Path(abspath(file)) for file in files):
        try:
            in_file = read_entries(path)
        except PlanError as error:
            problems += error.problems
            continue
        for entry in in_file:
            if (first := entries.setdefault(entry.id, entry)) is not entry:
                problems.append(Problem(entry.position, f"the id '{entry.id}' is already used at {first.position}"))
    # An id may be missing only because its file could not be read.
    problems = problems or [problem for entry in entries.values() for problem in _check(entry, entries)]
    if problems:
        raise PlanError(problems)
    return entries


def _check(entry: Entry, own: dict[str, Entry]) -> list[Problem]:
    """Find what no schema can: a sample that does not match, and ids that name no entry."""
    faults = []
    if entry.sample and not entry.disabled and not entry.find(SearchText(entry.sample)):
        faults.append(f"the entry '{entry.id}' does not match its own sample")
    if entry.instead_of or (entry.disabled and not entry.match):
        known = {other.id for other in (*_shipped(), *own.values()) if other.match}
        named = entry.instead_of if entry.match else (entry.id,)
        faults += [f"no entry has the id '{name}'{suggest(name, sorted(known))}" for name in named if name not in known]
    return [Problem(entry.position, fault) for fault in faults]
