"""The files that a search's verdicts may rest on: those that the plan names, and the source code around it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from planrun.host.redaction import Redactor

_WORD = re.compile(r"(?:\b[A-Za-z]:)?[\w.+@/\\-]+")
# A script imports, includes or collects these without the plan naming them.
_SOURCE = re.compile(
    r".*\.(pyx?|sh|bash|psm?1|bat|cmd|[ch]|cc|[ch]pp|cxx|hh|cuh?|hip|cl|ptx|cmake|ya?ml|toml|ini|cfg)"
    r"|Makefile|CMakeLists\.txt"
)
_NOT_OF_THE_PROJECT = {"pyvenv.cfg", "conda-meta", ".planrun-made", ".planrun-workspace"}  # what marks such a folder
_NO_FILES = ("/dev/", "/proc/", "/sys/")
_LARGEST_READ = 16 << 20


class Sources:
    """Sums up each file. `folders` are the project's, and a word of `texts` may be a path from any of them."""

    def __init__(self, folders: Iterable[Path], texts: Iterable[str], redactor: Redactor) -> None:
        self._folders = {folder.resolve() for folder in folders}
        words = {word for text in texts for word in _WORD.findall(text)}
        words = {word for word in words if not word.startswith(("//", "\\\\"))}  # Windows would ask a URL's host
        words |= {word.lstrip("/\\") for word in words}  # as after ${{ plan_dir }}
        self._named = {os.path.abspath(folder / word) for folder in self._folders for word in words}
        self._redactor = redactor
        self._sums: dict[tuple[str, int, int], str] = {}

    def snapshot(self) -> dict[str, str]:
        """Return a checksum of each file that is not empty, by its path."""
        named = {path for path in self._named if not path.startswith(_NO_FILES) and os.path.exists(path)}
        folders = {*self._folders, *(Path(path) for path in named if self._is_a_folder_to_search(path))}
        files = {*filter(os.path.isfile, named), *(file for folder in folders for file in _sources_in(folder))}
        return {file: checksum for file in sorted(files) if (checksum := self._checksum(file))}

    def _is_a_folder_to_search(self, path: str) -> bool:
        """Return False for what is searched already, and for what is too wide, such as /tmp or the project's parent."""
        real = Path(os.path.realpath(path))
        is_related = any(real.is_relative_to(own) or own.is_relative_to(real) for own in self._folders)
        is_wide = len(real.parts) <= 2 or real == Path(os.path.realpath(os.path.expanduser("~")))
        return os.path.isdir(real) and not is_wide and (real.name.startswith(".") or not is_related)

    def _checksum(self, file: str) -> str:
        with contextlib.suppress(OSError):
            status = os.stat(file)
            key = file, status.st_size, status.st_mtime_ns
            if status.st_size > _LARGEST_READ:
                return f"{status.st_size}:{status.st_mtime_ns}"
            if status.st_size and key not in self._sums:
                # Without its secrets: they may be renewed, and a checksum would let them be guessed.
                self._sums[key] = hashlib.sha256(self._redactor.data(Path(file).read_bytes())).hexdigest()[:16]
            return self._sums.get(key, "")
        return ""


def _sources_in(top: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(top):
        if parent != str(top) and not _NOT_OF_THE_PROJECT.isdisjoint([*folders, *files]):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (os.path.join(parent, name) for name in files if _SOURCE.fullmatch(name))
        yield from filter(os.path.isfile, paths)
