"""A task's input and its verdict.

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
from dataclasses import asdict, dataclass, field
from typing import Any

_DUMP_BEFORE_DEADLINE_SECONDS = 0.5


@dataclass(frozen=True)
class BackendFields:
    """What the worker is told of the backend. planrun/backends/base.py says what each field means."""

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
        """Whether torch reaches the GPU through HIP, where it has ways of its own."""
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
    cards: list[dict[str, Any]] = field(default_factory=list)  # those to compute on; empty if any will do
    versions: dict[str, str] = field(default_factory=dict)  # reported whatever the verdict
    warnings: list[str] = field(default_factory=list)  # and so are these
    metrics: dict[str, float] = field(default_factory=dict)  # and these
    better: dict[str, str] = field(default_factory=dict)  # "higher" or "lower", for the metrics that have a better way
    noted: dict[str, Any] = field(default_factory=dict)
    occasion: str = ""  # which of several launches is under way

    def warn(self, message: str) -> None:
        """Tell of something doubtful that does not fail the step, unless the run is --strict."""
        if message not in self.warnings:
            self.warnings.append(message)

    def note(self, **facts: Any) -> None:
        """Leave the runner what it needs to reproduce the launch under way, even if this process dies of it."""
        self.noted.update(facts)
        _write_json(os.path.join(self.scratch, "noted.json"), self.noted)

    def stage(self, doing: str) -> None:
        """Leave word of what comes next, such as "running the kernel", in case this process dies of it."""
        with open(os.path.join(self.scratch, "stage.txt"), "w", encoding="utf-8") as file:
            file.write(f"{doing} ({self.occasion})" if self.occasion else doing)


@dataclass
class Passed:
    """The verdict of a task that passed."""

    message: str
    outputs: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # for the kind that started the task


class NotPassed(Exception):
    """Any other verdict. Each subclass ends the step as its namesake in planrun.errors does."""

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
    with open(job_file, encoding="utf-8") as file:
        fields = json.load(file)
    task = Task(backend=BackendFields(**fields.pop("backend")), **fields)
    # New streams, since a forked worker's old ones remember what the descriptors were before the fork.
    sys.stdout, sys.stderr = (
        open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    faulthandler.enable()
    faulthandler.dump_traceback_later(max(0.1, task.deadline - time.time() - _DUMP_BEFORE_DEADLINE_SECONDS))
    _register_dll_folders()
    result = {**_attempt(task), "versions": task.versions, "warnings": task.warnings, "better": task.better}
    result["metrics"] = {**task.metrics, **result.get("metrics", {})}
    task.stage("")
    _write_json(task.result, result)
    with contextlib.suppress(Exception):  # after a GPU fault this raises again, and the result has told of it
        _finish_gpu_work(task.backend)


def describe(error: BaseException) -> str:
    """Return an exception's type and first line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def _write_json(path: str, value: Any) -> None:
    with open(path + ".part", "w", encoding="utf-8") as file:
        json.dump(value, file)
    os.replace(path + ".part", path)


def _attempt(task: Task) -> dict[str, Any]:
    try:
        passed: Passed = _import_task(task.name)(task)
        _finish_gpu_work(task.backend)
    except NotPassed as verdict:
        return verdict.result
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
    """Import a task, and with it torch. Collecting among torch's objects, now and at exit, would take a second."""
    gc.disable()
    try:
        return importlib.import_module(f"{__package__}.{name}").run
    finally:
        gc.freeze()
        gc.enable()


def _comes_from_torch(error: BaseException) -> bool:
    """Tell the stack's own failures from the worker's. torch's native code leaves no frame, and raises RuntimeError."""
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
