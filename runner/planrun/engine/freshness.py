"""Telling the files that this run wrote from those that an earlier one left."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.engine.globs import paths_matching, paths_within
from planrun.host import WINDOWS
from planrun.host.files import next_file_time


class Freshness:
    """Judges a glob's matches. Make it before the command starts."""

    def __init__(self, step: StepContext, pattern: str) -> None:
        self._step = step
        # Whatever the command changes is fresh, whatever its time says.
        self._before = {_version(status) for _, status in self._statuses(paths_matching(pattern, step))}
        self._began = next_file_time(step.scratch()) if self._before else 0

    def any_written(self, paths: Sequence[Path], *, by_this_step: bool = False) -> bool:
        """Return whether the run wrote one of these files, or something in one of these folders."""
        return any(
            _version(status) not in self._before or (not by_this_step and self._is_of_the_run(path, status))
            for path, status in self._statuses(paths)
        )

    def _is_of_the_run(self, path: Path, status: os.stat_result) -> bool:
        step = self._step
        if step.reuse and path.is_relative_to(step.lasting_dir.parent):
            return True
        if WINDOWS:  # its ctime is the creation, and a copy may bring both times with it
            return any(step.first_file_time <= at < self._began for at in (status.st_ctime_ns, status.st_mtime_ns))
        return status.st_ctime_ns >= step.first_file_time  # `cp -p` and `tar` set the mtime back, but not the ctime

    def _statuses(self, paths: Sequence[Path]) -> Iterator[tuple[Path, os.stat_result]]:
        for path in chain(paths, paths_within(paths, self._step)):
            with contextlib.suppress(OSError):
                yield path, path.stat()
                yield path, path.lstat()


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
