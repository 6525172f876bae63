"""Hands each call of a torch operator to a function, just before its kernel runs.

A TorchDispatchMode would change the program: under one, torch takes other formulas for some operators and gradients,
and sends every view through Python. So the function is registered as each operator's kernel for the dispatch key
Negative, which lies below autograd and autocast, and the key is switched on for the thread. torch itself uses that key
only for the imaginary part of a conjugated tensor.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from .calls import Operator, operator_named

_C = torch._C
_KEY = _C._parse_dispatch_key("Negative")
_is_on, _switch = _C._dispatch_tls_is_dispatch_key_included, _C._dispatch_tls_set_dispatch_key_included
_PASSING = [_C.DispatchKeySet(_C._parse_dispatch_key(name)) for name in ("Conjugate", "BackendSelect")]
# These allocate, keep books, or depend on memory that their arguments do not show.
_COMPUTES_NOTHING = re.compile(
    r"empty|as_strided|sparse|nested|mkldnn$|^((un)?squeeze|t|transpose|detach)_\b|^(quantize|from_file)"
    r"|^_?(resize|set_|unsafe_(view|split)|reshape_|new_zeros_with|efficientzero|pin_memory|lift|record_stream)"
    r"|^_(cudnn_rnn_flatten|cudnn_init|assert|test|fw_|make_dual|amp_update_scale)"
)
_KNOW_THE_BIT = ("clone", "copy_", "neg_")
_compilation = torch._guards.CompileContext.try_get
_KEPT: list[Any] = []  # what C++ calls, and so must stay

Handler = Callable[[Operator, Sequence[Any], dict[str, Any]], Any]


class Interceptor:
    """`watched` gets the calls on plain tensors of the device, and makes them. `passed` hears of the others."""

    def __init__(self, device_type: str, watched: Handler, passed: Callable[[Operator, str], None]) -> None:
        self._device_type, self._watched, self._passed = device_type, watched, passed
        self._destinations: dict[int, str] = {}
        hide_from_dynamo(Interceptor._kernel)
        library = torch.library.Library("aten", "IMPL")
        _KEPT.append(library)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that of a few kernels which are replaced
            for name in _computing(device_type.upper()):
                library.m.impl(name, "Negative", functools.partial(self._kernel, name), True)
        _hide_from_higher_order_operators()

    def _kernel(self, name: str, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        operator = operator_named(name)
        if not _is_on(_KEY):  # so a tensor has the key
            return _with_negated(operator, args, kwargs)
        _switch(_KEY, False)
        try:
            with _C.DisableTorchFunction():
                destination = self._destinations.get(keys.raw_repr()) or self._destination(keys)
                if destination in ("cpu", "undefined") and kwargs.get("device"):
                    destination = kwargs["device"].type
                if _compilation():  # which times its candidates, on whatever memory holds
                    pass
                elif destination == self._device_type:
                    return self._watched(operator, args, kwargs)
                elif destination == "python" and not _is_tracing():
                    self._passed(operator, "on a tensor subclass or under a dispatch mode")
                elif destination.endswith(self._device_type):
                    self._passed(operator, "on sparse, nested or quantized tensors")
                return operator.run(*args, **kwargs)
        finally:
            _switch(_KEY, True)

    def _destination(self, keys: Any) -> str:
        """Return the key that gets the call next, such as cuda, sparsecuda or python."""
        below = functools.reduce(type(keys).__sub__, _PASSING, keys & _C._dispatch_keyset_full_after(_KEY))
        self._destinations[keys.raw_repr()] = _C._dispatch_key_name(below.highestPriorityTypeId()).lower()
        return self._destinations[keys.raw_repr()]


@contextlib.contextmanager
def intercepting() -> Iterator[None]:
    """Intercept this thread's calls, and their backward passes, until the block ends."""
    _switch(_KEY, True)
    try:
        yield
    finally:
        _switch(_KEY, False)


def intercept_every_thread() -> None:
    """Intercept this thread and the main one from now on, and each that Python starts later."""
    thread: Any = threading.Thread
    start = thread._bootstrap_inner

    def start_intercepted(self: threading.Thread) -> None:
        _switch(_KEY, True)
        start(self)

    thread._bootstrap_inner = start_intercepted
    if threading.current_thread() is not threading.main_thread():
        _KEPT.append(pending := ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(lambda _: _switch(_KEY, True) or 0))
        ctypes.pythonapi.Py_AddPendingCall(pending, None)
    _switch(_KEY, True)


def hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Keep torch.compile from compiling a function, and all that it calls."""
    frames = _C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _computing(device_key: str) -> Iterator[str]:
    """Name the operators that have a kernel of their own, and give or change a tensor that is no view."""
    keys = (device_key, "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
    for name in (each[6:] for each in _C._dispatch_get_all_op_names() if each.startswith("aten::")):
        has_kernel = any(_C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key) for key in keys)
        if has_kernel and not _COMPUTES_NOTHING.search(name):
            packet, _, overload = name.partition(".")
            schema = _C._get_schema(f"aten::{packet}", overload)
            arguments, _, results = str(schema).rpartition(" -> ")
            is_view = "Tensor(a" in results and "!" not in results
            if not is_view and ("Tensor" in results or "!" in arguments):
                yield name


def _hide_from_higher_order_operators() -> None:
    """Those, such as flex_attention, dispatch in Python, and refuse a key that they do not know."""
    keys_of = torch._ops._compute_keyset

    def without_the_key(*arguments: Any) -> Any:
        return keys_of(*arguments).remove(_KEY)

    torch._ops._compute_keyset = without_the_key


def _is_tracing() -> bool:
    """Return whether the mode is one of the compiler's own."""
    modes = map(_C._get_dispatch_stack_at, range(_C._len_torch_dispatch_stack()))
    return any(type(each).__module__.startswith(("torch._functorch", "torch._subclasses")) for each in modes)


def _with_negated(operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Do the key's own work: call the operator on plain copies, and copy back what it has written."""
    if operator.name in _KNOW_THE_BIT:
        with _C._ExcludeDispatchKeyGuard(_C.DispatchKeySet(_KEY)):
            return operator.run(*args, **kwargs)
    given = operator.bind(args, kwargs)
    plain = given.with_tensors({label: each.resolve_neg() for label, each in given.tensors().items()})
    result = plain.run()
    for label, each in given.tensors(operator.written).items():
        if each.is_neg():
            each.copy_(copy := plain.tensors()[label])
            result = each if result is copy else result
    return result
