"""Finding the files that a step names by a glob or a folder."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from planrun.engine.context import StepContext


def files_matching(pattern: str, folder: Path) -> list[Path]:
    """Expand a glob. A path that exists is taken as it is, so that brackets in a folder's name are no glob.

    Dangling links are among the matches.
    """
    if os.path.lexists(folder / pattern):
        return [folder / pattern]
    head = Path(pattern)
    while not (folder / head).is_dir() and head != head.parent:
        head = head.parent
    names = glob.glob(str(Path(pattern).relative_to(head)), root_dir=folder / head, recursive=True)
    return [folder / head / name for name in sorted(names)]


def describe_dangling(link: Path) -> str:
    """Say where a dangling link points."""
    return f"{link} is a dangling link to {os.readlink(link)}"


def paths_within(found: Iterable[Path], step: StepContext, *, written: str, names: str = "*") -> Iterator[Path]:
    """Give the files that a glob found, and what has such `names` in the folders that it found.

    A wide glob must not sweep up the run's own reports, which are changing, or its unredacted scratch files. So it
    enters their folders only if it is `written` to start there.
    """
    start = Path(os.path.abspath(step.cwd / written))
    own = [folder for folder in (step.runtime.out_dir, step.work_dir.parent) if not start.is_relative_to(folder)]
    for path in (Path(os.path.abspath(path)) for path in found):
        for file in sorted(path.rglob(names)) if path.is_dir() else [path]:
            if not any(file.is_relative_to(folder) for folder in own):
                yield file
