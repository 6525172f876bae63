"""Finding a vendor's toolkit. Every step searches in the same order, which is that of torch.utils.cpp_extension."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from planrun.backends import sysfs
from planrun.host import WINDOWS
from planrun.host.environment import Environment

_PROGRAM_FOLDERS = ("bin", "llvm/bin", "lib/llvm/bin")


class Candidate(NamedTuple):
    """A place where a toolkit should be. It may be missing or incomplete."""

    root: Path
    source: str  # what points to it: a variable's name, "hipcc on PATH" or "the usual place"
    compiler: str  # its compiler's path; on Windows perhaps without the suffix
    folders: list[str]  # where its programs are looked for


class Toolkit(NamedTuple):
    """How to find a backend's device compiler, and the tools that come with it."""

    compiler: str
    variables: tuple[str, ...]  # each names the root; the first wins
    usual_root: str  # on Linux, below /
    installer_variables: str = ""  # a glob for the variables in which its Windows installer names the root
    version_pattern: str = ""  # finds, in the compiler's --version, the part that must equal torch's
    wheel: str = ""  # a wheel that installs a launcher of the compiler's name, which unpacks an SDK when started

    def installations(self, env: Environment) -> Iterator[Candidate]:
        """Yield the places to try, best first: the variables, the compiler on PATH, then the installer's places."""
        yield from (self._at(env[name], name) for name in self.variables if env.get(name))
        if compiler := env.which(self.compiler):
            programs = Path(compiler).resolve().parent
            # A shared prefix such as /usr is searched in PATH's order, so that the user's own clang still wins.
            own = [] if holds_python(programs) else [str(programs), *self._at(programs.parent, "").folders]
            yield Candidate(programs.parent, f"{self.compiler} on PATH", compiler, [*own, *_path(env)])
        if not WINDOWS:
            roots = [str(sysfs.at(self.usual_root)), *self.versioned_roots()]
            yield from (self._at(root, "the usual place") for root in roots if os.path.exists(root))
        names = _newest_first(fnmatch.filter(env, self.installer_variables))
        yield from (self._at(env[name], name) for name in names if env[name])

    def versioned_roots(self) -> list[str]:
        """Return the releases that are installed side by side, such as /opt/rocm-7.2.0, newest first."""
        return _newest_first(map(str, sysfs.at("").glob(f"{self.usual_root}-[0-9]*")))

    def search_paths(self, env: Environment) -> list[list[str]]:
        """Return the folders of each installation, and last those of PATH."""
        return [*(each.folders for each in self.installations(env)), _path(env)]

    def which(self, program: str, env: Environment) -> str | None:
        """Find one of the toolkit's programs."""
        folders = (folder for folders in self.search_paths(env) for folder in folders)
        return env.updated({"PATH": os.pathsep.join(folders)}).which(program)

    def places_searched(self, env: Environment) -> str:
        variables = (f"{name} ({env.get(name) or 'not set'})" for name in self.variables)
        usual = self.installer_variables if WINDOWS else f"/{self.usual_root}"
        return f"{', '.join(filter(None, [*variables, usual]))} or PATH"

    def _at(self, folder: str | Path, source: str) -> Candidate:
        root = Path(os.path.abspath(folder))
        return Candidate(root, source, str(root / "bin" / self.compiler), [str(root / f) for f in _PROGRAM_FOLDERS])


def holds_python(programs: Path) -> bool:
    """Return whether a folder holds a Python, as /usr/bin does. Put first on PATH, it would hide the venv's."""
    return any(programs.glob("python*"))


def _path(env: Environment) -> list[str]:
    return list(filter(None, env.get("PATH", os.defpath).split(os.pathsep)))


def _newest_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)], reverse=True)
