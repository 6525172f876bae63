"""Builds what a `function`'s source gives to torch's `load_inline` or `load`: for the GPU present, or the emulator."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
import re
import sys
import time
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ..arguments import poisoned_allocations
from ..compiler_output import copying_output, decode, first_error
from ..emulator import extension as emulator
from ..protocol import NotPassed, Task, TaskFailed
from .build_environment import configure_build, require_nvcc
from .jit_compilers import once_imported
from .monitors import CallMonitor

_BUILDER = "torch.utils.cpp_extension"
_NAMES_KERNELS = re.compile(rb"""(?s)cpp_extension.*(\bcuda_sources\s*=|\.(cu|hip)["'])""")
_BUILD_VARIABLES = re.compile(r"CC|CXX|(CUDA|ROCM)_HOME|\w*NVCC\w*|\w+_ARCH(_LIST)?")


class InlineExtensions:
    """The extensions of one check. Checks of a run that ask for the same one share its build."""

    def __init__(self, task: Task, device: torch.device, source: bytes, is_own: Callable[[str], bool]) -> None:
        self._task, self._device, self._is_own = task, device, is_own
        self._expects_kernels = task.backend.emulated and bool(_NAMES_KERNELS.search(source))
        self._loaded: dict[Path, Any] = {}  # by build folder
        self._emulated: list[str] = []
        self._failure: NotPassed | None = None

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Take over torch's builds in the block. On the emulator, require that a kernel is launched."""
        if self._expects_kernels:  # already now, since the source may test `is_cuda` before it builds
            emulator.pose_as_cuda(self._is_own)
        devices = emulator.CudaMeansCpu() if self._expects_kernels else contextlib.nullcontext()
        try:
            with once_imported(_BUILDER, self._patch), emulator.naming_limits(self._emulated), devices:
                yield
        finally:
            if self._failure:  # the source may have caught it, and gone on with torch's own operators
                raise self._failure
        if self._expects_kernels or self._emulated:
            emulator.require_a_launch(f"`{' '.join(self._task.settings.get('call', 'call').split())}`", self._emulated)

    @contextlib.contextmanager
    def showing_launches(self) -> Iterator[None]:
        """Let the monitors see an emulated launch in the block, even one by an operator of `torch.ops`."""
        before = emulator.launches(self._emulated)
        yield
        if emulator.launches(self._emulated) > before:
            _show_a_launch()

    def _patch(self) -> None:
        builder: Any = sys.modules[_BUILDER]
        builder.load, builder.load_inline = self._taken_over(builder.load), self._taken_over(builder.load_inline)
        if self._task.backend.emulated:
            emulator.emulate_jit_builds(builder, self._task.settings.get("lanes", 32))

    def _taken_over(self, load: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(load)

        @functools.wraps(load)
        def load_for_this_run(*arguments: Any, **options: Any) -> Any:
            given = signature.bind(*arguments, **options).arguments
            given = {name: list(value) if isinstance(value, list) else value for name, value in given.items()}
            if not self._loaded:
                configure_build(self._task, self._device)
            folder = self._folder_for(given)
            if folder not in self._loaded:
                try:
                    self._loaded[folder] = self._build(load, given, folder)
                except NotPassed as failure:
                    self._failure = failure
                    raise
            return self._loaded[folder]

        return load_for_this_run

    def _folder_for(self, given: dict[str, Any]) -> Path:
        variables = sorted(each for each in os.environ.items() if _BUILD_VARIABLES.fullmatch(each[0]))
        key = repr([given, variables, os.getcwd(), torch.__file__, self._task.settings.get("lanes")])
        return Path(self._task.settings["cache"], "extensions", hashlib.sha256(key.encode()).hexdigest()[:16])

    def _build(self, load: Callable[..., Any], given: dict[str, Any], folder: Path) -> Any:
        has_kernels = bool(given.get("cuda_sources") or re.search(r"\.(cu|hip)\b", str(given.get("sources"))))
        if has_kernels:
            require_nvcc()
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder / "planrun.lock"):
            (folder / "lock").unlink(missing_ok=True)  # torch would wait for ever on that of a check that was killed
            loaded = _explaining(functools.partial(load, **{**given, "build_directory": str(folder)}), folder)
        if self._task.backend.emulated and has_kernels:
            self._emulated += emulator.emulated_among([Path(getattr(loaded, "__file__", loaded))])
            emulator.pose_as_cuda(self._is_own)
        if has_kernels and isinstance(loaded, types.ModuleType):
            functions = inspect.getmembers(loaded, inspect.isbuiltin)
            vars(loaded).update((name, _monitored(function)) for name, function in functions)
        return loaded


def _explaining(build: Callable[[], Any], folder: Path) -> Any:
    """Build, and make the compiler's first error the message of a failure."""
    with copying_output() as printed:
        try:
            return build()
        except RuntimeError as error:
            if not str(error).startswith("Error building extension"):
                raise
            print(error)
            title = str(error).partition(":")[0]
    line = first_error(decode(printed)).replace(f"{folder}{os.sep}", "").replace(f"{folder.as_posix()}/", "")
    emulator.refuse_what_is_not_emulated(folder, line)
    raise TaskFailed(line or title)


def _monitored(function: Callable[..., Any]) -> Callable[..., Any]:
    """Show a compiled function to the monitors, which see no call that goes straight to C++."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        _show_a_launch()
        is_watched = any(isinstance(mode, CallMonitor) for mode in torch.overrides._get_current_function_mode_stack())
        with poisoned_allocations() if is_watched else contextlib.nullcontext():
            return function(*arguments, **options)

    return call


def _show_a_launch() -> None:
    """Take an address, as Triton does to launch a kernel. A reference that does so is refused."""
    torch.empty(0, device="cpu").data_ptr()


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep other processes out of the block. The system lifts the lock if this one dies."""
    with path.open("ab") as file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                with contextlib.suppress(PermissionError):
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                    break
                time.sleep(0.1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield
