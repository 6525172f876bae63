"""Copying a step's files into the output folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.engine.globs import describe_dangling, files_matching, paths_within
from planrun.text import plural


def keep_artifacts(step: StepContext, patterns: Sequence[str]) -> list[str]:
    """Copy the files, and give their names in the output folder. Raises OSError."""
    kept = []
    paths = list(dict.fromkeys(_paths(step, patterns)))
    if dangling := [path for path in paths if path.is_symlink() and not os.path.exists(path)]:
        others = f", and {plural(len(dangling) - 1, 'other link')} like it" if dangling[1:] else ""
        step.warn(f"left out of the artifacts: {describe_dangling(dangling[0])}{others}")
    for file in filter(os.path.isfile, paths):
        bases = [base for base in (step.cwd, step.work_dir) if file.is_relative_to(base)]
        base = max(bases, key=lambda folder: len(folder.parts), default=file.parent)
        with file.open("rb") as source:
            target, name = step.runtime.new_file(
                f"artifacts/{step.lasting_dir.name}/{file.relative_to(base).as_posix()}"
            )
            with target:
                shutil.copyfileobj(source, target)
        kept.append(name)
    return kept


def _paths(step: StepContext, patterns: Sequence[str]) -> Iterator[Path]:
    for pattern in filter(None, patterns):
        found = files_matching(pattern, step.cwd)
        if not found:
            step.step_log.write_note(f"[planrun: no artifact matches {pattern}]")
        yield from paths_within(found, step, written=pattern)
