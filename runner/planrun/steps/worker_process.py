"""Runs a task of `planrun/worker/` in the interpreter under test, and ends the step as its result file says."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from planrun.backends import BACKENDS, Backend
from planrun.engine.context import POLL_SECONDS, StepContext, StepView
from planrun.errors import StepEnded, StepError, StepFailed, StepSkipped
from planrun.host.process.base import Child, Launcher, describe_exit, show_command
from planrun.resources import WORKER_DIR
from planrun.text import decode_output

_EXIT_GRACE_SECONDS = 10.0
_MAIN = WORKER_DIR / "main.py"
_ENDINGS: dict[str, type[StepEnded]] = {"failed": StepFailed, "error": StepError, "skipped": StepSkipped}


def run_worker(
    step: StepContext,
    task: str,
    settings: Mapping[str, Any],
    *,
    env: Mapping[str, str] | None = None,
    fresh: bool = False,
) -> dict[str, Any]:
    """Run a task and return its result if it passed; otherwise end the step as the result says.

    The task gets a process of its own: forked from one that has imported torch, unless `fresh` or unsafe. Each
    distinct `env` costs another import of torch, so pass what torch reads later in `settings`.
    """
    with start_worker(step, task, settings, env=env, fresh=fresh) as worker:
        return worker.finish()


class Worker(NamedTuple):
    """A task that has been started."""

    step: StepContext
    child: Child
    folder: Path
    result_file: Path

    def finish(self) -> dict[str, Any]:
        """Wait for the task, and return its result if it passed; otherwise end the step as the result says."""
        try:
            return _read_result(self.step, self.result_file, self._await_exit())
        except StepFailed as failure:
            if stage := self.stage():  # the compiler, the kernel and BLAS can each die
                raise StepFailed(f"{failure.message}, while {stage}") from None
            raise

    def has_ended(self) -> bool:
        return self.result_file.exists() or self.child.wait(0) is not None

    def stage(self) -> str:
        """Return what the task is doing, or "" before it begins and once it has a result."""
        stage_file = self.folder / "stage.txt"
        return decode_output(stage_file.read_bytes()) if stage_file.exists() else ""

    def signal(self, name: str) -> None:
        """Send the signal that `Task.await_signal` waits for."""
        (self.folder / f"{name}.signal").touch()

    def has_signalled(self, name: str) -> bool:
        return (self.folder / f"{name}.signal").exists()

    def await_signal(self, name: str) -> bool:
        """Wait for the task to call `Task.signal`. Return False if its process ends instead."""
        return self.step.wait_until(self.child, lambda: self.has_signalled(name)) is None

    def wait(self, seconds: float) -> int | None:
        """Let the task run for this long. Return its exit code if it ends sooner."""
        until = time.monotonic() + seconds
        return self.step.wait_until(self.child, lambda: time.monotonic() > until)

    def _await_exit(self) -> int | None:
        """Return the exit code, or None if the process wrote its result and then hung."""
        code = self.step.wait_until(self.child, self.result_file.exists)
        if code is None and (code := self.wait(_EXIT_GRACE_SECONDS)) is None:
            self.child.kill()
        return code


@contextlib.contextmanager
def start_worker(
    step: StepContext,
    task: str,
    settings: Mapping[str, Any],
    *,
    env: Mapping[str, str] | None = None,
    fresh: bool = False,
    subfolder: str = "",
    under: Sequence[str] = (),
    python: str = "",
) -> Iterator[Worker]:
    """Start a task, and kill it when the block ends. `under` is a wrapper command, such as a sanitizer's.

    Workers of one step that run at the same time each need their own `subfolder`. `python` replaces the interpreter
    under test.
    """
    folder = step.scratch() / subfolder
    folder.mkdir(exist_ok=True)
    job_file, result_file = _task_file(folder, task, "job"), _task_file(folder, task, "result")
    result_file.unlink(missing_ok=True)
    launcher = None if fresh or under or python else fork_server(step, env)
    job = {
        "name": task,
        "settings": settings,
        "backend": backend_fields(BACKENDS[step.backend]),
        "gpu_arch": step.gpu_arch,
        "cards": step.placement.identify(step.gpus) if step.placement else [],
        "cores": step.cores,
        "scratch": str(folder),
        "result": str(result_file),
        "deadline": time.time() + step.seconds_left,
    }
    job_file.write_text(json.dumps(job), encoding="utf-8")
    child = step.start([*under, python or step.require_python(), _MAIN, job_file], env=env, launcher=launcher)
    try:
        yield Worker(step, child, folder, result_file)
    finally:
        child.kill()


def next_to_end(step: StepContext, running: Mapping[int, Worker]) -> int:
    """Wait for one of these workers to end, and return its key."""

    def ended() -> list[int]:
        is_due = step.seconds_left <= POLL_SECONDS or len(running) == 1  # then `finish` waits, and knows the time-out
        return [number for number, worker in running.items() if is_due or worker.has_ended()]

    return step.wait_for(ended)[0]


def backend_fields(backend: Backend) -> dict[str, Any]:
    """Return the fields that the worker's `BackendFields` names, as plain data. It cannot import the record."""
    from planrun.worker.protocol import BackendFields  # `validate` does without

    titles = {each.torch_build: each.title for each in BACKENDS.values() if each.torch_build}
    known = {**backend._asdict(), "aoti": backend.aoti._asdict(), "build_titles": titles}
    return {name: known[name] for name in BackendFields.__annotations__}


def memory_settings(step: StepContext) -> dict[str, Any]:
    """Return the settings from which the worker's `usable_bytes` knows how much memory it may fill."""
    import psutil

    return {
        "is_integrated": any(gpu.integrated for gpu in step.gpus),
        "free_on_host": psutil.virtual_memory().available,
    }


def fork_server(step: StepContext, env: Mapping[str, str] | None = None) -> Launcher | None:
    """Return a launcher that forks a process with torch already imported, or None if forking is unsafe."""
    if not BACKENDS[step.backend].fork_safe or step.env.get("PLANRUN_NO_FORK"):
        return None
    return step.fork_server("torch", env or {})


def preview_worker(step: StepView, task: str) -> str:
    return show_command([step.python or "python", str(_MAIN), str(_task_file(step.own_dir, task, "job"))], step.os)


def _task_file(folder: Path, task: str, role: str) -> Path:
    return folder / f"{task.rpartition('.')[2]}.{role}.json"


def _read_result(step: StepContext, result_file: Path, code: int | None) -> dict[str, Any]:
    try:
        result: dict[str, Any] = json.loads(result_file.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        ending = "hung" if code is None else describe_exit(code)
        raise StepFailed(f"the worker {ending} before it had a result") from None
    step.outputs.update(result.get("outputs", {}))
    step.metrics.update(result.get("metrics", {}))
    step.better.update(result.get("better", {}))
    step.versions.update(result.get("versions", {}))
    for warning in result.get("warnings", ()):
        step.warn(warning)
    if result["status"] != "passed":
        raise _ENDINGS[result["status"]](
            result["message"], details=result.get("details", ""), remedy=result.get("remedy", "")
        )
    if code is None:
        hang = StepFailed(f"the result was right, but the worker hung on exit; ended after {_EXIT_GRACE_SECONDS:g} s")
        hang.hung = True
        raise hang
    if code:
        raise StepFailed(f"the result was right, but the worker then {describe_exit(code)}")
    return result
