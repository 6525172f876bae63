"""Starts the watching in a process of the user's program, and counts the work there that passes no operator."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from ..protocol import describe
from .imports import after_import
from .spool import VARIABLE, Count, Ledger, Spool

if TYPE_CHECKING:
    from .watcher import Watcher

_OLDEST_TORCH = "2.9"
# Namespaces of operators that torch has from the start, and of some that it adds later.
_COMPUTING, _KEEPING_BOOKS = {"quantized", "mkldnn", "onednn", "mkl"}, {"inductor", "prim", "export", "streams", "fsdp"}


def watch() -> None:
    device_type, _, folder = os.environ.get(VARIABLE, "").partition(":")
    spool = Spool(folder)
    if not folder or not spool.folder.is_dir() or spool.is_closed:
        return
    try:
        _start(device_type, spool)
    except Exception as error:  # it leans on private parts of torch, which may change
        why = f"in a process whose torch {torch.__version__} cannot be watched ({describe(error)})"
        Ledger(spool.folder).add(Count("", "", why))


def _start(device_type: str, spool: Spool) -> None:
    if torch.__version__ < _OLDEST_TORCH:
        raise RuntimeError(f"it is older than {_OLDEST_TORCH}")
    from .interception import Interceptor, intercept_every_thread
    from .watcher import Watcher

    spool.announce()
    watcher = Watcher(device_type, lambda: Ledger(spool.folder), lambda record: spool.send(record.saved()))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=watcher.start_again)
    Interceptor(device_type, watcher.call, watcher.passed)
    _count_the_unseen(watcher)
    intercept_every_thread()


def _count_the_unseen(watcher: Watcher) -> None:
    from .interception import hide_from_dynamo

    builtin = {name.partition("::")[0] for name in torch._C._dispatch_get_all_op_names()} - _COMPUTING | _KEEPING_BOOKS

    def count(owner: Any, method: str, counted_as: Callable[..., Count | None]) -> None:
        function = getattr(owner, method)

        @functools.wraps(function)
        def counting(*args: Any, **kwargs: Any) -> Any:
            if not torch._guards.CompileContext.try_get() and (kind := counted_as(*args, *kwargs.values())):
                watcher.ledger.add(kind)
            return function(*args, **kwargs)

        hide_from_dynamo(counting)
        setattr(owner, method, counting)

    def calls_of(what: str) -> Callable[..., Count]:
        return lambda *_: Count("", "", f"of {what}")

    def custom(operator: Any, *values: Any) -> Count | None:
        namespace, name, *_ = str(operator).split(".")
        is_counted = namespace not in builtin and any(isinstance(each, (torch.Tensor, list)) for each in values)
        return Count(f"{namespace}.{name}", "", "of custom operators") if is_counted else None

    for graph in filter(None, [torch.cuda.CUDAGraph, getattr(torch.xpu, "XPUGraph", None)]):
        _pause_in_capture(graph, watcher)
        count(graph, "replay", calls_of("graphs"))
    count(torch._ops.OpOverload, "__call__", custom)
    count(torch._ops.OpOverloadPacket, "__call__", custom)
    after_import("triton.runtime.jit", lambda module: count(module.JITFunction, "run", calls_of("Triton kernels")))
    after_import(
        "torch._inductor.output_code",
        lambda module: count(module.CompiledFxGraph, "__call__", calls_of("compiled regions")),
    )


def _pause_in_capture(graph: Any, watcher: Watcher) -> None:
    begin, end = graph.capture_begin, graph.capture_end

    def capture_begin(*args: Any, **kwargs: Any) -> None:
        watcher.is_paused = True
        try:
            begin(*args, **kwargs)
        except BaseException:
            watcher.is_paused = False
            raise

    def capture_end(*args: Any) -> None:
        try:
            end(*args)
        finally:
            watcher.is_paused = False

    graph.capture_begin, graph.capture_end = capture_begin, capture_end
