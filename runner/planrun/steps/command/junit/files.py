"""Telling which files under `junit.path` are this command's reports."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.engine.globs import paths_matching, paths_within
from planrun.errors import StepError
from planrun.host.files import next_file_time
from planrun.steps.command.junit.aside import set_aside
from planrun.steps.command.junit.reading import is_other_xml

_WILDCARD = re.compile(r"[*?]")  # not brackets, which the id of a matrix's row has
_XML = ".[xX][mM][lL]"


class ReportFiles:
    """Made before the command starts. Until the step ends, no other step starts whose path could name the same file."""

    def __init__(self, step: StepContext, written: str) -> None:
        self._step = step
        self._written = written
        self._path = Path(os.path.abspath(step.cwd / written))
        self._is_glob = bool(_WILDCARD.search(written))
        if os.path.realpath(self._path) == os.path.realpath(step.out_dir / "junit.xml"):
            message = f"`junit.path` is {written}, which is where this run writes its own report"
            raise StepError(message, remedy="Have the command write under ${{ work_dir }}. Its cases join that report.")
        step.hold(step.exclusive(f"reports {self._prefix()}*"))
        self._aside = step.hold(contextlib.ExitStack())
        if self._is_one_file():
            self._aside.enter_context(set_aside(step, Path(os.path.realpath(self._path))))
        self._before = set(self._versions().values())
        if self._before:
            next_file_time(step.scratch())  # or a report that is written again at once would look unchanged

    def written(self) -> list[tuple[Path, str]]:
        """Return the reports that are new or have changed, each with its name for messages. Call it once."""
        paths = [path for path, version in self._versions().items() if version not in self._before]
        self._aside.close()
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
        """Return a stamp for each file that changes when it is rewritten, but not when it is moved."""
        versions = {}
        for path in self._files():
            is_dangling = not os.path.exists(path)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                status = path.lstat() if is_dangling else path.stat()
                if is_dangling or stat.S_ISREG(status.st_mode):
                    stamp = status.st_mtime_ns, status.st_size, status.st_ino
                    versions[path if is_dangling else path.resolve()] = stamp
        return versions

    def _files(self) -> Iterator[Path]:
        step = self._step
        if self._is_one_file():
            yield self._path
            return
        found = [self._path]
        if self._is_glob:
            # Brackets are plain text. Those before the first wildcard are so already, if that folder exists.
            folder = os.path.dirname(_WILDCARD.split(self._written)[0])
            rest = re.sub(r"(?i)\.xml$", _XML, self._written[len(folder) :].replace("[", "[[]"))
            found = paths_matching(folder + rest, step, hidden=True) if os.path.isdir(step.cwd / folder) else []
        own = step.out_dir / "junit.xml", step.out_dir / "artifacts"  # even if it starts in that folder
        for file in paths_within(found, step, names=f"*{_XML}", through_links=True):
            if not any(map(file.is_relative_to, own)):
                yield file

    def _name(self, path: Path) -> str:
        folder = self._step.cwd.resolve()
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)
