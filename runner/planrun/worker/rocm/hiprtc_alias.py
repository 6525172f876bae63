"""Task: have torch load hipRTC, copying the DLL if torch asks for it by a name that it does not have.

AMD backports the corrected lookup, so torch's version does not say which name it wants. Watching it ask does.
"""

from __future__ import annotations

import ctypes
import filecmp
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.cuda._utils

from ..protocol import Passed, Task, TaskFailed, TaskSkipped

_SHIPPED = "hiprtc0*.dll"  # which leaves out hiprtc-builtins


def run(task: Task) -> Passed:
    if not torch.version.hip:
        raise TaskSkipped(f"torch {torch.__version__} is not a ROCm build")
    if not (load := getattr(torch.cuda._utils, "_get_hiprtc_library", None)):
        raise TaskSkipped(f"torch {torch.__version__} does not compile kernels with hipRTC")
    folders = [Path(folder) for folder in os.environ.get("PLANRUN_DLL_PATH", "").split(os.pathsep) if folder]
    requested, error = _watch(load)
    name = os.path.basename(requested)
    existing = next((folder / requested for folder in folders if (folder / requested).is_file()), None)
    if error is None:
        return Passed(f"torch loads {name}; no copy is needed{_if_stale(existing)}", {"requested": name, "copied": ""})
    if existing or name != requested:
        raise _does_not_load(existing or Path(requested), error)
    original = _shipped_dll(folders, name)
    try:
        alias, data = _copy(original, original.with_name(name)), {}
    except PermissionError:  # a system-wide SDK
        alias, data = _copy(original, Path(task.scratch, name)), {"new_dll_folder": task.scratch}
        if sys.platform == "win32":
            os.add_dll_directory(task.scratch)
    if error := _watch(load)[1]:
        alias.unlink()
        raise _does_not_load(original, error)
    outputs = {"requested": name, "copied": str(alias)}
    return Passed(f"copied {original.name} to {alias}, and torch loads it", outputs, data=data)


def _watch(load: Callable[[], Any]) -> tuple[str, OSError | None]:
    """Call `load`, and return the last DLL that it asks for, and the error if it fails."""
    with mock.patch.object(ctypes, "CDLL", wraps=ctypes.CDLL) as loader:
        try:
            load()
            error = None
        except OSError as failure:
            error = failure
    if error and not loader.called:
        raise error
    return (os.fspath(loader.call_args.args[0]) if loader.called else "hipRTC"), error


def _shipped_dll(folders: list[Path], name: str) -> Path:
    for folder in folders:
        # hiprtc07013.dll and hiprtc0714.dll both begin with the major version; another major is another interface.
        if fitting := [path for path in folder.glob(_SHIPPED) if path.name.lower()[:8] == name.lower()[:8]]:
            return max(fitting, key=lambda path: int("0" + re.sub(r"\D", "", path.stem[8:])))
    others = ", ".join(path.name for folder in folders for path in folder.glob(_SHIPPED))
    raise TaskFailed(
        f"torch asks for {name}, and the SDK has " + (f"only {others}" if others else "no hipRTC DLL"),
        details="\n".join(["searched:", *map(str, folders)]),
        remedy="Put a `rocm_sdk` step before this one, and install torch and ROCm together so that they match.",
    )


def _copy(original: Path, alias: Path) -> Path:
    # Through a second name, so that a killed run leaves no half DLL. On Windows, `rename` never overwrites.
    partial = alias.with_suffix(f".{os.getpid()}.part")
    try:
        shutil.copyfile(original, partial)
        os.rename(partial, alias)
    except FileExistsError:
        pass  # another run made it just now
    finally:
        partial.unlink(missing_ok=True)
    return alias


def _if_stale(loaded: Path | None) -> str:
    """Return a remark if the DLL that torch loads is a copy of none of those that the SDK ships."""
    shipped = [path for path in loaded.parent.glob(_SHIPPED) if path != loaded] if loaded else []
    if loaded and shipped and not any(filecmp.cmp(loaded, path, shallow=False) for path in shipped):
        return f", but it differs from {shipped[0].name}: delete it if it is left from an earlier ROCm"
    return ""


def _does_not_load(dll: Path, error: OSError) -> TaskFailed:
    return TaskFailed(
        f"{dll} is there, but does not load",
        details=f"{type(error).__name__}: {error}",
        remedy="It is damaged or blocked, or lacks a DLL that it needs. Delete it if it is a copy; else reinstall.",
    )
