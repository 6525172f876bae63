"""The baseline: one launch and `torch.testing.assert_close`, as in an author's own test."""

from __future__ import annotations

import importlib
import json
import math
import os
import runpy
import signal
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch.testing._comparison import default_tolerances

from benchmarks.mutation.mutants import Case
from benchmarks.mutation.score import Attempt
from planrun.backends import BACKENDS
from planrun.steps.worker_process import backend_fields
from planrun.worker.arguments import Argument, Geometry, make_arguments
from planrun.worker.checks.gpu_kernel import GpuKernel
from planrun.worker.emulator.kernel import CpuKernel
from planrun.worker.protocol import BackendFields, Task, TaskFailed, describe
from planrun.worker.signature import fit

TIMEOUT_SECONDS = 60
MOST_AT_ONCE = 16  # each takes a context's share of the GPU's memory
TOLERANCES = (0, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1)  # each raises both defaults to at least itself
Pairs = list[tuple[torch.Tensor, torch.Tensor]]  # what the kernel gave, and what torch did


class DoesNotCompile(Exception):
    pass


def run(cases: Sequence[Case], backend: str, folder: Path) -> dict[str, Attempt]:
    """Test each case in a fork of this process, which must not have touched the GPU."""
    _import_triton(backend, folder)
    waiting, attempts = list(cases), {}
    running: dict[int, tuple[Case, Path]] = {}
    while waiting or running:
        while waiting and len(running) < min(len(os.sched_getaffinity(0)), MOST_AT_ONCE):
            case = waiting.pop()
            source = case.write(folder)
            running[_fork(case, backend, source)] = case, source.with_name("attempt.json")
        child, status = os.wait()
        case, file = running.pop(child)
        if code := os.waitstatus_to_exitcode(status):
            attempts[case.id] = Attempt(math.inf, f"the test ended with code {code}")
        else:
            attempts[case.id] = Attempt(*json.loads(file.read_bytes()))
    return attempts


def _import_triton(backend: str, folder: Path) -> None:
    os.environ.update(TRITON_CACHE_DIR=str(folder / "triton"), TRITON_INTERPRET=str(int(backend == "cpu")))
    triton = importlib.import_module("triton")
    if backend == "cpu":  # the autotuner asks the GPU's driver for a timer
        timer = SimpleNamespace(get_benchmarker=lambda: lambda launch, quantiles: [1.0] * len(quantiles))
        triton.runtime.driver.set_active(timer)


def _fork(case: Case, backend: str, source: Path) -> int:
    if child := os.fork():
        return child
    try:
        signal.alarm(TIMEOUT_SECONDS)
        with source.with_name("printed.txt").open("w") as printed:
            for descriptor in (1, 2):
                os.dup2(printed.fileno(), descriptor)
        source.with_name("attempt.json").write_text(json.dumps(_attempt(case, backend, source)))
        os._exit(0)
    finally:
        os._exit(1)


def _attempt(case: Case, backend: str, source: Path) -> Attempt:
    os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"  # makes a context sooner
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False  # or the reference's error would loosen the tolerance
    default = {"dtype": case.check.get("dtype", "float32")}
    arguments = make_arguments([default | spec for spec in case.check["args"]], 0)
    launch = _launch_kernel if case.kind == "kernel" else _call_function
    try:
        pairs = launch(case, arguments, torch.device(backend), source)
        complaints = [_complaint(pairs, tolerance) for tolerance in TOLERANCES]
    except (DoesNotCompile, importlib.import_module("triton").CompilationError) as error:
        return Attempt(math.inf, describe(error), compiles=False)
    except Exception as error:
        return Attempt(math.inf, describe(error))
    passing = [tolerance for tolerance, complaint in zip(TOLERANCES, complaints, strict=True) if not complaint]
    return Attempt(min(passing, default=math.inf), complaints[0])


def _complaint(pairs: Pairs, tolerance: float) -> str:
    try:
        for actual, expected in pairs:
            rtol, atol = default_tolerances(expected)
            torch.testing.assert_close(actual, expected, rtol=max(rtol, tolerance), atol=max(atol, tolerance))
    except AssertionError as error:
        return " ".join(str(error).split())
    return ""


def _launch_kernel(case: Case, arguments: list[Argument], device: torch.device, source: Path) -> Pairs:
    check = case.check
    settings = {**check, "code": case.source, "include_dirs": [str(source.parent)], "flags": []}
    settings.update(compiler=["c++"], cache=str(source.parent.parent / "emulator"), lanes=32, arch_macros={})
    backend = BackendFields(**backend_fields(BACKENDS[device.type]))
    task = Task("baseline", settings, backend, "", 1, scratch=str(source.parent), result="", deadline=0)
    try:
        kernel = CpuKernel(task) if device.type == "cpu" else GpuKernel(task, torch.device("cuda", 0))
    except TaskFailed as error:
        raise DoesNotCompile(error) from None
    scalars = fit(check["name"], kernel.parameters, arguments)
    values = _copies(arguments, device)
    grid, block = ([*check[key], 1, 1][:3] for key in ("grid", "block"))
    kernel.launch([scalars.get(name, value) for name, value in values.items()], Geometry(grid, block, 0))
    names = {"torch": torch, "math": math, **_copies(arguments, device)}
    return [(values[name], eval(reference, names)) for name, reference in check["equals"].items()]


def _call_function(case: Case, arguments: list[Argument], device: torch.device, source: Path) -> Pairs:
    names = {"torch": torch, "math": math, **runpy.run_path(str(source))}
    ours, theirs = _copies(arguments, device), _copies(arguments, device)
    leaves = [name for name, value in ours.items() if case.check.get("backward") and value.is_floating_point()]
    for name in leaves:
        ours[name].requires_grad_()
        theirs[name].requires_grad_()
    actual = eval(case.check["call"], names | ours)
    expected = eval(case.check["equals"]["result"], names | theirs)
    if leaves:
        gradient = torch.randn(expected.shape).to(expected)
        actual.backward(gradient.clone())
        expected.backward(gradient)
    return [(actual, expected), *((ours[name].grad, theirs[name].grad) for name in leaves)]


def _copies(arguments: Sequence[Argument], device: torch.device) -> dict[str, Any]:
    def copy(argument: Argument) -> Any:
        if argument.is_output:
            return torch.empty_like(argument.value, device=device)
        return argument.value.to(device, copy=True) if argument.is_tensor else argument.value

    return {argument.name: copy(argument) for argument in arguments}
