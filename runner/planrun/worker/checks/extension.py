"""Task: run a setup.py in this process, which has torch imported already, then call what it built and judge that."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..arguments import poisoned_allocations
from ..compiler_output import copying_output, decode, first_error
from ..emulator.extension import emulate_cuda_extensions, posing_as_cuda, refuse_what_is_not_emulated
from ..protocol import NotPassed, Passed, Task, TaskError, TaskFailed, describe
from .build_environment import configure_build
from .harness import Harness, open_for_check
from .operators import Operators

_COMPILES_KERNELS = re.compile(r"\s[-/]c\s.*\.(cu|hip)\b")
_DEVICE_CODE = re.compile(rb"\.nv_fatb|\.hip_fat|planrun_launches")  # the vendors' sections, and the emulator's mark


def run(task: Task) -> Passed:
    call = task.settings["call"]
    device = open_for_check(task)
    harness, operators = Harness(task, device), Operators()
    harness.prepare()
    task.stage("building the extension")
    folder, libraries = _shared_build(task, device)
    task.stage("loading the extension")
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    with posing_as_cuda(call, folder, libraries) if task.backend.emulated else contextlib.nullcontext():
        function = _operator(call, libraries) if call.startswith("torch.") else _function(call, folder, libraries)

        def watched(*values: Any) -> dict[str, Any]:
            operators.record(function, values, {})
            with poisoned_allocations():
                return {"result": function(*values)}

        passed = harness.run(call, lambda *values: {"result": function(*values)}, watched)
        passed.message = "; ".join([passed.message, *operators.check(task)])
        if not any(map(_is_loaded, libraries)):
            raise TaskFailed(
                f"{call} gave the right answer, but not with the extension: it never loaded {_names(libraries)}"
            )
    return passed


def _shared_build(task: Task, device: torch.device) -> tuple[Path, list[Path]]:
    """Build, unless another check of this run has. Return the folder and its compiled libraries.

    The `record` file stores the build's result, so that each check that shares a failed build reports the same failure.
    """
    record = Path(task.settings["record"])
    configure_build(task, device)
    if task.backend.emulated:
        emulate_cuda_extensions(Path(task.settings["path"]), task.settings["lanes"])
    if record.exists():
        build = json.loads(record.read_text(encoding="utf-8"))
        print(f"This check shares the build of the step {build['step']}.")
        print(build.get("output", ""), end="")
    else:
        build = {"step": task.settings["step"], "folder": task.settings["path"]}
        output = bytearray()
        try:
            libraries = _build(Path(build["folder"]), output)
            _require_kernels(task, libraries, decode(output))
            build["libraries"] = list(map(str, libraries))
        except NotPassed as failure:
            build.update(failure=failure.result, output=decode(output))  # each step's hints come from its own log
        record.with_suffix(".part").write_text(json.dumps(build), encoding="utf-8")
        record.with_suffix(".part").replace(record)
    if result := build.get("failure"):
        ending = TaskFailed if result["status"] == TaskFailed.status else TaskError
        raise ending(result["message"], details=result["details"], remedy=result["remedy"])
    return Path(build["folder"]), list(map(Path, build["libraries"]))


def _build(folder: Path, output: bytearray) -> list[Path]:
    """Build, copy the products into `folder`, and return the compiled libraries. The log is added to `output`."""
    built = folder.with_name("lib")
    arguments = ["build", "--build-lib", str(built), "--build-temp", str(folder.with_name("temp"))]
    prebuilt = _libraries(folder)
    with copying_output() as printed:
        error = _run_setup(folder, arguments)
    output.extend(printed)
    if error:
        line = first_error(decode(output)).replace(f"{folder}{os.sep}", "").replace(f"{folder.as_posix()}/", "")
        refuse_what_is_not_emulated(folder, line)
        if line and _is_generic_tool_failure(error):
            raise TaskFailed(line)
        raise TaskFailed(f"setup.py failed: {describe(error)}", details=line)
    libraries = {folder / library.relative_to(built) for library in _libraries(built)}
    libraries = libraries or _libraries(folder) - prebuilt  # a setup.py that drives CMake may build in place
    if not libraries:
        raise TaskFailed("setup.py succeeded, but built no extension")
    if built.exists():
        shutil.copytree(built, folder, dirs_exist_ok=True)
    return sorted(libraries)


def _require_kernels(task: Task, libraries: Sequence[Path], log: str) -> None:
    """Refuse a build that took none of its folder's kernels, as when setup.py falls back to C++ for want of a GPU."""
    folder = Path(task.settings["path"])
    others = {path.parent for path in folder.glob("*/**/setup.py")}  # extensions in their own right
    found = (path for suffix in ("cu", "hip") for path in folder.rglob(f"*.{suffix}"))
    sources = sorted(path.relative_to(folder) for path in found if others.isdisjoint(path.parents))
    if not sources or not task.backend.kernel_launcher or _COMPILES_KERNELS.search(log):
        return
    if not any(_DEVICE_CODE.search(library.read_bytes()) for library in libraries):  # a build may print no commands
        raise TaskError(
            f"setup.py built no .cu or .hip source, such as {sources[0].as_posix()}, so no kernel was checked",
            remedy="Have it choose a CUDAExtension even where torch sees no GPU, or leave this check out there."
            if task.backend.emulated
            else "See why it did not choose a CUDAExtension: it may have found no toolkit.",
        )


