"""Telling planrun's files in an output folder from the user's.

A report says whose it is. Any other file is planrun's if it is listed, and is still as planrun left it.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import zlib
from pathlib import Path

from planrun.host.files import write_atomically
from planrun.text import decode_output, strip_ansi

REPORTS = ("junit.xml", "report.json", "report.html")
JOURNAL = "bisect.json"
JOB_LOG = "slurm.log"  # what a Slurm job printed, beside its report

# What the list has beside a name, in place of a checksum.
OPEN = "open"  # it is being written, or was when planrun was killed
FOLDER = "folder"  # an output folder of its own
NO_MATCH = "none"

_LIST = ".planrun-made"
_SIGNATURES = {
    "junit.xml": re.compile(rb'<testsuites\b[^>]* name="planrun"'),
    "report.json": re.compile(rb'\A\{\s*"format":\s*\d+,\s*"plan":\s*"'),
    "report.html": re.compile(rb"<footer>planrun [^<]+</footer>"),
    JOURNAL: re.compile(rb'\A\{"digest":"[^"]*","offers":'),
}
_END_BYTES = 16 << 10  # a signature is this near to one end of its file
_RESTORING_SECONDS = 60  # a download dates its files in any order


def is_signed(path: Path) -> bool:
    """Return whether a report or a journal is one that planrun wrote. A power cut can leave it empty."""
    if path.name not in _SIGNATURES or os.path.islink(path) or not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(file.seek(0, os.SEEK_END) - _END_BYTES, 0))
        return not head or bool(_SIGNATURES[path.name].search(head + file.read()))
    return False


def checksum(path: Path) -> str:
    """Return a plain file's size and CRC, or "" for anything else."""
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        crc = 0
        while block := file.read(1 << 16):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"
    return ""


def read_list(folder: Path) -> dict[str, str]:
    """Return what planrun made in a folder: each name with its checksum, or with FOLDER."""
    try:
        lines = (folder / _LIST).read_text("utf-8", "surrogateescape").split("\n")
    except OSError:
        lines = []
    made = dict(_entry(line) for line in lines if line)
    if not lines or any(line and "\t" not in line for line in lines):  # CI's artifacts have no dot files
        made |= _named_by_report(folder)
    # 0.1.0 kept no checksums. It wrote its reports last, so a newer file is the user's.
    latest = max(_changed(folder / name) for name in REPORTS) + (0 if lines else _RESTORING_SECONDS)

    def checked(name: str, mark: str) -> str:
        path = folder / name
        if mark not in ("", OPEN, FOLDER):
            return mark
        if not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
            return ""
        if mark == FOLDER:
            return mark
        is_own = mark == OPEN or (is_signed(path) if path.name in _SIGNATURES else _changed(path) <= latest)
        return checksum(path) if is_own else ""

    return {name: known for name, mark in made.items() if _stays_inside(name) and (known := checked(name, mark))}


def write_list(folder: Path, made: dict[str, str]) -> None:
    write_atomically(folder / _LIST, _lines(made))


def add_to_list(folder: Path, made: dict[str, str]) -> None:
    with (folder / _LIST).open("ab") as file:
        file.write(_lines(made))


def delete_list(folder: Path) -> None:
    (folder / _LIST).unlink(missing_ok=True)


def _lines(made: dict[str, str]) -> bytes:
    return "".join(f"{name}\t{mark}\n" for name, mark in made.items()).encode("utf-8", "surrogateescape")


def _entry(line: str) -> tuple[str, str]:
    name, _, mark = line.partition("\t")
    return (name.removesuffix("/**"), FOLDER) if name.endswith("/**") else (name, mark)


def _named_by_report(folder: Path) -> dict[str, str]:
    if not is_signed(folder / "report.json"):
        return {}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # it is damaged
        report = json.loads((folder / "report.json").read_bytes())
        if report.get("files"):
            return {str(file["name"]): str(file["checksum"]) for file in report["files"]}
        steps = report["steps"]
        names = [name for step in steps for name in (step.get("log"), *step.get("artifacts", ())) if name]
        names += ["environment.md"] if any(step.get("kind") == "examine" for step in steps) else []
        names += (f"runs/{run['name']}/{name}" for run in report.get("runs", ()) for name in (*REPORTS[1:], JOB_LOG))
        replaced = [step["log"] for step in steps if step.get("log") and not _is_log_of(step, folder)]
        return dict.fromkeys(map(str, names), "") | dict.fromkeys(replaced, NO_MATCH)
    return {}


def _is_log_of(step: dict[str, str], folder: Path) -> bool:
    """Return whether a log holds the last word of the step's output, as the report has it."""
    last_word = "".join(step.get("output", "").split()[-1:])
    log = folder / step["log"]
    return os.path.isfile(log) and last_word in strip_ansi(decode_output(log.read_bytes()))


def _changed(path: Path) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else 0


def _stays_inside(name: str) -> bool:
    path = Path(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name
