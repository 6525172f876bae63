"""Telling the files that this run wrote from those that an earlier one left."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.engine.globs import paths_matching, paths_within
from planrun.host import WINDOWS

_FILE_CLOCK_SECONDS = 0.02  # file times come from a coarser clock than time.time()


class Freshness:
    """Judges a glob's matches. Make it before the command starts."""

    def __init__(self, step: StepContext, pattern: str) -> None:
        self._step = step
        # A file server's clock may be behind ours, so whatever the command changes is fresh, whatever its time says.
        self._before = {_version(status) for _, status in self._statuses(paths_matching(pattern, step))}

    def any_written(self, paths: Sequence[Path], *, by_this_step: bool = False) -> bool:
        """Return whether the run wrote one of these files, or something in one of these folders."""
        step = self._step
        since = time.time() - (time.monotonic() - (step.began if by_this_step else step.runtime.began))
        return any(
            _version(status) not in self._before
            or _changed_at(status) >= since
            or (step.reuse and not by_this_step and path.is_relative_to(step.runtime.lasting_dir))
            for path, status in self._statuses(paths)
        )

    def _statuses(self, paths: Sequence[Path]) -> Iterator[tuple[Path, os.stat_result]]:
        for path in chain(paths, paths_within(paths, self._step)):
            with contextlib.suppress(OSError):
                yield path, path.stat()
                yield path, path.lstat()


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _changed_at(status: os.stat_result) -> float:
    """Return the latest that a file may have changed. `cp -p` and `tar` set its mtime back, but not its ctime."""
    recorded = max(status.st_ctime, status.st_mtime) if WINDOWS else status.st_ctime  # on Windows, its creation
    return recorded + (1 if recorded.is_integer() else _FILE_CLOCK_SECONDS)  # Lustre keeps whole seconds
