"""Controls Triton and torch.compile, and imports neither unless the user's code does."""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..protocol import Task


@contextlib.contextmanager
def configured(task: Task) -> Iterator[None]:
    """Set the compilers up for a check, from before its source loads."""
    # Cache compiled code for this run only. An older cache would hide a compiler that has broken since.
    os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(task.settings["cache"], "triton"))
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(task.settings["cache"], "inductor"))
    with contextlib.ExitStack() as stack:
        if task.backend.emulated:
            os.environ["TRITON_INTERPRET"] = "1"
            stack.enter_context(once_imported("triton", _give_triton_a_driver))
        yield


@contextlib.contextmanager
def once_imported(name: str, act: Callable[[], object]) -> Iterator[None]:
    """Call `act` as soon as a module has been imported, which may be never."""

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
            spec: Any = importlib.machinery.PathFinder.find_spec(fullname, path) if fullname == name else None
            if spec:
                execute = spec.loader.exec_module
                spec.loader.exec_module = lambda module: (execute(module), act())
            return spec

    if name in sys.modules:
        act()
    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def compiled_graphs() -> int:
    """Count the graphs that torch.compile has made in this process."""
    utilities = sys.modules.get("torch._dynamo.utils")
    return int(utilities.counters["stats"]["unique_graphs"]) if utilities else 0


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Run functions that torch.compile has wrapped eagerly, until the block ends."""
    if "torch._dynamo" in sys.modules:
        with torch.compiler.set_stance("force_eager"):
            yield
        return
    # set_stance imports Dynamo, which takes seconds, so put it off until the block calls torch.compile.
    original = torch.compile
    with contextlib.ExitStack() as stack:

        def compile_later(*arguments: Any, **options: Any) -> Any:
            if torch.compile is compile_later:
                torch.compile = original
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            return original(*arguments, **options)

        torch.compile = compile_later
        try:
            yield
        finally:
            torch.compile = original


def interprets_triton() -> bool:
    """Return whether Triton kernels run in its interpreter, on the CPU."""
    return "triton.runtime.interpreter" in sys.modules and bool(os.environ.get("TRITON_INTERPRET", "").strip("0"))


class _InterpreterDriver:
    """Stands in for Triton's GPU driver, as far as its autotuner and its tutorials' first lines need one."""

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_current_target(self) -> Any:
        return importlib.import_module("triton.backends.compiler").GPUTarget("cpu", 0, 32)

    def get_benchmarker(self) -> Any:
        """Give every configuration the same time, so that the autotuner picks the first."""
        return lambda launch, quantiles, **options: [1.0] * len(quantiles)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the cpu backend interprets Triton, and has no GPU driver to ask for `{name}`")


def _give_triton_a_driver() -> None:
    importlib.import_module("triton.runtime").driver.set_active(_InterpreterDriver())
