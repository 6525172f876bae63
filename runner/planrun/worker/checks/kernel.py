"""Task: compile a kernel, launch it, and judge what it wrote."""

from __future__ import annotations

import os
from typing import Any

from ..arguments import Geometry
from ..device import open_device
from ..emulator.kernel import CpuKernel
from ..emulator.translation_unit import title_of
from ..protocol import Passed, Task
from ..signature import fit
from .gpu_kernel import GpuKernel
from .harness import Harness


def run(task: Task) -> Passed:
    name = task.settings["name"]
    # The driver creates contexts one at a time, and faster with fewer work queues. One stream needs only one.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    if task.settings.get("under_tool"):  # so that compute-sanitizer names the user's file and line
        task.settings["flags"].append("-lineinfo")
        task.settings["code"] = f'#line 1 "{title_of(task.settings)}"\n{task.settings["code"]}'
    device = open_device(task)
    harness = Harness(task, device)
    arguments = harness.arguments
    task.stage(f"compiling {name}")
    kernel = CpuKernel(task) if task.backend.kernel_launcher == "host" else GpuKernel(task, device)
    scalars = fit(name, kernel.parameters, arguments)

    def launch(*values: Any) -> None:
        passed = [scalars.get(each.name, value) for each, value in zip(arguments, values, strict=True)]
        kernel.launch(passed, Geometry(*(task.settings[key] for key in Geometry._fields)))

    read_only = [each.name for each, parameter in zip(arguments, kernel.parameters, strict=False) if parameter.is_const]
    passed = harness.run(name, launch, read_only)
    if isinstance(kernel, GpuKernel) and kernel.compiled_with:
        passed.message += f"; compiled with {kernel.compiled_with}"
    return passed
