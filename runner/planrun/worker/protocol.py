"""What the runner and the worker exchange: a job file, signals and a result file.

A task is a function `(task) -> Passed`. "checks.kernel" names the `run` of checks/kernel.py.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_DUMP_BEFORE_DEADLINE_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 4e6  # that Windows takes


@dataclass(frozen=True)
class BackendFields:
    """The backend's fields that the worker needs. planrun/backends/base.py says what each means."""

    name: str
    title: str
    emulated: bool
    mask_variables: list[str]
    arch_variable: str
    torch_device: str
    torch_build: str
    kernel_launcher: str
    aoti: dict[str, Any]
    build_titles: dict[str, str]  # every backend's title, by its `torch_build`

    @property
    def is_hip(self) -> bool:
        """Whether torch reaches the GPU through HIP."""
        return self.torch_build == "hip"


@dataclass
class Task:
    """What a job file asks of the worker."""

    name: str
    settings: dict[str, Any]
    backend: BackendFields
    gpu_arch: str
    cores: int
    scratch: str
    result: str
    deadline: float
    cards: list[dict[str, Any]] = field(default_factory=list)  # the GPUs to compute on; empty if any will do
    versions: dict[str, str] = field(default_factory=dict)  # this and the next three are reported even on a failure
    warnings: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    better: dict[str, str] = field(default_factory=dict)  # "higher" or "lower", by metric
    noted: dict[str, Any] = field(default_factory=dict)
    launch_label: str = ""  # such as "launch 2 of 5", while a check repeats

    def warn(self, message: str) -> None:
        """Report a warning. It fails the step only under --strict."""
        if message not in self.warnings:
            self.warnings.append(message)

    def note(self, **facts: Any) -> None:
        """Save facts that the runner needs to reproduce the current launch, even if that crashes this process."""
        self.noted.update(facts)
        _write_json(os.path.join(self.scratch, "noted.json"), self.noted)

    def stage(self, doing: str) -> None:
        """Record what the task does next, such as "running the kernel", for the message of a crash or a time-out."""
        text = f"{doing} ({self.launch_label})" if self.launch_label else doing
        Path(self.scratch, "stage.txt").write_text(text, encoding="utf-8")

    def signal(self, name: str) -> None:
        """Tell the runner that the task has reached a point. `Worker.await_signal` receives it."""
        Path(self.scratch, f"{name}.signal").touch()

    def await_signal(self, name: str, meanwhile: Callable[[], object] = lambda: time.sleep(0.01)) -> None:
        """Call `meanwhile` until the runner sends this signal. The runner enforces the time-out."""
        while not Path(self.scratch, f"{name}.signal").exists():
            meanwhile()


@dataclass
class Passed:
    """The result of a task that passed."""

    message: str
    outputs: dict[str, str] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # for the kind that started the task


class NotPassed(Exception):
    """Ends a task early. TaskFailed becomes StepFailed in the runner, and so on for each subclass."""

    status = ""

    def __init__(self, message: str, *, details: str = "", remedy: str = "") -> None:
        super().__init__(message)
        self.result = {"status": self.status, "message": message, "details": details, "remedy": remedy}


class TaskFailed(NotPassed):
    status = "failed"


class TaskError(NotPassed):
    status = "error"


class TaskSkipped(NotPassed):
    status = "skipped"


def perform(job_file: str) -> None:
    """Run the task that a job file describes, and write its result file."""
    fields = json.loads(Path(job_file).read_bytes())
    task = Task(backend=BackendFields(**fields.pop("backend")), **fields)
    # A forked worker's old streams still assume the file descriptors from before the fork.
    sys.stdout, sys.stderr = (
        open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    faulthandler.enable()
    left = min(task.deadline - time.time(), _LONGEST_WAIT_SECONDS)
    faulthandler.dump_traceback_later(max(0.1, left - _DUMP_BEFORE_DEADLINE_SECONDS))
    _register_dll_folders()
    result = _attempt(task)
    result.update(versions=task.versions, warnings=task.warnings, metrics=task.metrics, better=task.better)
    task.stage("")
    _write_json(task.result, result)
    with contextlib.suppress(Exception):  # a GPU fault raises again here, and is already in the result
        _finish_gpu_work(task.backend)


def describe(error: BaseException) -> str:
    """Return an exception's type and first line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def _write_json(path: str, value: Any) -> None:
    Path(path + ".part").write_text(json.dumps(value), encoding="utf-8")
    os.replace(path + ".part", path)


def _attempt(task: Task) -> dict[str, Any]:
    try:
        passed: Passed = _import_task(task.name)(task)
        _finish_gpu_work(task.backend)
    except NotPassed as ending:
        return ending.result
    except BaseException as error:
        traceback.print_exc()
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            remedy = "Install it in an earlier `pip` step, or give --use-python an interpreter that has it."
            return TaskError(f"torch is not installed in {sys.executable}", remedy=remedy).result
        if _comes_from_torch(error):
            return TaskFailed(describe(error)).result
        return TaskError(f"planrun's worker broke: {describe(error)}").result  # which no `xfail` may excuse
    return {"status": "passed", **asdict(passed)}


def _import_task(name: str) -> Any:
    """Import a task, and so torch. Garbage collection would spend a second on torch's objects, so they are exempt."""
    gc.disable()
    try:
        return importlib.import_module(f"{__package__}.{name}").run
    finally:
        gc.freeze()
        gc.enable()


def _comes_from_torch(error: BaseException) -> bool:
    """Return whether torch raised this, not the worker. torch's C++ leaves no frame, but raises RuntimeError."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_torch = any(frame.f_globals.get("__name__", "").partition(".")[0] == "torch" for frame in frames)
    return in_torch or (isinstance(error, RuntimeError) and not isinstance(error, RecursionError))


def _finish_gpu_work(backend: BackendFields) -> None:
    """Wait for the GPU. A fault shows only then, and HIP on Windows can deadlock at exit while work is pending."""
    api = sys.modules.get(f"torch.{backend.torch_device}")
    if api and not backend.emulated and api.is_initialized():
        api.synchronize()


def _register_dll_folders() -> None:
    """Let Python find DLLs in the folders that steps have listed. On Windows it does not search PATH for them."""
    if sys.platform == "win32":
        for folder in filter(None, os.environ.get("PLANRUN_DLL_PATH", "").split(os.pathsep)):
            with contextlib.suppress(FileNotFoundError):
                os.add_dll_directory(folder)
