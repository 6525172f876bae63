"""Task: check that torch is the backend's build, and computes on each of the step's GPUs."""

from __future__ import annotations

import platform

import torch

from ..device import architecture, cards_under_test, device_name, open_device
from ..protocol import Passed, Task, TaskFailed, describe
from ..scripts.try_import import wrong_sums


def run(task: Task) -> Passed:
    task.versions["python"] = platform.python_version()
    first = open_device(task)
    devices = cards_under_test(task, first)
    for device in devices:
        if task.backend.is_hip:
            _require_code_for(architecture(device))
        _compute(task, device)
    name, arch = device_name(first), architecture(first)
    message = f"torch {torch.__version__} computes on {', '.join(map(_title, devices))}"
    if arch and task.gpu_arch and arch != task.gpu_arch:
        message += f", though the GPU under test is {task.gpu_arch}"  # as with `gpu_arch`, or a plan's own mask
    outputs = {"version": str(torch.__version__), "device": first.type if task.backend.emulated else name, "arch": arch}
    return Passed(message, outputs)


def _title(device: torch.device) -> str:
    arch = architecture(device)
    return f"{device_name(device)} ({arch})" if arch else device_name(device)


def _require_code_for(arch: str) -> None:
    built = [name.partition(":")[0] for name in torch.cuda.get_arch_list()]
    # gfx11-generic covers every gfx11, and SPIR-V any GPU. The computation that follows shows whether it works.
    if built and not any(
        name in (arch, "amdgcnspirv") or (name.endswith("-generic") and arch.startswith(name.partition("-")[0]))
        for name in built
    ):
        raise TaskFailed(
            f"torch {torch.__version__} has no code for {arch}; it was built for {', '.join(built)}",
            remedy=f"Install a build of torch for {arch}.",
        )


def _compute(task: Task, device: torch.device) -> None:
    task.stage(f"computing on {_title(device)}")
    try:
        wrong = wrong_sums(torch, device)
    except RuntimeError as error:
        raise TaskFailed(f"torch cannot compute on {_title(device)}: {describe(error)}", details=str(error)) from None
    if wrong:
        raise TaskFailed(f"torch computes wrongly on {_title(device)}: {wrong}")
