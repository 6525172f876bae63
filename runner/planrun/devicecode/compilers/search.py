"""Finding device compilers in given folders, and reading their versions."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from planrun.devicecode.archs import AMD, INTEL, NVIDIA
from planrun.host.environment import Environment

# The compilers of a family take the same arguments. A program belongs to the first family that its name contains.
VENDORS_OF_FAMILY = {"hiprtc": (AMD,), "hipcc": (AMD,), "nvcc": (NVIDIA,), "icpx": (INTEL,), "clang": (AMD, INTEL)}
_DEFAULT_FAMILY = {AMD: "clang", NVIDIA: "nvcc", INTEL: "clang"}
_BITCODE_FOLDERS = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/*/amdgcn/bitcode")
_HIPRTC_BESIDE_PROGRAMS = (
    "hiprtc0*.dll",
    "../lib/libhiprtc.so*",
    "../lib64/libhiprtc.so*",
    "../lib/*-gnu/libhiprtc.so*",
)
_VERSIONS = {
    "hipcc": r"HIP version: (\d[\d.]*\d)",
    "nvcc": r"release [\d.]+, V(\d[\d.]*\d)",
    "icpx": r"Compiler (\d[\d.]*\d)",
    "clang": r"clang version (\d[\d.]*\d)",
}


class Compiler(NamedTuple):
    family: str
    path: str  # a program; for hipRTC, the library

    @property
    def name(self) -> str:
        return "hipRTC" if self.family == "hiprtc" else re.split(r"[\\/]", self.path)[-1].removesuffix(".exe")


def family_of(name: str, vendor: str) -> str:
    program = re.split(r"[\\/]", name)[-1].lower()
    return next((family for family in VENDORS_OF_FAMILY if family in program), _DEFAULT_FAMILY[vendor])


def usual_names(vendor: str, first_source: str) -> list[str]:
    """Return the compilers to look for when the plan names none."""
    if vendor == INTEL:
        return ["clang" if first_source.endswith((".cl", ".clcpp")) else "icpx"]
    return ["hipcc", "amdclang++", "clang"] if vendor == AMD else ["nvcc"]


def find_compilers(
    names: Sequence[str], vendor: str, search_paths: Iterable[Sequence[str]], env: Environment
) -> Iterator[Compiler]:
    """Yield the named compilers, trying every name in one list of folders before the next list.

    A name with a folder in it must be absolute.
    """
    seen = set()
    for folders in search_paths:
        for name in names:
            for path in _candidates(name, folders, env):
                if (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    yield Compiler(family_of(name, vendor), os.path.abspath(path))


def _candidates(name: str, folders: Sequence[str], env: Environment) -> Iterator[str]:
    if name.lower() == "hiprtc":
        yield from _hiprtc_libraries(folders)
    elif "hiprtc" in os.path.basename(name).lower():
        if os.path.isfile(name):
            yield name
    else:
        programs = ["clang++", *_numbered_clangs(folders)] if name in ("clang", "clang++") else [name]
        yield from filter(None, map(env.updated({"PATH": os.pathsep.join(folders)}).which, programs))


def _numbered_clangs(folders: Sequence[str]) -> list[str]:
    """List names such as clang++-22, newest first. Debian and Ubuntu install them with no clang++ beside them."""
    names = {name for folder in folders for name in glob.glob("clang++-[0-9][0-9]", root_dir=folder)}
    return sorted(names, reverse=True)


def _hiprtc_libraries(program_folders: Sequence[str]) -> Iterator[str]:
    for folder in program_folders:
        for pattern in _HIPRTC_BESIDE_PROGRAMS:
            # normpath, since a toolkit with the runtime alone has no bin folder to go up from.
            found = glob.glob(os.path.normpath(os.path.join(glob.escape(folder), pattern)))
            yield from filter(os.path.isfile, map(os.path.realpath, sorted(found)))


def find_bitcode(name: str, compiler: Compiler, roots: Iterable[Path], env: Environment) -> Path | None:
    """Find one of ROCm's device libraries: in HIP_DEVICE_LIB_PATH, beside the compiler, then under `roots`."""
    folders = [env["HIP_DEVICE_LIB_PATH"]] if env.get("HIP_DEVICE_LIB_PATH") else []
    for root in (Path(compiler.path).parent.parent, *roots):
        folders += [str(folder) for pattern in _BITCODE_FOLDERS for folder in root.glob(pattern)]
    return next((Path(folder, name) for folder in folders if Path(folder, name).is_file()), None)


def version_in(compiler: Compiler, banner: str) -> str:
    """Read the version out of what `--version` printed.

    hipRTC's own answer is always 9.0, so its file's name is read instead.
    """
    if compiler.family != "hiprtc":
        found = re.search(_VERSIONS[compiler.family], banner)
        return found[1] if found else ""
    name = os.path.basename(os.path.realpath(compiler.path))
    if windows := re.fullmatch(r"hiprtc(\d\d)(\d+)\.dll", name, re.IGNORECASE):
        return f"{int(windows[1])}.{int(windows[2])}"
    found = re.search(r"\.so\.(\d[\d.]*)", name)
    return found[1] if found else ""
