"""What a machine needs to build for Python, and the system's packages that bring it."""

from __future__ import annotations

import contextlib
import platform
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from planrun.host import WINDOWS
from planrun.host.environment import Environment
from planrun.host.interpreter import Interpreter

# By a name in os-release's ID or ID_LIKE: the command, and the packages' names where they are not Debian's.
_DISTRIBUTIONS = {
    "debian": ("apt install", {}),
    "fedora": (
        "dnf install",
        {"g++": "gcc-c++", "libatomic1": "libatomic", "libquadmath0": "libquadmath", "libstdc++6": "libstdc++"},
    ),
    "suse": ("zypper install", {"g++": "gcc-c++"}),
    "arch": ("pacman -S", {"g++": "gcc", **dict.fromkeys(("libatomic1", "libquadmath0", "libstdc++6"), "gcc-libs")}),
}


class Lack(NamedTuple):
    what: str
    package: str = ""  # Debian's name for what brings it
    remedy: str = ""


NO_MSVC = Lack(
    "Visual Studio's C++ tools",
    remedy="Install the Visual Studio 2022 Build Tools with the workload 'Desktop development with C++'.",
)


def library_lack(name: str) -> Lack:
    """Describe a missing runtime library of GCC or of Visual C++."""
    if WINDOWS:
        return Lack(name, remedy="Install Microsoft's Visual C++ Redistributable (vc_redist.x64.exe).")
    return Lack(name, package=name.replace(".so.", ""))


def compiler_lacks(env: Environment, scratch: Path, succeeds: Callable[[list[str]], bool]) -> Iterator[Lack]:
    """Try the C++ compiler that torch would use on Linux. `succeeds` runs a command."""
    named = env.get("CXX", "").strip() or "c++"
    with contextlib.suppress(ValueError):  # an open quote in CXX
        command = [named] if env.which(named) else shlex.split(named)
        source = scratch / "probe.cpp"
        source.write_text("#include <cstddef>\n")
        # gcc without g++, or clang without the C++ library, is there and cannot compile.
        if env.which(command[0]) and succeeds([*command, "-fsyntax-only", str(source)]):
            return
    if env.get("CXX"):
        yield Lack(f"a working C++ compiler ({named}, from CXX)", remedy="Correct or unset CXX.")
    else:
        yield Lack("a working C++ compiler (c++)", package="g++")


def header_lacks(python: Interpreter) -> Iterator[Lack]:
    if not Path(python.include, "Python.h").is_file():
        release = python.release.rpartition(".")[0]
        remedy = f"Copy the folders include and libs from a full Python {release}." if WINDOWS else ""
        yield Lack(f"Python.h (in {python.include})", package=f"python{release}-dev", remedy=remedy)


def remedy_for(lacks: Sequence[Lack]) -> str:
    """Return one command for all the packages, then the other remedies."""
    remedies = dict.fromkeys(lack.remedy for lack in lacks if lack.remedy)
    packages = [lack.package for lack in lacks if lack.package]
    return " ".join([_install_command(packages), *remedies] if packages and not WINDOWS else remedies)


def _install_command(packages: list[str]) -> str:
    release = {}
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
    families = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    family = next((name for name in families if name in _DISTRIBUTIONS), None)
    if family is None:
        return f"Install what Debian calls {', '.join(packages)}."
    command, names = _DISTRIBUTIONS[family]
    if family != "debian":
        packages = [
            _python_headers(family, name) if name.endswith("-dev") else names.get(name, name) for name in packages
        ]
    return f"As root: `{command} {' '.join(dict.fromkeys(packages))}`."


def _python_headers(family: str, debian_name: str) -> str:
    return {"fedora": debian_name + "el", "suse": debian_name.replace(".", "") + "el", "arch": "python"}[family]
