"""The folder that receives the reports. It may be any folder of the user's, so planrun touches only what it made."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TypeVar

from filelock import FileLock, Timeout

from planrun.errors import UsageError
from planrun.host.files import write_atomically
from planrun.pipeline import made_files
from planrun.pipeline.made_files import FOLDER, NO_MATCH, OPEN, REPORTS, checksum, is_signed
from planrun.text import shown_path

_LOCK = ".planrun-lock"
_Made = TypeVar("_Made")


class OutputFolder:
    """The output folder, locked while it is entered. `waiting` is called if another run has it."""

    def __init__(self, path: Path, waiting: Callable[[str], None] = lambda message: None) -> None:
        self.path = Path(os.path.abspath(path))
        self.shown = shown_path(self.path).rstrip("/") + "/"
        self._waiting = waiting
        self._lock = FileLock(self.path / _LOCK)
        self._listing = threading.RLock()
        self._earlier: dict[str, str] = {}  # what earlier commands made, as `made_files` lists it
        self._made: dict[str, str] = {}  # and what this one did

    def __enter__(self) -> OutputFolder:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                self._waiting(f"waiting for another run that writes to {self.shown}")
                self._lock.acquire()
        except OSError as error:
            self._delete_reports()
            raise self._unusable(error) from None
        self._earlier = made_files.read_list(self.path)
        return self

    def __exit__(self, *ending: object) -> None:
        self.seal()
        self._lock.release()

    def withdraw_reports(self) -> None:
        """Delete the last run's reports. Raise UsageError if a file of the user's has one of their names."""
        self._delete_reports()
        with self._writing():
            if self._earlier:  # which may have been known only from those reports
                self._save_list()
        self.require_free(*REPORTS)

    def rename_intruders(self) -> list[str]:
        """Rename the files that a step has put in the place of reports, and return a remark on each."""
        remarks = []
        for path in map(self.path.joinpath, REPORTS):
            if os.path.lexists(path) and not is_signed(path):
                names = (path.with_stem(f"{path.stem}+{number}") for number in itertools.count(2))
                with self._writing():
                    renamed = path.rename(next(name for name in names if not os.path.lexists(name)))
                remarks.append(f"a step wrote {self.shown}{path.name}, which is now {renamed.name}")
        return remarks

    def require_free(self, *names: str) -> None:
        """Raise UsageError if anything has one of these names."""
        for name in names:
            if os.path.lexists(self.path / name):
                raise UsageError(
                    f"{self.shown}{name} is in the way, and planrun did not make it; move it, or choose another --out"
                )

    def clear(self, chosen: Callable[[str], bool] = lambda name: True) -> None:
        """Delete what earlier commands made, besides the reports: all of it, or what has the chosen names."""
        with self._writing(), self._listing:
            if names := list(filter(chosen, self._earlier)):
                self._delete({name: self._earlier.pop(name) for name in names})
                self._save_list()

    def is_a_runs_folder(self, name: str) -> bool:
        return self._earlier.get(name) == FOLDER

    def would_clear(self, report: Path) -> bool:
        """Return whether `clear` would delete the report of another run."""
        own = {self.path.resolve() / name for name in self._earlier}
        return not own.isdisjoint([report.resolve(), report.resolve().parent])

    def discard(self, names: Iterable[str]) -> None:
        """Delete these, which this command made."""
        self.seal()
        with self._writing(), self._listing:
            self._delete({name: self._made.pop(name) for name in names})
            self._save_list()

    def write(self, name: str, data: bytes) -> None:
        """Write or replace a report or a journal."""
        if not is_signed(self.path / name):
            self.require_free(name)
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)  # a step such as `git clean` may have removed it
            write_atomically(self.path / name, data)

    def new_file(self, wanted: str) -> tuple[BinaryIO, str]:
        """Make a file under this name, or a free one like it. Raises OSError."""
        return self._make(wanted, lambda path: path.open("xb"))

    def new_copy(self, source: str, wanted: str) -> str:
        """Link or copy a file to this name, or to a free one like it, and return that. Raises OSError."""
        with contextlib.suppress(OSError):  # as across file systems
            return self._make(wanted, lambda path: os.link(source, path))[1]
        copy, name = self.new_file(wanted)
        with copy, open(source, "rb") as original:
            shutil.copyfileobj(original, copy)
        return name

    def new_folder(self, name: str) -> Path:
        """Make an output folder for another run, whose files count among this folder's."""
        with self._writing():
            (self.path / name).mkdir(parents=True, exist_ok=True)
            self._earlier.pop(name, None)
            self._note({name: FOLDER})
        return self.path / name

    def expect(self, names: Iterable[str]) -> None:
        """List files that another program is about to write for planrun."""
        with self._writing():
            self._note(dict.fromkeys(names, OPEN))

    def seal(self, names: Iterable[str] | None = None) -> None:
        """Note that these new files, or all, are whole. From here on, a change to one makes it the user's."""
        chosen = list(self._made) if names is None else names
        if sums := {name: checksum(self.path / name) or NO_MATCH for name in chosen if self._made.get(name) == OPEN}:
            with contextlib.suppress(OSError):  # they stay listed as open
                self._note(sums)

    def checksums(self) -> dict[str, str]:
        """Return what planrun has here besides the reports, for report.json to list too."""
        self.seal()
        return {**self._earlier, **self._made}

    def _make(self, wanted: str, create: Callable[[Path], _Made]) -> tuple[_Made, str]:
        name = PurePosixPath(wanted.replace("\n", " ").replace("\t", " "))
        with self._listing:
            (self.path / name.parent).mkdir(parents=True, exist_ok=True)
            for number in itertools.count(1):
                free = str(name if number == 1 else name.with_stem(f"{name.stem}+{number}"))
                if mark := self._earlier.pop(free, ""):
                    self._delete_one(self.path / free, mark)
                with contextlib.suppress(FileExistsError):
                    made = create(self.path / free)
                    self._note({free: OPEN})
                    return made, free
        raise AssertionError

    def _note(self, made: dict[str, str]) -> None:
        with self._listing:
            self._made.update(made)
            made_files.add_to_list(self.path, made)

    def _save_list(self) -> None:
        made_files.write_list(self.path, {**self._earlier, **self._made})

    def _delete(self, made: dict[str, str]) -> None:
        """Delete these, and the folders that this empties."""
        for name, mark in made.items():
            self._delete_one(self.path / name, mark)
        parents = {parent for name in made for parent in PurePosixPath(name).parents if parent.name}
        for parent in sorted(parents, reverse=True):
            with contextlib.suppress(OSError):
                (self.path / parent).rmdir()

    def _delete_one(self, path: Path, mark: str) -> None:
        with contextlib.suppress(OSError):  # gone already, or a folder in which the user has put something
            if path.is_symlink():
                return
            if mark == FOLDER:
                OutputFolder(path)._dissolve()
            elif mark == checksum(path):
                path.unlink()

    def _dissolve(self) -> None:
        self._delete(made_files.read_list(self.path))
        self._delete_reports()
        made_files.delete_list(self.path)
        (self.path / _LOCK).unlink(missing_ok=True)
        self.path.rmdir()

    def _delete_reports(self) -> None:
        """Delete planrun's reports. That needs no free space, so an old green one does not outlast a full disk."""
        for report in filter(is_signed, map(self.path.joinpath, REPORTS)):
            with contextlib.suppress(OSError):
                report.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> UsageError:
        reason = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        return UsageError(f"cannot write to the output folder {self.shown}: {reason}")
