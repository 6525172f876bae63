"""Bytes to text, and the small pieces of wording that every layer shares."""

from __future__ import annotations

import difflib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from planrun.resources import PACKAGE_DIR, SHIPPED, shipped_plans_dir

ANSI_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([0-Z])?"
_ANSI = re.compile(ANSI_ESCAPE)


def decode_output(data: bytes) -> str:
    """Read what a program printed as UTF-8. A byte that is not valid becomes U+FFFD."""
    return data.decode("utf-8", "replace")


def decode_file(data: bytes, errors: str = "replace") -> str:
    """Read a file saved as UTF-8, UTF-16 or UTF-32, with a BOM or without. A byte that is not valid becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), errors)


def contents_of(path: Path) -> bytes:
    """Return a file's bytes, or none if it is missing or cannot be read."""
    try:
        return path.read_bytes()
    except OSError:
        return b""


def strip_ansi(text: str) -> str:
    """Remove colour codes and other terminal escapes."""
    return _ANSI.sub("", text) if "\x1b" in text else text


def plural(count: int, noun: str, nouns: str = "") -> str:
    """Return "1 step" or "2,000 steps". `nouns` is for an irregular plural."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def list_names(names: Sequence[str], limit: int = 5) -> str:
    """Return "a, b and 3 more"."""
    shown = ", ".join(names[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def shortened(text: str, limit: int) -> str:
    """Return a text, or its two ends if it is over the limit."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the end of an error about an unknown name: the nearest known one, or all of them if they are few."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names[:2000]}
    if close := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"; did you mean '{by_lower_case[close[0]]}'?"
    return f"; expected one of: {', '.join(names)}" if 0 < len(names) <= 12 else ""


def shown_path(path: Path) -> str:
    """Return a path as messages show it: relative to the current folder if it is inside it, or else absolute.

    A shipped plan is shown as "planrun:parts/setup.yaml", unless it is a file of a checkout in the current folder.
    """
    absolute, shipped = Path(os.path.abspath(path)), shipped_plans_dir()
    is_nearby = absolute.is_relative_to(Path.cwd())
    if absolute.is_relative_to(shipped) and (shipped.is_relative_to(PACKAGE_DIR) or not is_nearby):
        return SHIPPED + absolute.relative_to(shipped).as_posix()
    return absolute.relative_to(Path.cwd()).as_posix() if is_nearby else str(absolute)
