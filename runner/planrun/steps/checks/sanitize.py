"""Runs a check's task and then, with `sanitize`, launches it again to find faults that a right result can hide."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from planrun.backends import BACKENDS
from planrun.engine.context import StepContext, StepView
from planrun.errors import StepEnded, StepError, StepFailed
from planrun.host.environment import EnvChange
from planrun.host.process import usable_cores
from planrun.steps.checks import compute_sanitizer
from planrun.steps.checks.compute_sanitizer import PROGRAM, Tool
from planrun.steps.checks.harness import with_dtypes
from planrun.steps.worker_process import Worker, preview_worker, run_worker, start_worker
from planrun.text import decode_output

FindCompiler = Callable[[StepContext], list[str]]

_MOST_STEPS_BESIDE_A_GPU = 100_000_000  # emulated calls and accesses; this many take some seconds
# Each tool's process takes GPU memory, so only this many checks run the tools at once.
_MOST_UNDER_TOOLS = min(max(1, usable_cores() // 4), 4)


def run_check(
    step: StepContext,
    task: str,
    settings: Mapping[str, Any],
    *,
    env: Mapping[str, str] | None = None,
    host_compiler: FindCompiler | None = None,
) -> str:
    """Run a check, sanitize it if it asks for that, and return its passing message.

    A kind that the emulator can run passes `host_compiler`. If the check fails and a sanitizer finds a fault, the fault
    is the message, since it is the likely cause.
    """
    settings = {**settings, "cache": str(step.work_dir / "compiled")}  # the checks of one run share it
    settings = with_dtypes(settings)
    if not step.value["sanitize"]:
        return str(run_worker(step, task, settings, env=env)["message"])
    sanitizers = _Sanitizers(step, task, settings, env, host_compiler)
    with start_worker(step, task, settings, env=env) as worker:
        try:
            message, failure = worker.finish()["message"], None
        except StepFailed as error:
            if not worker.has_signalled("launched") or step.seconds_left <= 0:
                raise
            failure = error
    if failure is None:
        return f"{message}; {sanitizers.run()}"
    try:
        sanitizers.run()
    except _SanitizerFault as fault:
        fault.details = f"Without the sanitizers: {failure.message}\n{fault.details}".strip()
        raise
    except (StepFailed, StepError):
        pass  # the same failure again, or the sanitizers cannot run
    raise failure


def keep_line_numbers(step: StepContext) -> None:
    """Make nvcc record line numbers in whatever it builds for this step, so that a sanitizer can name them."""
    if step.value["sanitize"] and BACKENDS[step.backend].compute_sanitizer:
        flags = f"{step.env.get('NVCC_APPEND_FLAGS', '')} -lineinfo".strip()
        step.change_env(EnvChange({"NVCC_APPEND_FLAGS": flags}))


def preview_check(step: StepView, task: str, *, can_emulate: bool = False) -> Iterator[str]:
    yield preview_worker(step, task)
    if not step.value["sanitize"]:
        return
    if BACKENDS[step.backend].compute_sanitizer:
        yield f"# launch again under each tool of {PROGRAM}"
    if can_emulate:
        yield "# launch again on the CPU, built with the host compiler's sanitizers"


class _SanitizerFault(StepFailed):
    """A sanitizer found a fault, such as a race. A crash or a wrong result under it is a plain StepFailed."""


class _Sanitizers:
    """Runs a check under each of the backend's tools, and on the emulator. The constructor raises if neither works."""

    def __init__(
        self,
        step: StepContext,
        task: str,
        settings: Mapping[str, Any],
        env: Mapping[str, str] | None,
        host_compiler: FindCompiler | None,
    ) -> None:
        self._step, self._task, self._settings, self._env = step, task, settings, env or {}
        self._backend = BACKENDS[step.backend]
        self._tools = compute_sanitizer.tools(step) if self._backend.compute_sanitizer else []
        self._compiler: list[str] = []
        self._why_not_on_cpu = ""
        if host_compiler is None and not self._tools:
            raise StepError(
                f"on the {self._backend.name} backend only a `kernel` can be sanitized, which is done by emulation",
                remedy="Check the kernel's file with `kernel`, or ask for `sanitize` on CUDA alone.",
            )
        try:
            if host_compiler and step.os == "windows":
                raise StepError("no compiler for Windows has the thread sanitizer", remedy="Use Linux, or WSL.")
            self._compiler = host_compiler(step) if host_compiler else []
        except StepError as error:
            self._do_without_the_cpu(error)

    def run(self) -> str:
        """Run the passes, as many at a time as there are cores, and return what they checked. None is the emulator."""
        passes: list[Tool | None] = [*self._tools, None] if self._compiler else [*self._tools]
        with self._step.exclusive(PROGRAM, _MOST_UNDER_TOOLS) if self._tools else contextlib.nullcontext():
            for first in range(0, len(passes), self._step.cores):
                self._run_together(passes[first : first + self._step.cores])
        return self._coverage()

    def _run_together(self, passes: Sequence[Tool | None]) -> None:
        with contextlib.ExitStack() as running:
            workers = [running.enter_context(self._start(tool)) for tool in passes]
            for tool, worker in zip(passes, workers, strict=True):
                if tool:
                    self._judge_tool(tool, worker)
                else:
                    self._judge_emulation(worker)

    def _start(self, tool: Tool | None) -> contextlib.AbstractContextManager[Worker]:
        step = self._step
        if tool is None:
            settings = {**self._settings, "compiler": self._compiler}
            settings["most_steps"] = _MOST_STEPS_BESIDE_A_GPU if self._tools else 0
            return start_worker(step, "checks.sanitize", settings, subfolder="emulated")
        # In the name of its log, % starts a pattern.
        command = [*tool.command, "--log-file", str(step.scratch() / tool.name / "report.txt").replace("%", "%%")]
        env = {**self._env, **compute_sanitizer.ENVIRONMENT}
        settings = {**self._settings, "under_tool": True}
        return start_worker(step, self._task, settings, env=env, subfolder=tool.name, under=command)

    def _judge_tool(self, tool: Tool, worker: Worker) -> None:
        """Require a clean report, and a right result as proof that the code ran under the tool."""
        ending = None
        try:
            worker.finish()
        except StepEnded as error:
            if self._step.seconds_left <= 0 or self._step.is_interrupted:
                raise
            ending = error
        log = worker.folder / "report.txt"
        report = compute_sanitizer.without_marks(decode_output(log.read_bytes())) if log.exists() else ""
        for line in report.splitlines():
            self._step.log(f"{tool.name}: {line}")
        if finding := compute_sanitizer.first_finding(report):
            raise _SanitizerFault(f"{finding} (found by {tool.name})", details="\n".join(report.splitlines()[1:16]))
        if complaint := compute_sanitizer.complaint(report):
            raise StepError(f"{PROGRAM}'s {tool.name} did not check the launch: {complaint}")
        if ending:
            raise type(ending)(f"under {PROGRAM}'s {tool.name}: {ending.message}", details=ending.details)

    def _judge_emulation(self, worker: Worker) -> None:
        try:
            worker.finish()
        except StepFailed as failure:
            if not worker.result_file.exists():  # a crash or a time-out is no finding
                raise
            where = "" if self._backend.emulated else f" (found {self._on_the_cpu()})"
            raise _SanitizerFault(failure.message + where) from None
        except StepError as error:
            if self._step.is_interrupted:
                raise
            self._do_without_the_cpu(error)

    def _do_without_the_cpu(self, error: StepError) -> None:
        if not self._tools:
            message = f"the kernel cannot be sanitized on the CPU: {error.message}"
            raise StepError(message, details=error.details, remedy=error.remedy) from None
        self._why_not_on_cpu = error.message

    def _on_the_cpu(self) -> str:
        return f"on the CPU, with warps of {self._settings['lanes']}"

    def _coverage(self) -> str:
        if not self._tools:
            return f"sanitized {self._on_the_cpu()}{'' if self._backend.emulated else ', and not on the GPU'}"
        names = [tool.name for tool in self._tools]
        on_gpu = f"sanitized on the GPU by {', '.join(names)}"
        unseen = "races in global memory" + ("" if "initcheck" in names else " and unwritten shared memory")
        if self._why_not_on_cpu:
            return f"{on_gpu}; not checked for {unseen}, since {self._why_not_on_cpu}"
        if self._compiler:
            return f"{on_gpu}, and for {unseen} {self._on_the_cpu()}"
        return f"{on_gpu}; not checked for {unseen}"