def _is_generic_tool_failure(error: BaseException) -> bool:
    """Return whether the error only says that a compiler failed. The cause is then in the compiler's output."""
    return isinstance(error, (SystemExit, subprocess.CalledProcessError)) or "Error compiling objects" in str(error)


def _libraries(folder: Path) -> set[Path]:
    return {path for path in folder.rglob("*") if path.suffix in (".so", ".pyd", ".dll")}


def _run_setup(folder: Path, arguments: list[str]) -> BaseException | None:
    """Run setup.py as `python setup.py` would, and return its exception, if any."""
    path, modules = list(sys.path), set(sys.modules)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv = ["setup.py", *arguments]
    try:
        runpy.run_path(str(folder / "setup.py"), run_name="__main__")
    except NotPassed:
        raise
    except SystemExit as ending:
        if ending.code:
            print(ending.code)
            return ending
    except BaseException as error:
        # After a compiler's error, a traceback through setuptools would only push that error out of sight.
        print(describe(error) if "Error compiling objects" in str(error) else traceback.format_exc())
        return error
    finally:
        sys.path[:] = path
        # setup.py may have imported its package, for the version, while the compiled part was missing.
        for name in set(sys.modules) - modules:
            if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(str(folder)):
                del sys.modules[name]
    return None


def _function(call: str, folder: Path, libraries: Sequence[Path]) -> Callable[..., Any]:
    """Import the function that `call` names, and check that it comes from the extension."""
    name, *attributes = call.split(".")
    if not any(path.name.partition(".")[0] == name for path in folder.iterdir()):
        raise TaskError(f"the extension has no module {name}; it built {_names(libraries)}")
    with _loading(name):
        found: Any = importlib.import_module(name)
    origins = [getattr(found, "__file__", None) or "", *getattr(found, "__path__", ())]
    if not any(Path(origin).is_relative_to(folder) for origin in origins):
        raise TaskError(f"{name} is not the extension's module, but {found!r}, which has the same name")
    for attribute in attributes:
        if not hasattr(found, attribute) and hasattr(found, "__path__"):
            with _loading(f"{name}.{attribute}", may_be_missing=True):
                importlib.import_module(f"{name}.{attribute}")
        if not hasattr(found, attribute):
            offered = ", ".join(each for each in dir(found) if not each.startswith("_")) or "nothing"
            raise TaskError(f"{name} has no {attribute}; it has {offered}")
        found, name = getattr(found, attribute), f"{name}.{attribute}"
    if not callable(found):
        raise TaskError(f"{call} is not a function")
    return found  # type: ignore[no-any-return]


def _operator(call: str, libraries: Sequence[Path]) -> Callable[..., Any]:
    """Load the libraries, and return the operator that they register as `call`."""

    def find() -> Any:
        return functools.reduce(lambda holder, name: getattr(holder, name, None), call.split(".")[1:], torch)

    if find() is not None:
        raise TaskError(f"{call} is not the extension's: torch has it already")
    for library in libraries:
        with _loading(library.name):
            torch.ops.load_library(str(library))
    if (operator := find()) is None:
        raise TaskError(f"{call} is not registered by {_names(libraries)}")
    return operator  # type: ignore[no-any-return]


@contextlib.contextmanager
def _loading(name: str, *, may_be_missing: bool = False) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if may_be_missing and isinstance(error, ModuleNotFoundError) and error.name == name:
            return
        traceback.print_exc()
        raise TaskFailed(f"{name} was built, but does not load: {describe(error.__cause__ or error)}") from None


def _is_loaded(library: Path) -> bool:
    if sys.platform == "win32":
        handle_of = ctypes.WinDLL("kernel32").GetModuleHandleW
        handle_of.restype = ctypes.c_void_p
        return bool(handle_of(str(library)))
    try:
        ctypes.CDLL(str(library), os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def _names(libraries: Sequence[Path]) -> str:
    return ", ".join(library.name for library in libraries)
