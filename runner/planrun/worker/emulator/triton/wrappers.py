"""Answers what the Python around a kernel asks of CUDA, such as `assert x.is_cuda`. All other code sees no GPU."""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from ...protocol import TaskError
from ..kernel import LEAVE_IT_OUT
from .limits import place_in_kernel

_LIBRARIES = ("torch", "triton", __name__.partition(".")[0])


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
    driver.set_active(
        StandIn(
            "GPU driver",
            get_active_torch_device=lambda: torch.device("cpu"),
            get_current_target=lambda: GPUTarget("cpu", 0, 32),
            # Every configuration takes the same time, so that the autotuner picks the first.
            get_benchmarker=lambda: lambda launch, quantiles, **options: [1.0] * len(quantiles),
        )
    )
    # With few multiprocessors, a persistent kernel has to loop even over small data.
    card = StandIn("GPU", major=8, minor=0, multi_processor_count=4, warp_size=32)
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


def _giving(answer: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: answer


def _for_wrappers(original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def choose(*arguments: Any, **options: Any) -> Any:
        return (replacement if _is_wrapper(sys._getframe(1)) else original)(*arguments, **options)

    return choose


def _start_cuda(original: Callable[[], None]) -> None:
    """torch calls this for whatever else needs the GPU."""
    frames = [(frame, line) for frame, line in traceback.walk_stack(sys._getframe()) if not _is_library(frame)]
    if frames and _is_wrapper(frames[0][0]):
        raise TaskError(
            f'the cpu backend cannot emulate torch\'s "cuda" device, at {place_in_kernel(frames)}',
            remedy=f"Make tensors on an argument's device, as in `device=x.device`. {LEAVE_IT_OUT}",
        )
    original()


def _is_wrapper(frame: FrameType) -> bool:
    """Return whether this code is in a module of the user's that imports Triton."""
    return not _is_library(frame) and ("triton" in frame.f_globals or "tl" in frame.f_globals)


def _is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES
