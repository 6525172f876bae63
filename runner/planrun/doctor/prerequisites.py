"""What a machine needs before torch is installed, and the system packages that bring it."""

from __future__ import annotations

import contextlib
import platform
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from planrun.doctor.examination import Examination, Ran
from planrun.errors import StepError
from planrun.finding import Finding
from planrun.host import WINDOWS

TOO_LONG = r"Filename too long|WinError 206|os error 206|Long Path support"
_TORCH_LIBRARIES = ("vcruntime140_1.dll", "msvcp140.dll") if WINDOWS else ("libstdc++.so.6",)
_LIST_UNLOADABLE = """
import ctypes, sys
for name in sys.argv[1:]:
    try: ctypes.CDLL(name)
    except OSError: print(name)
"""
# By a name in os-release's ID or ID_LIKE: the command, and the packages' names where they are not Debian's.
_DISTRIBUTIONS = {
    "debian": ("apt install", {}),
    "fedora": (
        "dnf install",
        {"g++": "gcc-c++", "libatomic1": "libatomic", "libquadmath0": "libquadmath", "libstdc++6": "libstdc++"}
        | {"libze-dev": "oneapi-level-zero-devel"},
    ),
    "suse": ("zypper install", {"g++": "gcc-c++", "libze-dev": "level-zero-devel"}),
    "arch": (
        "pacman -S",
        {"g++": "gcc", "libze-dev": "level-zero-headers"}
        | dict.fromkeys(("libatomic1", "libquadmath0", "libstdc++6"), "gcc-libs"),
    ),
}


def library_missing(name: str) -> Finding:
    """Describe a missing runtime library of GCC or of Visual C++."""
    remedy = "Install Microsoft's Visual C++ Redistributable (vc_redist.x64.exe)." if WINDOWS else ""
    return Finding(f"{name} is missing", remedy, package=name.replace(".so.", ""))


def check_libraries(examination: Examination) -> Iterator[Finding]:
    """Have the interpreter load each library that torch needs, so that its own loader and search path decide."""
    names = [*_TORCH_LIBRARIES, *examination.backend.wheels.system_libraries.get(examination.step.os, ())]
    ran = examination.run([examination.executable, "-I", "-c", _LIST_UNLOADABLE, *names])
    if ran.code != 0:
        raise StepError(f"{examination.executable} cannot load libraries with ctypes", details=ran.output)
    return (library_missing(name) for name in names if name in ran.output.splitlines())


def check_disk(examination: Examination) -> Iterator[Finding]:
    venv, needed = examination.python.venv or examination.step.work_dir, examination.backend.wheels.install_gib
    free = shutil.disk_usage(venv).free / 2**30
    if free < needed and "torch" not in examination.installed:
        message = f"only {free:.1f} GiB are free for {venv}, and torch takes at least {needed}"
        yield Finding(message, "Free some space, or make the venv on a larger disk.")


def check_venv_path(examination: Examination) -> Iterator[Finding]:
    backend, venv = examination.backend, examination.python.venv
    if len(venv) > (limit := backend.wheels.path_limit.get(examination.step.os, len(venv))):
        message = f"the venv's path has {len(venv)} characters, and {backend.title}'s limit is {limit}"
        yield Finding(message, "Make the venv in a short folder, such as C:\\v.", venv, sign=TOO_LONG)
    if backend.wheels.splits_paths and " " in venv:
        message = f"the venv's path has a space, at which {backend.title}'s compilers split it"
        yield Finding(message, "Make the venv in a folder with no space in its path.", venv)


def check_compiler(examination: Examination) -> Iterator[Finding]:
    """Look for Visual Studio, or try the C++ compiler that torch would use on Linux."""
    env = examination.env
    if WINDOWS:
        if not env.which("cl") and not examination.has_msvc():
            remedy = "Install the Visual Studio 2022 Build Tools with the workload 'Desktop development with C++'."
            yield Finding("Visual Studio's C++ tools are missing", remedy)
        return
    # gcc without g++, or clang without the C++ library, is there and cannot compile.
    code, said = _try_including(examination, "cstddef")
    if code == 0:
        return
    if named := env.get("CXX", "").strip():
        yield Finding(f"there is no working C++ compiler ({named}, from CXX)", "Correct or unset CXX.", said.strip())
    else:
        yield Finding("there is no working C++ compiler (c++)", "", said.strip(), package="g++")


def _try_including(examination: Examination, header: str) -> Ran:
    named, source = examination.env.get("CXX", "").strip() or "c++", examination.new_folder() / "probe.cpp"
    source.write_text(f"#include <{header}>\n")
    try:
        command = [named] if examination.env.which(named) else shlex.split(named)
    except ValueError:  # an open quote in CXX
        return Ran(127, "")
    return examination.run([*command, "-fsyntax-only", str(source)])


def check_triton_header(examination: Examination) -> Iterator[Finding]:
    """Look where the backend's Triton does, then ask the compiler, which has folders of its own."""
    if header := examination.backend.doctor.triton_header:
        named = next(filter(None, map(examination.env.get, header.variables)), "/usr/local")
        # With /usr, a machine that lacks only the compiler is not told to install the header.
        roots = named, Path(examination.executable).parent.parent, "/usr"
        is_there = any(Path(root, "include", header.name).is_file() for root in roots)
        if not is_there and _try_including(examination, header.name).code != 0:
            evidence = f"torch.compile needs {header.name}; {header.variables[0]} can name a folder with it in include/"
            yield Finding(f"there is no {header.name}", "", evidence, package=header.package)


def check_headers(examination: Examination) -> Iterator[Finding]:
    python = examination.python
    if not Path(python.include, "Python.h").is_file():
        release = python.release.rpartition(".")[0]
        remedy = f"Copy the folders include and libs from a full Python {release}." if WINDOWS else ""
        yield Finding(f"there is no Python.h in {python.include}", remedy, package=f"python{release}-dev")


def remedy_for(findings: Sequence[Finding]) -> str:
    """Return one command for all the missing packages, then the other remedies."""
    remedies = dict.fromkeys(finding.remedy for finding in findings if finding.remedy)
    packages = [finding.package for finding in findings if finding.package]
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
            _python_headers(family, name) if name.startswith("python") else names.get(name, name) for name in packages
        ]
    return f"As root: `{command} {' '.join(dict.fromkeys(packages))}`."


def _python_headers(family: str, debian_name: str) -> str:
    return {"fedora": debian_name + "el", "suse": debian_name.replace(".", "") + "el", "arch": "python"}[family]
