"""Task: compile a kernel, launch it, and judge what it wrote."""

from __future__ import annotations

import os
import re
from typing import Any

from ..arguments import Argument, Geometry
from ..emulator.headers import texts_of
from ..emulator.kernel import CpuKernel
from ..emulator.translation_unit import title_of
from ..protocol import Passed, Task, TaskFailed
from ..search.cases import Case
from ..signature import fit
from .gpu_kernel import GpuKernel
from .harness import Harness, open_for_check


def run(task: Task) -> Passed:
    name = task.settings["name"]
    # The driver creates contexts one at a time, and faster with fewer work queues. One stream needs only one.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    if task.settings.get("under_tool"):  # so that compute-sanitizer names the user's file and line
        task.settings["flags"].append("-lineinfo")
        task.settings["code"] = f'#line 1 "{title_of(task.settings)}"\n{task.settings["code"]}'
    device = open_for_check(task)
    task.stage(f"compiling {name}")
    kernel = CpuKernel(task) if task.backend.kernel_launcher == "host" else GpuKernel(task, device)
    names = [argument["name"] for argument in task.settings["args"]]
    current: dict[str, Any] = {}

    def on_case(case: Case, arguments: list[Argument]) -> None:
        current.update(by_value=fit(name, kernel.parameters, arguments), geometry=Geometry(*case.launch(task.settings)))

    def launch(*values: Any) -> None:
        passed = [current["by_value"].get(each, value) for each, value in zip(names, values, strict=True)]
        kernel.launch(passed, current["geometry"])

    try:
        passed = Harness(task, device, on_case=on_case).run(name, launch)
    except TaskFailed as failure:
        failure.result["message"] += _unchecked_code(task)
        raise
    passed.message += _unchecked_code(task)
    if isinstance(kernel, GpuKernel) and kernel.compiled_with:
        passed.message += f"; compiled with {kernel.compiled_with}"
    return passed


def _unchecked_code(task: Task) -> str:
    settings = task.settings
    if not task.backend.emulated or "__CUDA_ARCH__" in repr([settings["flags"], settings.get("defines")]):
        return ""
    is_tested = any(re.search(r"(?m)^[ \t]*#[ \t]*(el)?if.*__CUDA_ARCH__", text) for text in texts_of(settings))
    return "; __CUDA_ARCH__ is not defined here, so the code that needs it was not checked" * is_tested
