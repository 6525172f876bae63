"""A ROCm installation: where it comes from, what it must hold, and the environment that builds against it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from planrun.backends.base import pytorch_index
from planrun.backends.toolkit import Candidate, Toolkit, holds_python
from planrun.backends.tools import ask
from planrun.host import WINDOWS
from planrun.host.environment import EnvChange, Environment

INDEX = "https://{channel}.repo.amd.com/rocm/whl-next/"
TOOLKIT = Toolkit(
    "hipcc", ("ROCM_HOME", "ROCM_PATH"), "opt/rocm", "HIP_PATH", r"HIP version: (\d+\.\d+)", "rocm-sdk-core"
)
_EXE = ".exe" if WINDOWS else ""
# Later compilers keep the bitcode in their resource folder, whose layout changes with the release.
_BITCODE = ("lib/llvm/amdgcn/bitcode/ocml.bc", "lib/llvm/**/ocml.bc")
# Each entry is one thing that a build needs, by the patterns that it may match.
_HEADERS = ("include/hip/hip_runtime.h",)
_IN_A_SYSTEM_TREE: Sequence[Sequence[str]] = (("bin/hipcc*" if WINDOWS else "bin/hipcc",), _HEADERS)
# Not hipcc nor the libraries' headers: AMD moves them, the JIT checks do without, and a build names what it misses.
_IN_A_WHEEL_TREE: Sequence[Sequence[str]] = (
    _HEADERS,
    (f"lib/llvm/bin/clang{_EXE}",),
    _BITCODE,
    ("bin/hiprtc0*.dll" if WINDOWS else "lib/libhiprtc.so*",),
)


def index_of(version: str) -> str:
    """Return the index that published this torch. AMD's own builds name a ROCm of 7.9 or later: 2.13.0+rocm7.13.0."""
    label = re.search(r"\+rocm(?:7\.9|7\.\d\d|[89]\.\d+|\d\d\.\d+)\.\d+(a|rc)?", version)
    if not label:
        return pytorch_index(version)
    return INDEX.format(channel={"a": "nightly", "rc": "rc"}.get(label[1], "stable"))


def missing_from(root: Path, *, from_wheels: bool) -> list[str]:
    """List what a build needs and this tree lacks."""
    needed = _IN_A_WHEEL_TREE if from_wheels else _IN_A_SYSTEM_TREE
    return [patterns[0] for patterns in needed if not _first_match(root, patterns)]


def _first_match(root: Path, patterns: Sequence[str]) -> Path | None:
    # A link to nothing matches a pattern too.
    return next((path for pattern in patterns for path in sorted(root.glob(pattern)) if os.path.exists(path)), None)


def system_installation(env: Environment) -> Candidate | None:
    """Return the ROCm that a variable names, else the first whole one, else the first.

    A wrapper script called hipcc leads to no whole ROCm, and must not hide the one in /opt/rocm.
    """
    found = list(TOOLKIT.installations(env))
    usable = (
        each for each in found if each.source in TOOLKIT.variables or not missing_from(each.root, from_wheels=False)
    )
    return next(usable, found[0] if found else None)


def environment_for(root: Path, archs: Sequence[str], env: Environment, *, from_wheels: bool) -> EnvChange:
    """Return the variables that build against this ROCm.

    Each is overwritten, since a value left by another ROCm would send hipcc there.
    """
    programs, libraries, llvm = root / "bin", root / "lib", root / "lib" / "llvm" / "bin"
    assigned = {"ROCM_HOME": str(root), "ROCM_PATH": str(root), "HIP_PATH": str(root), "HIP_PLATFORM": "amd"}
    if archs:
        assigned["PYTORCH_ROCM_ARCH"] = ";".join(archs)
    # With ROCM_PATH set, clang looks for the bitcode in amdgcn/ there, which the wheels and Debian's packages lack.
    if from_wheels and (bitcode := _first_match(root, _BITCODE)):
        assigned.update(HIP_CLANG_PATH=str(llvm), HIP_DEVICE_LIB_PATH=str(bitcode.parent))
    elif bitcode := _bitcode_that_hipcc_finds(root, archs, env.updated(assigned)):
        assigned["HIP_DEVICE_LIB_PATH"] = str(bitcode.parent)
    # AMD has moved thrust and the like there, and torch looks there only from 2.16 on.
    last = {"CPATH": [str(moved)]} if (moved := root / "include" / "hipccl").is_dir() else {}
    if WINDOWS:
        folders = [str(folder) for folder in (programs, libraries, llvm) if folder.is_dir()]
        return EnvChange({**assigned, "ROCM_BIN": str(programs)}, {"PATH": folders, "PLANRUN_DLL_PATH": folders}, last)
    lists = {"PATH": [str(programs)], "LD_LIBRARY_PATH": [str(libraries)]}
    if holds_python(programs):
        return EnvChange(assigned, append={**last, "PATH": lists["PATH"]})
    return EnvChange(assigned, prepend=lists, append=last)


def _bitcode_that_hipcc_finds(root: Path, archs: Sequence[str], env: Environment) -> Path | None:
    """Ask this ROCm's hipcc which ocml.bc it would link if ROCM_PATH were not set.

    Each distribution has its own place for it, and may have one for each of several compilers.
    """
    if not (hipcc := env.which(str(root / "bin" / "hipcc"))):
        return None
    arguments = ["-###", f"--offload-arch={archs[0] if archs else 'gfx906'}", "-c", "-x", "hip", os.devnull]
    found = re.search(r'"([^"]*ocml\.bc)"', ask(hipcc, arguments, env, ["ROCM_PATH"]).text)
    return Path(re.sub(r"\\(.)", r"\1", found[1])) if found else None
