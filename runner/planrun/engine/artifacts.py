"""Copying a step's files into the output folder, less their secrets."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from planrun.engine.context import StepContext
from planrun.engine.globs import describe_dangling, paths_matching, paths_within
from planrun.host.archives import BLOCK_BYTES, BrokenArchive, container_of, unpacked
from planrun.host.redaction import PieceStream, Redactor
from planrun.text import list_names, plural

_SNIFFED_BYTES = 8000
_OVERLAP_BYTES = 4096  # so that no secret falls between two blocks


def keep_artifacts(step: StepContext, patterns: Sequence[str], redactor: Redactor) -> tuple[list[str], list[str]]:
    """Copy the files. Text is redacted, and any other file that holds a secret is withheld. Raises OSError.

    Return the copies' names in the output folder, and remarks on what is missing, withheld or changed.
    """
    kept, remarks = [], []
    withheld: list[str] = []
    redacted: list[str] = []
    paths: dict[Path, None] = {}
    for pattern in filter(None, patterns):
        found = dict.fromkeys(paths_within(paths_matching(pattern, step), step))
        remarks += [] if found else [f"no artifact matches {pattern}"]
        paths |= found
    if dangling := [path for path in paths if path.is_symlink() and not os.path.exists(path)]:
        others = f", and {plural(len(dangling) - 1, 'other link')} like it" if dangling[1:] else ""
        remarks.append(f"left out of the artifacts: {describe_dangling(dangling[0])}{others}")
    for file in filter(os.path.isfile, paths):
        bases = [base for base in (step.cwd, step.work_dir) if file.is_relative_to(base)]
        name = file.relative_to(max(bases, key=lambda folder: len(folder.parts), default=file.parent)).as_posix()
        with file.open("rb") as source:
            copy, is_changed = _copy(source, name, step, redactor)
        kept += [copy] if copy else []
        if is_changed:
            (redacted if copy else withheld).append(name)
    if redacted:
        remarks.append(f"secrets are redacted in {list_names(redacted)}")
    if withheld:
        remarks.append(f"withheld from the artifacts, for a secret that cannot be redacted: {list_names(withheld)}")
    return kept, remarks


def _copy(source: BinaryIO, name: str, step: StepContext, redactor: Redactor) -> tuple[str, bool]:
    """Return the name of the copy, or "" if the file is withheld, and whether it held a secret."""
    start = source.read(_SNIFFED_BYTES)
    is_text = b"\0" not in start and not container_of(start)
    if not is_text and _holds_secret(source, redactor):
        return "", True
    source.seek(0)
    safe_name = redactor.text(name).replace("***", "redacted")  # Windows takes no * in a name
    target, copy = step.new_output_file(f"artifacts/{step.lasting_dir.name}/{safe_name}")
    changes = set()

    def write(piece: bytes) -> None:
        target.write(redacted := redactor.data(piece))
        changes.add(redacted != piece)

    with target:
        if is_text:
            stream = PieceStream(redactor, write)
            while block := source.read(BLOCK_BYTES):
                stream.write(block)
            stream.flush(line_end=b"")
        else:
            shutil.copyfileobj(source, target)
    return copy, any(changes)


def _holds_secret(source: BinaryIO, redactor: Redactor) -> bool:
    source.seek(0)
    before = b""
    with contextlib.suppress(BrokenArchive):  # nobody else can read the rest either
        for _, block in unpacked(source) if redactor.knows_secrets else ():
            if redactor.is_in_binary(before + block):
                return True
            before = block[-_OVERLAP_BYTES:]
    return False
