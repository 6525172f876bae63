"""What a step kind is handed: its settings, and the means to run commands and report."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from planrun.engine.runtime import Placement, Runtime
from planrun.errors import StepError, StepFailed
from planrun.host.environment import EnvChange, Environment
from planrun.host.output import StepLog, Tail
from planrun.host.process.base import Child, Command, Launcher, Sink, describe_exit, show_command
from planrun.host.tracebacks import LastWords
from planrun.results import ChildCase, Gpu, StepResult

POLL_SECONDS = 0.1
_KEPT_OUTPUT_BYTES = 1 << 20

Arguments = Sequence["str | os.PathLike[str]"]


class Finished(NamedTuple):
    """A command that has ended, with the last MiB of each stream."""

    code: int
    stdout: str
    stderr: str


@dataclass
class StepView:
    """A step with its references resolved. --dry-run has only this, with made-up paths."""

    id: str
    value: Any  # what stands under the kind's key, typed by its schema
    options: Mapping[str, Any]  # the kind's other keys
    os: str
    backend: str
    gpus: Sequence[Gpu]  # those that the step can see
    gpu_arch: str  # empty on cpu, or if unknown
    env: Environment
    cwd: Path
    plan_dir: Path  # the folder of the file that holds the step
    work_dir: Path  # the run's scratch folder, fresh each run
    own_dir: Path  # the step's part of it; see StepContext.scratch
    lasting_dir: Path  # the step's folder that outlives the run, for --reuse; not made yet
    python: str | None  # the interpreter under test, if a `venv` ancestor or --use-python gave one
    use_python: bool
    reuse: bool
    placement: Placement | None  # of `gpus`; None if there are none, or if the plan sets a mask of its own

    def path(self, written: str) -> Path:
        """Make a path absolute, given as the plan wrote it."""
        return Path(os.path.abspath(self.plan_dir / os.path.expanduser(written)))

    def require_file(self, written: str | Path) -> Path:
        """Return the absolute path of a file, or end the step with an error if it is none."""
        path = self.path(str(written))
        if not path.is_file():
            raise StepError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        return path

    def require_python(self) -> str:
        if self.python is None:
            raise StepError(
                "there is no interpreter under test",
                remedy="Put a `venv` step before this one, or pass --use-python.",
            )
        return self.python


@dataclass
class StepContext(StepView):
    """One attempt at a step. A kind fills in `outputs`, `metrics`, `better`, `versions` and `cases` as it goes.

    `runtime`, `step_log`, `installed_at`, `attempt`, `needed`, `changes`, `new_python`, `service`, `service_fault`,
    `exit_code`, `ended_by` and `warnings` belong to the engine: a kind reaches them through the methods.
    """

    runtime: Runtime
    step_log: StepLog
    timeout: float
    cores: int  # how many a build may use
    installed_at: float  # when the last ancestor that may have installed something ended
    attempt: int = 1
    needed: Sequence[StepResult] = ()  # the results of the steps that it needs, if they have metrics
    outputs: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    better: dict[str, str] = field(default_factory=dict)  # "higher" or "lower", for each metric that --baseline judges
    versions: dict[str, str] = field(default_factory=dict)  # see Report.versions
    cases: list[ChildCase] = field(default_factory=list)
    changes: list[EnvChange] = field(default_factory=list)
    new_python: str | None = None
    new_placement: Placement | None = None  # for the steps that need this one
    service: Child | None = None  # a process that stays alive for the steps that need this one
    service_fault: Callable[[], StepFailed | None] = lambda: None  # asked just before that process is stopped
    command: str = ""
    exit_code: int | None = None  # of that command, once it has ended
    ended_by: str | None = None  # the Python exception that ended it, or "" for none, if the kind knows
    _last_words: LastWords = field(default_factory=LastWords)
    began: float = field(default_factory=time.monotonic)
    warnings: list[str] = field(default_factory=list)
    until_end: ExitStack = field(default_factory=ExitStack)  # left when the attempt is over and its artifacts are kept

    @property
    def seconds_left(self) -> float:
        return self.began + self.timeout - time.monotonic()

    def scratch(self) -> Path:
        """Make a folder of this attempt's own, empty at first."""
        self.own_dir.mkdir(parents=True, exist_ok=True)
        return self.own_dir

    def log(self, line: str) -> None:
        self.step_log.write_line(line)

    def warn(self, message: str) -> None:
        """Tell of something doubtful that does not fail the step, unless the run is --strict."""
        self.warnings.append(message)

    def export(self, change: EnvChange) -> None:
        """Change the environment of this step from here on and, if it passes, of the steps that need it."""
        self.env = self.env.apply(change)
        self.runtime.redactor.add_variables(self.env)
        self.changes.append(change)

    def export_python(self, python: Path) -> None:
        """Make this the interpreter under test."""
        self.python = self.new_python = str(python)

    def run(
        self,
        argv: Arguments,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        check: bool = True,
        quiet: bool = False,
        command_line: str = "",
    ) -> Finished:
        """Run a command to its end, within the step's time-out.

        `env` adds to the step's. With `check`, an exit code other than 0 fails the step. `quiet` keeps stdout out of
        the log.
        """
        stdout, stderr = Tail(_KEPT_OUTPUT_BYTES), Tail(_KEPT_OUTPUT_BYTES)
        child = self.start(
            argv, env=env, cwd=cwd, stdout=stdout.write, stderr=stderr.write, quiet=quiet, command_line=command_line
        )
        code = self.wait(child)
        if check and code:
            raise StepFailed(f"{Path(argv[0]).name} {describe_exit(code)}")
        return Finished(code, stdout.text(), stderr.text())

    def start(
        self,
        argv: Arguments,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        stdout: Sink | None = None,
        stderr: Sink | None = None,
        quiet: bool = False,
        command_line: str = "",
        shown_as: str = "",
        launcher: Launcher | None = None,
        may_detach: bool = False,
    ) -> Child:
        """Start a command whose output goes to the log and to the sinks. Follow it with `wait`."""
        words = [os.fspath(word) for word in argv]
        environment, folder = self.env.updated(env or {}), cwd or self.cwd
        self.command = shown_as or show_command(words)
        self.step_log.write_command(self.command)
        if any("\0" in text for text in (*words, *(env or {}).values())):
            raise StepError("a command cannot hold a NUL character")
        program = environment.which(words[0], folder)
        if program is None:
            raise _not_runnable(words[0], folder, environment)
        command = Command([program, *words[1:]], environment, folder, command_line, may_detach)
        self.exit_code, self._last_words = None, LastWords()
        stdout, stderr = self._last_words.stream("stdout", stdout), self._last_words.stream("stderr", stderr)
        sinks = stdout if quiet else self.step_log.stream(stdout), self.step_log.stream(stderr)
        try:
            return (launcher or self.runtime.launcher).start(command, *sinks)
        except OSError as error:
            # The program and the folder are there, so what is missing is what the program itself names.
            remedy = ""
            if isinstance(error, FileNotFoundError) and folder.is_dir() and self.os != "windows":
                remedy = "Check that its #! line names a program that exists, and does not end in CRLF."
            raise StepError(f"cannot start {words[0]}: {error.strerror or error}", remedy=remedy) from None

    def wait(self, child: Child) -> int:
        """Wait for the child's exit code. A time-out or an interrupt kills it and ends the step."""
        code = self.wait_until(child, lambda: False)
        assert code is not None
        return code

    def wait_until(self, child: Child, enough: Callable[[], bool]) -> int | None:
        """Wait as `wait` does, but give None, and leave the child running, as soon as `enough()` is true."""
        try:
            while (code := child.wait(max(0.0, min(POLL_SECONDS, self.seconds_left)))) is None:
                self.step_log.catch_up()
                if self.runtime.interrupts.is_set():
                    raise StepError("interrupted")
                if enough():
                    return None
                if self.seconds_left <= 0:
                    raise StepFailed(f"timed out after {self.timeout:g} s")
        except OSError as error:
            child.kill()
            raise StepError(f"cannot run the command: {error.strerror or error}") from None
        except BaseException:
            child.kill()
            raise
        self.exit_code = code
        return code

    def fatal_exception(self) -> str:
        """Return the line of the Python exception that ended the last command, or "" if none did."""
        if self.exit_code != 1:
            return ""
        return self._last_words.fatal_exception() if self.ended_by is None else self.ended_by


def _not_runnable(program: str, cwd: Path, env: Environment) -> StepError:
    if not os.path.dirname(program):
        return StepError(f"{program} was not found on PATH", details=f"PATH is {env.get('PATH', '')}")
    if (cwd / program).exists():
        return StepError(f"{program} is not executable")
    return StepError(f"{program} does not exist" + ("" if os.path.isabs(program) else f" in {cwd}"))
