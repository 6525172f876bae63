"""Starts the watching in a process of the user's program, and counts the work there that passes no operator."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from .imports import after_import
from .spool import VARIABLE, Count, Ledger, Spool

_OLDEST_TORCH = "2.9"


def watch() -> None:
    device_type, _, folder = os.environ.get(VARIABLE, "").partition(":")
    spool = Spool(folder)
    if not folder or not spool.folder.is_dir() or spool.is_closed:
        return
    if torch.__version__ < _OLDEST_TORCH:
        Ledger(spool.folder).add(
            Count("", "", f"in a process with torch {torch.__version__}, older than {_OLDEST_TORCH}")
        )
        return
    from .interception import Interceptor, intercept_every_thread
    from .watcher import Watcher

    spool.announce()
    watcher = Watcher(device_type, lambda: Ledger(spool.folder), lambda record: spool.send(record.saved()))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=watcher.start_again)
    Interceptor(device_type, watcher.call, watcher.passed)
    _count_the_unseen(watcher)
    intercept_every_thread()


def _count_the_unseen(watcher: Any) -> None:
    from .interception import hide_from_dynamo

    def counted(function: Callable[..., Any], what: str, name: str = "") -> Callable[..., Any]:
        @functools.wraps(function)
        def counting(*args: Any, **kwargs: Any) -> Any:
            if not name or any(isinstance(each, (torch.Tensor, list)) for each in (*args, *kwargs.values())):
                watcher.ledger.add(Count(name, "", what))
            return function(*args, **kwargs)

        hide_from_dynamo(counting)
        return counting

    def count_method(owner: Any, method: str, what: str) -> None:
        setattr(owner, method, counted(getattr(owner, method), what))

    def pause_in(graph: Any, method: str, *, is_paused: bool) -> None:
        function = getattr(graph, method)

        @functools.wraps(function)
        def pausing(*args: Any, **kwargs: Any) -> Any:
            watcher.is_paused = True
            try:
                return function(*args, **kwargs)
            finally:
                watcher.is_paused = is_paused

        setattr(graph, method, pausing)

    def count_custom(kind: Any) -> None:
        make, builtin = kind.__init__, {name.partition("::")[0] for name in torch._C._dispatch_get_all_op_names()}

        def making(self: Any, *args: Any, **kwargs: Any) -> None:
            make(self, *args, **kwargs)
            name = str(self)
            if name.partition(".")[0] not in {*builtin, "inductor", "prim", "export", "streams"}:
                self._op = counted(self._op, "of custom operators", ".".join(name.split(".")[:2]))

        kind.__init__ = making

    for graph in filter(None, [torch.cuda.CUDAGraph, getattr(torch.xpu, "XPUGraph", None)]):
        pause_in(graph, "capture_begin", is_paused=True)
        pause_in(graph, "capture_end", is_paused=False)
        count_method(graph, "replay", "of graphs")
    count_custom(torch._ops.OpOverload)
    count_custom(torch._ops.OpOverloadPacket)
    after_import("triton.runtime.jit", lambda module: count_method(module.JITFunction, "run", "of Triton kernels"))
    after_import(
        "torch._inductor.output_code",
        lambda module: count_method(module.CompiledFxGraph, "__call__", "of compiled regions"),
    )
