"""Telling which files under `junit.path` are this command's reports."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from planrun.engine.context import POLL_SECONDS, StepContext
from planrun.engine.globs import paths_within
from planrun.errors import StepError
from planrun.steps.command.junit.reading import is_other_xml, is_report

_WILDCARD = re.compile(r"[*?]")  # not brackets, which the id of a matrix's row has

_released = threading.Condition()
_claimed: list[str] = []  # for each step that is running, what all the paths of its reports begin with


class ReportFiles:
    """Made before the command starts. Until the step ends, no other step starts whose path could name the same file."""

    def __init__(self, step: StepContext, written: str) -> None:
        self._step = step
        self._written = written
        self._path = Path(os.path.abspath(step.cwd / written))
        self._is_glob = bool(_WILDCARD.search(written))
        step.until_end.enter_context(_claim(step, self._prefix()))
        # A report of an earlier run is deleted, since some runners append. Any other file is the user's own.
        if self._is_one_file() and is_report(self._path):
            self._path.unlink()
        self._before = self._versions()

    def written(self) -> list[tuple[Path, str]]:
        """Give the reports that are new or have changed, each with its name for messages."""
        paths = [path for path, version in self._versions().items() if self._before.get(path) != version]
        if self._is_one_file():
            return [(path, self._written) for path in paths]
        return [(path, self._name(path)) for path in paths if not is_other_xml(path)]

    def _is_one_file(self) -> bool:
        return not self._is_glob and not self._path.is_dir()

    def _prefix(self) -> str:
        if not self._is_glob:
            return os.path.normcase(os.path.join(os.path.realpath(self._path), ""))
        folder, start = os.path.split(_WILDCARD.split(self._written)[0])
        return os.path.normcase(os.path.join(os.path.realpath(self._step.cwd / folder), start))

    def _versions(self) -> dict[Path, tuple[int, int, int]]:
        versions = {}
        for path in self._files():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                versions[path.resolve()] = status.st_mtime_ns, status.st_size, status.st_ino
        return versions

    def _files(self) -> Iterator[Path]:
        step = self._step
        if self._is_one_file():
            yield self._path
            return
        names = glob.glob(self._written.replace("[", "[[]"), root_dir=step.cwd, recursive=True)
        own = step.runtime.out_dir / "junit.xml", step.runtime.out_dir / "artifacts"  # even if it starts in that folder
        found = (step.cwd / name for name in sorted(names))
        for file in paths_within(found, step, written=self._written, names="*.xml"):
            if file.is_file() and not any(map(file.is_relative_to, own)):
                yield file

    def _name(self, path: Path) -> str:
        folder = self._step.cwd.resolve()
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)


@contextlib.contextmanager
def _claim(step: StepContext, prefix: str) -> Iterator[None]:
    """Wait until no other step's reports can be among these. The wait is not held against the step's time-out."""
    since = time.monotonic()
    with _released:
        while any(prefix.startswith(other) or other.startswith(prefix) for other in _claimed):
            if step.runtime.interrupts.is_set():
                raise StepError("interrupted")
            _released.wait(POLL_SECONDS)
        _claimed.append(prefix)
    step.began += time.monotonic() - since
    try:
        yield
    finally:
        with _released:
            _claimed.remove(prefix)
            _released.notify_all()
