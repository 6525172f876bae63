"""Launches a check again under the sanitizers, to find faults that a right result can hide."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from planrun.backends import BACKENDS
from planrun.engine.context import StepContext
from planrun.errors import StepEnded, StepError, StepFailed
from planrun.host.process import usable_cores
from planrun.steps.checks import compute_sanitizer
from planrun.steps.checks.compute_sanitizer import PROGRAM, Tool
from planrun.steps.worker_process import Worker, start_worker
from planrun.text import decode_output

FindCompiler = Callable[[StepContext], list[str]]
Pass = Tool | None  # None is the emulator

_MOST_STEPS = 100_000_000  # emulated calls and accesses; this many take some seconds
_MOST_SECONDS = 120  # unless the check asks for `sanitize`; a tool can make a kernel a hundred times slower
# Each tool's process takes GPU memory, so only this many checks run the tools at once.
_MOST_UNDER_TOOLS = min(max(1, usable_cores() // 4), 4)


class SanitizerFault(StepFailed):
    """A sanitizer found a fault, such as a race. A crash or a wrong result under it is a plain StepFailed."""

    found_by: Worker | None = None  # if that has noted the case


class Sanitizers:
    """Runs a check under each of the backend's tools, and on the emulator, as far as they can be had.

    With `sanitize: true`, it is an error if a tool cannot run, or if nothing can.
    """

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
        self._is_wanted, self._is_required = settings.get("sanitize", True), settings.get("sanitize", False)
        self._passes: list[Pass] = []
        self._done: list[Pass] = []
        self._obstacles: dict[str, StepError] = {}  # by where: "GPU" or "CPU"
        self._running, self._workers = contextlib.ExitStack(), list[Worker]()
        if not self._is_wanted:
            return
        is_only_torch = task == "checks.function" and settings.keys().isdisjoint({"file", "code"})
        if is_only_torch and not self._is_required:  # under a tool, its libraries take a quarter of a minute
            self._obstacles["GPU"] = StepError("it calls only torch")
        elif self._backend.compute_sanitizer:
            with self._trying("GPU"):
                self._passes += compute_sanitizer.tools(step)
        if host_compiler:
            with self._trying("CPU"):
                if step.os == "windows":
                    raise StepError("no compiler for Windows has the thread sanitizer", remedy="Use Linux, or WSL.")
                self._compiler = host_compiler(step)
                self._passes.append(None)
        if not self._passes and not (self._backend.emulated and task == "checks.function"):  # which may be Triton
            self._say_why_not()

    @contextlib.contextmanager
    def standing_by(self) -> Iterator[None]:
        """Start the first passes, which then load while the ordinary check runs. A long build would hold up others."""
        with self._running:
            if self._task != "checks.extension":
                self._start(self._passes[: self._step.cores])
            yield

    def run(self, *, is_interpreted: bool = False) -> str:
        """Run the passes, as many at a time as there are cores, and say what they checked."""
        if is_interpreted and self._is_wanted:
            return "sanitized there for stray accesses, and races between programs"
        seconds = self._step.seconds_left
        until = time.monotonic() + (seconds if self._is_required else min(_MOST_SECONDS, seconds / 2))
        failures = []
        for first in range(0, len(self._passes), self._step.cores):
            passes = self._passes[first : first + self._step.cores]
            with self._running:
                workers = self._workers or self._start(passes)
                self._workers = []
                for worker in workers:
                    worker.signal("go")
                for tool, worker in zip(passes, workers, strict=True):
                    try:
                        with self._trying("GPU" if tool else "CPU"):
                            self._judge(tool, worker, until)
                            self._done.append(tool)
                    except StepFailed as failure:  # a later pass may find why the result was wrong under this one
                        if isinstance(failure, SanitizerFault) or self._step.seconds_left <= 0:
                            raise
                        failures.append(failure)
        if failures:
            raise failures[0]
        return self._coverage() if self._is_wanted else ""

    @contextlib.contextmanager
    def _trying(self, where: str) -> Iterator[None]:
        try:
            yield
        except StepError as error:
            if self._step.is_interrupted or (self._is_required and where == "GPU"):
                raise
            self._obstacles.setdefault(where, error)

    def _start(self, passes: Sequence[Pass]) -> list[Worker]:
        if any(passes):
            self._running.enter_context(self._step.exclusive(PROGRAM, _MOST_UNDER_TOOLS))
        self._workers = [self._running.enter_context(self._launcher(tool)) for tool in passes]
        return self._workers

    def _launcher(self, tool: Pass) -> contextlib.AbstractContextManager[Worker]:
        step = self._step
        if tool is None:
            is_only_chance = self._is_required and not any(self._passes)
            settings = {
                **self._settings,
                "compiler": self._compiler,
                "most_steps": 0 if is_only_chance else _MOST_STEPS,
            }
            return start_worker(step, "checks.sanitize", settings, subfolder="emulated")
        # In the name of its log, % starts a pattern.
        command = [*tool.command, "--log-file", str(step.scratch() / tool.name / "report.txt").replace("%", "%%")]
        env = {**self._env, **compute_sanitizer.ENVIRONMENT}
        settings = {**self._settings, "under_tool": True}
        return start_worker(step, self._task, settings, env=env, subfolder=tool.name, under=command)

    def _judge(self, tool: Pass, worker: Worker, until: float) -> None:
        ending: StepEnded | None = None
        try:
            if (
                not self._is_required
                and worker.wait(until - time.monotonic()) is None
                and not worker.result_file.exists()
            ):
                raise StepError("it would take too long; `sanitize: true` waits for it")
            worker.finish()
        except StepEnded as error:
            if self._step.seconds_left <= 0 or self._step.is_interrupted:
                raise
            ending = error
        if tool:
            self._judge_tool(tool, worker, ending)
        elif isinstance(ending, StepFailed) and worker.result_file.exists():
            where = "" if self._backend.emulated else f" (found {self._on_the_cpu()})"
            raise _fault(ending.message + where, worker)
        elif ending:  # a crash is no finding: the emulator has less stack and memory than a GPU
            raise ending if self._is_required else StepError(ending.message, remedy=ending.remedy)

    def _judge_tool(self, tool: Tool, worker: Worker, ending: StepEnded | None) -> None:
        """Require a clean report, and a right result as proof that the code ran under the tool."""
        log = worker.folder / "report.txt"
        report = compute_sanitizer.without_marks(decode_output(log.read_bytes())) if log.exists() else ""
        for line in report.splitlines():
            self._step.log(f"{tool.name}: {line}")
        if finding := compute_sanitizer.first_finding(report):
            # synccheck objects to cuDNN's attention, whose warps have barriers of their own.
            if not (self._is_required or tool.name == "memcheck" or compute_sanitizer.has_a_line(finding)):
                raise StepError(
                    f"{tool.name} stopped at code with no line numbers, which may be a library's: {finding}"
                )
            details = "\n".join(report.splitlines()[1:16])
            # Only a fault that ends the launch tells which case it was in.
            raise _fault(f"{finding} (found by {tool.name})", worker if ending else None, details)
        is_cut_short = isinstance(ending, StepError) and not worker.result_file.exists()
        if not is_cut_short and (complaint := compute_sanitizer.complaint(report)):
            raise StepError(f"{PROGRAM}'s {tool.name} did not check the launch: {complaint}")
        if ending:  # a crash with a clean report is more likely the tool's
            kind = type(ending) if self._is_required or worker.result_file.exists() else StepError
            raise kind(f"under {PROGRAM}'s {tool.name}: {ending.message}", details=ending.details)

    def _on_the_cpu(self) -> str:
        return f"on the CPU, with warps of {self._settings['lanes']}"

    def _say_why_not(self) -> str:
        """Return why nothing was sanitized, or end a check that requires it."""
        error = self._obstacles.get("GPU") or StepError(
            f"on the {self._backend.name} backend only a `kernel` can be sanitized, which is done by emulation",
            remedy="Check the kernel's file with `kernel`, or ask for `sanitize` on CUDA alone.",
        )
        if on_cpu := "GPU" not in self._obstacles and self._obstacles.get("CPU"):
            message = f"the kernel cannot be sanitized on the CPU: {on_cpu.message}"
            error = StepError(message, details=on_cpu.details, remedy=on_cpu.remedy)
        if self._is_required:
            raise error
        reasons = [each.message for each in self._obstacles.values()]
        return f"not sanitized, since {', and '.join(reasons) or f'{self._backend.name} has no sanitizer for it'}"

    def _coverage(self) -> str:
        if not self._done:
            return self._say_why_not()
        on_gpu, on_cpu = (
            f", since {each.message}" if (each := self._obstacles.get(where)) else "" for where in ("GPU", "CPU")
        )
        if not (names := [tool.name for tool in self._done if tool]):
            return f"sanitized {self._on_the_cpu()}{'' if self._backend.emulated else f', and not on the GPU{on_gpu}'}"
        done = f"sanitized on the GPU by {', '.join(names)}{on_gpu and f' alone{on_gpu}'}"
        unseen = "races in global memory" + ("" if "initcheck" in names else " and unwritten shared memory")
        if None in self._done:
            return f"{done}, and for {unseen} {self._on_the_cpu()}"
        return f"{done}; not checked for {unseen}{on_cpu}"


def _fault(message: str, worker: Worker | None, details: str = "") -> SanitizerFault:
    fault = SanitizerFault(message, details=details)
    fault.found_by = worker
    return fault
