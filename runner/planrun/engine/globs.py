"""Finding the files that a step names by a glob or a folder."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from planrun.engine.context import StepContext

_ANY_DEPTH = "**"
_WILDCARD = re.compile(r"[*?[]")


def paths_matching(pattern: str, step: StepContext, *, hidden: bool = False) -> list[Path]:
    """Return a glob's matches, dangling links among them. With `hidden`, wildcards match a leading dot too.

    As much of the pattern as exists is taken as it is, so that brackets in a folder's name are no glob.
    """
    if os.path.lexists(step.cwd / pattern):
        return [step.cwd / pattern]
    head = Path(pattern)
    while not os.path.isdir(step.cwd / head) and head != head.parent:
        head = head.parent
    parts = Path(pattern).relative_to(head).parts
    return sorted(set(_walk([step.cwd / head], parts, step, hidden=hidden, through_links=True)))


def paths_within(
    found: Iterable[Path], step: StepContext, *, names: str = "*", through_links: bool = False
) -> Iterator[Path]:
    """Yield the files that a glob found, and what has such `names` at any depth in the folders that it found."""
    paths = [Path(os.path.abspath(path)) for path in found]
    yield from (path for path in paths if not os.path.isdir(path))
    folders = list(filter(os.path.isdir, paths))
    yield from sorted(_walk(folders, (_ANY_DEPTH, names), step, hidden=True, through_links=through_links))


def describe_dangling(link: Path) -> str:
    """Say where a dangling link points."""
    return f"{link} is a dangling link to {os.readlink(link)}"


def _walk(
    roots: Sequence[Path], parts: Sequence[str], step: StepContext, *, hidden: bool, through_links: bool
) -> Iterator[Path]:
    """Yield what a glob's parts match under the roots. Each folder is read once for each part, however it is reached.

    No wildcard leads into the run's own folders, since its reports are changing and its scratch files are unredacted.
    """
    checkpoint = step.checkpoint("looking for files")
    own = {os.path.realpath(folder) for folder in (step.out_dir, step.work_dir.parent)}
    seen: set[tuple[str, int]] = set()
    waiting = deque((root, 0) for root in roots)
    while waiting:
        checkpoint()
        path, index = waiting.popleft()
        if index == len(parts):
            yield path
            continue
        real = os.path.realpath(path)
        if (real, index) in seen:
            continue
        seen.add((real, index))
        is_deep = parts[index] == _ANY_DEPTH
        if is_deep:
            waiting.appendleft((path, index + 1))
        for child in _children(path, parts[index], hidden):
            below = child, index if is_deep else index + 1
            if not os.path.isdir(child):
                if index + 1 == len(parts):
                    yield child
            elif (target := os.path.realpath(child)) in own:
                continue
            elif not child.is_symlink():
                waiting.appendleft(below)
            elif not is_deep or (through_links and not Path(real).is_relative_to(target)):  # not back up
                waiting.append(below)  # last, so that a folder is found under its own name if it has one


def _children(folder: Path, part: str, hidden: bool) -> list[Path]:
    if not _WILDCARD.search(part):
        return [folder / part] if os.path.lexists(folder / part) else []
    try:
        names = fnmatch.filter(os.listdir(folder), part)
    except OSError:  # it has gone, or is another user's
        return []
    return [folder / name for name in sorted(names) if hidden or part[0] == "." or name[0] != "."]
