"""Controls Triton and torch.compile, and imports neither unless the user's code does."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from typing import Any

import torch


def cache_in(folder: str) -> None:
    """Cache compiled code for this run only. An older cache would hide a compiler that has broken since."""
    os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(folder, "triton"))
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(folder, "inductor"))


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


def give_triton_a_driver() -> None:
    """Import Triton, if it is installed, and let it do without a GPU."""
    if importlib.util.find_spec("triton"):
        importlib.import_module("triton.runtime").driver.set_active(_InterpreterDriver())
