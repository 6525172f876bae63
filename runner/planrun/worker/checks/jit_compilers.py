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

from ..emulator.kernel import LEAVE_IT_OUT
from ..protocol import Task, TaskError, TaskFailed
from .guards import GuardedTensor


@contextlib.contextmanager
def configured(task: Task) -> Iterator[None]:
    """Set the compilers up for a check, from before its source loads."""
    # Cache compiled code for this run only. An older cache would hide a compiler that has broken since.
    os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(task.settings["cache"], "triton"))
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(task.settings["cache"], "inductor"))
    with contextlib.ExitStack() as stack:
        stack.enter_context(once_imported("torch._dynamo.config", _always_recompile))
        if task.backend.emulated:
            os.environ["TRITON_INTERPRET"] = "1"
            stack.enter_context(once_imported("triton", lambda: _take_over_the_interpreter(task)))
            stack.enter_context(_unwrapping_limits())
        yield


def _always_recompile() -> None:
    """Keep torch.compile from running a function as it was written, once it has met eight shapes."""
    config: Any = sys.modules["torch._dynamo.config"]
    config.cache_size_limit = config.accumulated_cache_size_limit = 1_000_000


@contextlib.contextmanager
def _unwrapping_limits() -> Iterator[None]:
    """End the check as an error if torch.compile has wrapped a limit of the cpu backend in an exception of its own."""
    try:
        yield
    except TaskFailed as failure:
        cause = failure.__context__
        while cause and not (isinstance(cause, TaskError) and LEAVE_IT_OUT in cause.result["remedy"]):
            cause = cause.__context__
        if cause:
            raise cause from None
        raise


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


def has_interpreted_triton() -> bool:
    """Return whether the interpreter has run a kernel."""
    return interprets_triton() and hasattr(sys.modules["triton.runtime.interpreter"].interpreter_builder, "grid_dim")


def _take_over_the_interpreter(task: Task) -> None:
    if torch.torch_version.TorchVersion(sys.modules["triton"].__version__) < (3, 5):
        vars(importlib.import_module("triton.runtime.interpreter")).update(GridExecutor=_refuse_old_triton)
        return
    from ..emulator.triton import launch

    launch.install(None if task.settings.get("sanitize") is False else GuardedTensor.in_use)


def _refuse_old_triton(*arguments: Any, **options: Any) -> None:
    raise TaskError("the cpu backend needs Triton 3.5 or later to run its kernels", remedy=LEAVE_IT_OUT)
