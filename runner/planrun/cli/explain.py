"""Say why a log shows a failure, from the catalogue of known ones. Exit 0 with a hint, and 1 without."""

from __future__ import annotations

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import IO

from planrun.backends import BACKENDS
from planrun.diagnosis.catalogue import Catalogue
from planrun.diagnosis.saved_log import SavedLog
from planrun.errors import UsageError
from planrun.host.archives import BrokenArchive
from planrun.host.redaction import without_secrets
from planrun.plan.schema import SYSTEMS
from planrun.report.console import Console
from planrun.report.wording import explanation
from planrun.results import ExitCode, Hint, Status, StepResult


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a log, or - for standard input")
    add("--backend", choices=list(BACKENDS), help="of the machine that wrote the log (default: any)")
    add("--os", choices=SYSTEMS, help="of the machine that wrote the log (default: any)")
    add("--json", action="store_true", help="print the hints as a JSON list")


def main(arguments: argparse.Namespace) -> int:
    catalogue = Catalogue()
    name = "standard input" if arguments.file == "-" else arguments.file
    with _opened(arguments.file) as file:
        log = SavedLog(file)
        try:
            text = without_secrets(catalogue.excerpt(log))
        except BrokenArchive as error:
            raise UsageError(f"{name}: {error}") from None
    hints = catalogue.diagnose(text, os=arguments.os, backend=arguments.backend, kind=None)
    if log.left_closed and not hints:
        formats = " and ".join(sorted(log.left_closed))
        raise UsageError(f"{name}: {formats} cannot be read; give the log as text, gzip or zip")
    if arguments.json:
        print(json.dumps([asdict(hint) for hint in hints], indent=2))
    else:
        Console(sys.stdout, sys.stderr).say("\n\n".join(map(_paragraph, hints)) or f"{name}: no known failure")
    return ExitCode.GOOD if hints else ExitCode.FAILED


@contextlib.contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    """Open a file, or a copy of what comes through a pipe, since a zip file is read from its end."""
    with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


def _paragraph(hint: Hint) -> str:
    """Lay a hint out as a run does under a red step."""
    lines = explanation(StepResult(hint.id, Status.FAILED, output=hint.evidence, hints=[hint]))
    return hint.id + "\n" + textwrap.indent("\n".join(lines), "  ")
