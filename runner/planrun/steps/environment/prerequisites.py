"""`prerequisites`: find all that the machine lacks for the backend's torch, before any of it is downloaded."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from planrun.backends import BACKENDS
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepFailed
from planrun.host.interpreter import DESCRIBE_SCRIPT, Interpreter, parse_description
from planrun.host.toolchain import NO_MSVC, Lack, compiler_lacks, header_lacks, library_lack, remedy_for
from planrun.packages.installed import installed_on
from planrun.plan.fields import field, record
from planrun.steps.environment.msvc import installations

_TORCH_LIBRARIES = {"linux": ("libstdc++.so.6",), "windows": ("vcruntime140_1.dll", "msvcp140.dll")}
_LIST_UNLOADABLE = """
import ctypes, sys
for name in sys.argv[1:]:
    try: ctypes.CDLL(name)
    except OSError: print(name)
"""
_BROUGHT_LATER = "If a later step of the plan brings the compiler or Python.h, set `require_compiler: false`."
_ANOTHER_FOLDER = "Set PLANRUN_SCRATCH to {}."


def run(step: StepContext) -> str:
    python = parse_description(step.run([step.require_python(), "-I", DESCRIBE_SCRIPT], quiet=True).stdout)
    if python is None:
        raise StepError(f"{step.python} is not a working Python 3")
    lacks = [] if step.use_python else [*_libraries(step), *_room(step, python)]
    backend, tools = BACKENDS[step.backend], []
    # On a backend that builds neither CUDA nor HIP, the extension checks skip, unless the machine has that compiler.
    if step.run_builds and not backend.extension_suffix:
        tools = [*_compiler(step), *header_lacks(python)]
    elif backend.kernel_launcher == "host" and step.os != "windows":  # there, `vcvars` brings it and checks it
        tools = [*_compiler(step)]
    for lack in tools:
        if step.value["require_compiler"]:
            lacks.append(lack)
        else:
            step.warn(f"the plan builds, and the machine lacks {lack.what}. {remedy_for([lack])}")
    if lacks:
        raise StepFailed(
            f"the machine lacks {'; '.join(lack.what for lack in lacks)}",
            details=_BROUGHT_LATER if set(tools) & set(lacks) else "",
            remedy=remedy_for(lacks),
        )
    return "nothing is lacking"


def _libraries(step: StepContext) -> Iterator[Lack]:
    """Have the interpreter load each library, so that its own loader and search path decide."""
    names = [*_TORCH_LIBRARIES[step.os], *BACKENDS[step.backend].system_libraries.get(step.os, ())]
    unloadable = step.run([step.require_python(), "-I", "-c", _LIST_UNLOADABLE, *names], quiet=True).stdout
    return map(library_lack, unloadable.split())


def _room(step: StepContext, python: Interpreter) -> Iterator[Lack]:
    """Check the venv's disk and its path."""
    backend, venv = BACKENDS[step.backend], python.venv or str(step.work_dir)
    free_gib = shutil.disk_usage(venv).free / 2**30
    if free_gib < backend.install_gib and "torch" not in installed_on(python.search_path):
        yield Lack(
            f"disk space ({free_gib:.1f} GiB are free for {venv}, and torch takes at least {backend.install_gib})",
            remedy=_ANOTHER_FOLDER.format("a folder on a larger disk, or free some space"),
        )
    longest = backend.longest_venv_path.get(step.os, len(venv))
    if len(venv) > longest:
        yield Lack(
            f"a short path for the venv ({venv} has {len(venv)} characters, and {backend.title} bears {longest})",
            remedy=_ANOTHER_FOLDER.format("a shorter folder, such as C:\\pr"),
        )
    if backend.splits_paths and " " in venv:
        yield Lack(
            f"a path for the venv with no space in it ({backend.title}'s tools would split {venv})",
            remedy=_ANOTHER_FOLDER.format("a folder with no space in its path"),
        )


def _compiler(step: StepContext) -> Iterator[Lack]:
    if step.os != "windows":
        yield from compiler_lacks(step.env, step.scratch(), lambda command: step.run(command, check=False).code == 0)
    elif not step.env.which("cl") and not installations(step):
        yield NO_MSVC


def preview(step: StepView) -> list[str]:
    return ["# look for a C++ compiler, Python.h, system libraries, disk space and a usable path"]


KIND = StepKind(
    "prerequisites",
    record(
        "Find all that the machine lacks for the backend's torch, and name the packages to install: system libraries, "
        "disk space, a usable path and, if the run has checks that build, a C++ compiler and Python.h. "
        "It goes after `venv` and before `pip`.",
        {},
        {
            "require_compiler": field(
                "boolean", "Fail without the compiler or Python.h. If not, that is a warning.", False, default=True
            )
        },
    ),
    run,
    preview=preview,
    outputs=(),
    prepares=True,
    read_only=True,
)
