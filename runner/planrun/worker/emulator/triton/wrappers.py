"""Answers what the Python around a kernel asks of CUDA, such as `assert x.is_cuda`. All other code sees no GPU."""

from __future__ import annotations

import functools
import linecache
import re
import sys
import traceback
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import Autotuner, driver
from triton.runtime.interpreter import InterpretedFunction

from ...protocol import TaskError
from ..kernel import LEAVE_IT_OUT
from .limits import place_in_kernel

_WORKER = __name__.partition(".")[0]
_LIBRARIES = ("torch", "triton", _WORKER)
_GO_BETWEENS = ("torch.cuda", "torch.utils._device", f"{_WORKER}.")
_MULTIPROCESSORS = 4  # so few that a persistent kernel has to loop even over small data
_FACTORIES = re.compile(r"(empty|zeros|ones|full|randn?|randint)(_like)?|empty_strided|arange|tensor")


class _NoGpu(TaskError, AttributeError):
    """Ends the check, unless the code only probes with `hasattr`."""


class StandIn:
    """Stands in for an object that only a GPU has. To ask for any other attribute than those given is a limit."""

    def __init__(self, title: str, **attributes: Any) -> None:
        vars(self).update(attributes, _title=title)

    def __getattr__(self, name: str) -> Any:
        message = f"the cpu backend interprets Triton, and has no {self._title} to ask for `{name}`"
        raise _NoGpu(message, remedy=LEAVE_IT_OUT)


def install() -> None:
    _answer_for_triton()
    _answer_for_torch()


def _answer_for_triton() -> None:
    properties = {
        "multiprocessor_count": _MULTIPROCESSORS,
        "max_shared_mem": 166912,
        "max_num_regs": 65536,
        "warpSize": 32,
    }
    driver.set_active(
        StandIn(
            "GPU driver",
            get_active_torch_device=lambda: torch.device("cpu"),
            utils=StandIn("GPU driver", get_device_properties=_giving(properties)),
            get_current_device=_giving(0),
            get_current_target=lambda: GPUTarget("cpu", 0, 32),
            # Every configuration takes the same time, so that the autotuner picks the first.
            get_benchmarker=lambda: lambda launch, quantiles, **options: [1.0] * len(quantiles),
        )
    )
    InterpretedFunction.warmup = _giving(StandIn("compiled kernel"))
    Autotuner.perf_model = property(_giving(None), _giving(None))  # it predicts times, from a real card's clocks


def _answer_for_torch() -> None:
    card = StandIn("GPU", major=8, minor=0, multi_processor_count=_MULTIPROCESSORS, warp_size=32)
    answers = {
        "current_device": 0,
        "get_device_capability": (card.major, card.minor),
        "get_device_properties": card,
        "set_device": None,
        "synchronize": None,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _for_wrappers(getattr(torch.cuda, name), _giving(answer)))
    enter = torch.cuda.device.__init__
    torch.cuda.device.__init__ = _for_wrappers(enter, lambda self, device: enter(self, -1))  # which selects nothing
    torch.Tensor.is_cuda = property(_for_wrappers(torch.Tensor.is_cuda.__get__, _giving(True)))
    torch.cuda._lazy_init = functools.partial(_start_cuda, torch.cuda._lazy_init)
    define = InterpretedFunction.__init__

    def define_kernel(kernel: Any, function: Any, **options: Any) -> None:
        define(kernel, function, **options)
        text = "".join(linecache.getlines(function.__code__.co_filename))
        if function.__globals__.get("torch") is torch and re.search(r"""["']cuda""", text):
            function.__globals__["torch"] = _torch_without_cuda()

    InterpretedFunction.__init__ = define_kernel


def _torch_without_cuda() -> ModuleType:
    """Return torch for one module, with factories that take "cuda" for the CPU. torch itself must keep its own."""

    def on_cpu(factory: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if str(options.get("device")).startswith("cuda"):
            options["device"] = "cpu"
        return factory(*arguments, **options)

    module = ModuleType("torch")
    factories = {
        name: functools.partial(on_cpu, getattr(torch, name)) for name in filter(_FACTORIES.fullmatch, dir(torch))
    }
    vars(module).update(factories, __getattr__=functools.partial(getattr, torch))
    return module


def _giving(answer: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: answer


def _for_wrappers(original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def choose(*arguments: Any, **options: Any) -> Any:
        return (replacement if _is_wrapper(sys._getframe(1)) else original)(*arguments, **options)

    return choose


def _start_cuda(original: Callable[[], None]) -> None:
    """End the check if a wrapper asks anything else of the GPU. torch's own probes expect torch's error."""
    stack = traceback.walk_stack(sys._getframe())
    frames = [(frame, line) for frame, line in stack if not _module_of(frame).startswith(_GO_BETWEENS)]
    if frames and _is_wrapper(frames[0][0]):
        raise TaskError(
            f'the cpu backend cannot emulate torch\'s "cuda" device, at {place_in_kernel(frames)}',
            remedy=f"Use an argument's device, as in `.to(x.device)`. {LEAVE_IT_OUT}",
        )
    original()


def _is_wrapper(frame: FrameType) -> bool:
    """Return whether this code is in a module of the user's that imports Triton, or something of it."""
    homes = (
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        for value in frame.f_globals.values()
    )
    is_library = _module_of(frame).partition(".")[0] in _LIBRARIES
    return not is_library and any(str(home).partition(".")[0] == "triton" for home in homes)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
