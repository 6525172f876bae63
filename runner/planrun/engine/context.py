"""What a step kind is handed: its settings, and the means to run commands and report.

A kind changes what the engine knows only through the methods.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Final, NamedTuple, TypeVar

from planrun.engine.machine import Machine, Placement
from planrun.engine.runtime import Attempt
from planrun.errors import StepError, StepFailed
from planrun.host.environment import EnvChange, Environment
from planrun.host.output import Tail
from planrun.host.process.base import Child, Command, Launcher, Sink, describe_exit, show_command
from planrun.host.tracebacks import LastWords
from planrun.plan.model import Step
from planrun.results import ChildCase, Gpu, StepResult

POLL_SECONDS = 0.1
_PAUSE_SECONDS = 0.02
_GRACE_SECONDS = 5.0
_KEPT_OUTPUT_BYTES = 1 << 20

T = TypeVar("T")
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
    machine: Machine
    gpus: Sequence[Gpu]  # those that the step can see
    gpu_arch: str  # empty on cpu, or if unknown
    env: Final[Environment]
    cwd: Path
    plan_dir: Path  # the folder of the file that holds the step
    work_dir: Path  # the run's scratch folder, fresh each run
    own_dir: Path  # the step's part of it; see StepContext.scratch
    lasting_dir: Path  # the step's folder that outlives the run, for --reuse; not made yet
    python: Final[str | None]  # the interpreter under test, if a `venv` ancestor or --use-python gave one
    use_python: bool
    reuse: bool
    placement: Placement | None  # of `gpus`; None if there are none, or if the plan sets a mask of its own

    @property
    def os(self) -> str:
        return self.machine.os

    @property
    def backend(self) -> str:
        return self.machine.backend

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
            remedy = "Put a `venv` step before this one, or pass --use-python."
            raise StepError("there is no interpreter under test", remedy=remedy)
        return self.python


@dataclass
class StepContext(StepView):
    """One attempt at a step. A kind fills in `outputs`, `metrics`, `better`, `versions` and `cases` as it goes."""

    _attempt: Attempt
    cores: int  # how many a build may use
    needed: Sequence[StepResult] = ()  # the results of the steps that this one needs, if they have metrics
    outputs: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    better: dict[str, str] = field(default_factory=dict)  # "higher" or "lower", for each metric that --baseline judges
    versions: dict[str, str] = field(default_factory=dict)  # see Report.versions
    cases: list[ChildCase] = field(default_factory=list)

    # The run

    @property
    def generation(self) -> Hashable:
        """A key for what is learnt of the environment. It differs after any install, and on a retry."""
        return self._attempt.installed_at, self._attempt.number

    @property
    def run_env(self) -> Environment:
        """The variables before any step changed them."""
        return self._attempt.runtime.env

    @property
    def run_builds(self) -> bool:
        """Whether the run has a step whose kind builds."""
        return self._attempt.runtime.will_build

    @property
    def run_compiles(self) -> bool:
        """Whether the run has a step that may use torch.compile on this machine."""
        return self._attempt.runtime.will_compile

    def run_steps(self, kind: str) -> list[Step]:
        """Return the run's steps of a kind, without those that the machine's facts leave out."""
        return [step for step in self._attempt.runtime.steps if step.kind == kind]

    @property
    def first_file_time(self) -> int:
        """In nanoseconds. A file from before the run is older."""
        return self._attempt.runtime.first_file_time

    @property
    def has_baseline(self) -> bool:
        return self._attempt.runtime.baseline is not None

    def baseline_fault(self, metric: str, value: float, better: str) -> str:
        """Return why --baseline would fail this value, or "" if it would not, or lacks the metric."""
        try:
            if baseline := self._attempt.runtime.baseline:
                baseline.judge(self.shown_id, {metric: value}, {metric: better})
        except (StepFailed, StepError) as ending:
            return ending.message if isinstance(ending, StepFailed) else ""
        return ""

    def shared(self, make: Callable[[], T]) -> T:
        """Return the run's one result of `make`, such as a cache for all its steps."""
        value: T = self._attempt.runtime.shared.setdefault(make, make())
        return value

    # Files, the log and secrets

    def scratch(self) -> Path:
        """Make a folder of this attempt's own, empty at first."""
        self.own_dir.mkdir(parents=True, exist_ok=True)
        return self.own_dir

    @property
    def out_dir(self) -> Path:
        return self._attempt.runtime.out_dir

    def new_output_file(self, name: str) -> tuple[BinaryIO, str]:
        """Open a file in `out_dir`, under this name or a free one like it. Return it with its name."""
        return self._attempt.runtime.new_file(name)

    def log(self, line: str) -> None:
        self._attempt.log.write_line(line)

    def logged(self) -> str:
        """Return as much of this attempt's log as is kept for diagnosis."""
        return self._attempt.log.evidence()

    def withholding_log(self) -> AbstractContextManager[None]:
        """Keep output back until the block ends, by when its secrets are known."""
        return self._attempt.log.withholding()

    def warn(self, message: str) -> None:
        """Report something that may be a fault of the machine. It fails the step only under --strict."""
        self._attempt.warnings.append(message)

    def redact(self, text: str) -> str:
        return self._attempt.runtime.redactor.text(text)

    def hide(self, variables: Mapping[str, str]) -> None:
        """Redact the secrets among these variables from now on."""
        self._attempt.runtime.redactor.add_variables(variables)

    def is_secret(self, name: str) -> bool:
        return self._attempt.runtime.redactor.may_hide(name)

    @property
    def shown_id(self) -> str:
        """The id as the reports have it."""
        return self._attempt.runtime.redactor.identifier(self.id)

    # The environment, and what the steps that need this one get if it passes

    def change_env(self, change: EnvChange) -> None:
        """Change the environment of this step alone, from here on."""
        self.env = self.env.apply(change)  # type: ignore[misc]
        self.hide(self.env)

    def export(self, change: EnvChange) -> None:
        """Change the environment of this step, and of the steps that need it."""
        self.change_env(change)
        self._attempt.changes.append(change)

    def export_python(self, python: Path) -> None:
        """Make this the interpreter under test."""
        self.python = self._attempt.python = str(python)  # type: ignore[misc]

    def export_placement(self, placement: Placement) -> None:
        self._attempt.placement = placement

    def serve(self, child: Child, fault: Callable[[], StepFailed | None]) -> None:
        """Keep a process alive for the steps that need this one. `fault` is asked just before it is stopped."""
        self._attempt.service, self._attempt.service_fault = child, fault

    # Time

    @property
    def seconds_left(self) -> float:
        return self._attempt.deadline - time.monotonic()

    def extend_timeout(self, seconds: float) -> None:
        self._attempt.timeout += seconds
        self._attempt.deadline += seconds

    @property
    def is_interrupted(self) -> bool:
        """Whether Ctrl-C has told this step to end. Teardown outlasts the first."""
        return self._attempt.runtime.interrupts.is_set()

    @property
    def interrupts(self) -> int:
        """How often the run has been interrupted."""
        return self._attempt.runtime.interrupts.count

    def wait_for(self, condition: Callable[[], T | None], why: str = "") -> T:
        """Return the first true value of `condition`, which may itself block for up to POLL_SECONDS.

        An interrupt or the time-out ends the step. `why` completes the message: "timed out after 5 s, while WHY".
        """
        while True:
            asked = time.monotonic()
            if value := condition():
                return value
            self.end_if_due(why)
            time.sleep(max(0.0, asked + _PAUSE_SECONDS - time.monotonic()))

    def checkpoint(self, why: str) -> Callable[[], None]:
        """Return `end_if_due` for a long loop to call.

        Work that starts when the step is already over, such as saving its reports, gets a few seconds.
        """
        not_before = time.monotonic() + _GRACE_SECONDS if self.seconds_left <= 0 or self.is_interrupted else 0.0
        return lambda: self.end_if_due(why) if time.monotonic() >= not_before else None

    @contextmanager
    def exclusive(self, key: str, slots: int = 1) -> Iterator[None]:
        """Run the block while at most `slots` of the run's steps hold `key`. A final `*` in it matches any ending.

        The wait does not count against the time-out, since each holder has its own.
        """
        locks, since = self._attempt.runtime.locks, time.monotonic()
        while not locks.acquire(key, slots, POLL_SECONDS):
            if self.is_interrupted:
                raise StepError("interrupted")
        self._attempt.deadline += time.monotonic() - since
        try:
            yield
        finally:
            locks.release(key)

    def hold(self, resource: AbstractContextManager[T]) -> T:
        """Enter a context until the attempt is over and its artifacts are kept."""
        return self._attempt.until_end.enter_context(resource)

    def end_if_due(self, why: str = "") -> None:
        """End the step if it is interrupted or out of time."""
        why = f", while {why}" if why else ""
        if self.is_interrupted:
            raise StepError(f"interrupted{why}")
        if self.seconds_left <= 0:
            raise StepFailed(f"timed out after {self._attempt.timeout:g} s{why}")

    # Processes

    @property
    def command(self) -> str:
        """The last command, which the reports show as the step's."""
        return self._attempt.command

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Run commands that the reports do not show as the step's."""
        attempt = self._attempt
        before = attempt.command, attempt.exit_code, attempt.last_words
        try:
            yield
        finally:
            attempt.command, attempt.exit_code, attempt.last_words = before

    @property
    def launcher(self) -> Launcher:
        """What starts a process that has no place in the step's log."""
        return self._attempt.runtime.launcher

    def fork_server(self, preload: str, env: Mapping[str, str]) -> Launcher | None:
        """Return a launcher that forks the interpreter under test with a module imported, if this system can."""
        attempt, python = self._attempt, self.require_python()
        servers = attempt.runtime.fork_servers
        return servers.get(python, self.env.updated(env), self.cwd, preload=preload, not_before=attempt.installed_at)

    def run(
        self,
        argv: Arguments,
        *,
        env: EnvChange | Mapping[str, str] | None = None,
        cwd: Path | None = None,
        check: bool = True,
        quiet: bool = False,
    ) -> Finished:
        """Run a command to its end, within the step's time-out.

        `env` changes the step's for this command. With `check`, an exit code other than 0 fails the step. `quiet`
        keeps stdout out of the log.
        """
        stdout, stderr = Tail(_KEPT_OUTPUT_BYTES), Tail(_KEPT_OUTPUT_BYTES)
        child = self.start(argv, env=env, cwd=cwd, stdout=stdout.write, stderr=stderr.write, quiet=quiet)
        code = self.wait(child)
        if check and code:
            raise StepFailed(f"{Path(argv[0]).name} {describe_exit(code)}")
        return Finished(code, stdout.text(), stderr.text())

    def start(
        self,
        argv: Arguments,
        *,
        env: EnvChange | Mapping[str, str] | None = None,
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
        attempt, folder = self._attempt, cwd or self.cwd
        change = env if isinstance(env, EnvChange) else EnvChange(env or {})
        environment = self.env.apply(change) if env else self.env
        attempt.command = shown_as or show_command(words)
        attempt.log.write_command(attempt.command)
        if any("\0" in text for text in (*words, *change.set.values())):
            raise StepError("a command cannot hold a NUL character")
        program = environment.which(words[0], folder)
        if program is None:
            raise _not_runnable(words[0], folder, environment)
        command = Command([program, *words[1:]], environment, folder, command_line, may_detach)
        attempt.exit_code, attempt.last_words = None, LastWords()
        stdout, stderr = attempt.last_words.stream("stdout", stdout), attempt.last_words.stream("stderr", stderr)
        sinks = stdout if quiet else attempt.log.stream(stdout), attempt.log.stream(stderr)
        try:
            return (launcher or self.launcher).start(command, *sinks)
        except OSError as error:
            # The program and the folder are there, so what is missing is what the program itself names.
            remedy = ""
            if isinstance(error, FileNotFoundError) and folder.is_dir() and self.os != "windows":
                remedy = "Check that its #! line names a program that exists, and does not end in CRLF."
            raise StepError(f"cannot start {words[0]}: {error.strerror or error}", remedy=remedy) from None

    def wait(self, child: Child, meanwhile: Callable[[], None] = lambda: None) -> int:
        """Wait for the child's exit code. A time-out or an interrupt kills it and ends the step."""

        def never() -> bool:
            meanwhile()
            return False

        code = self.wait_until(child, never)
        assert code is not None
        return code

    def wait_until(self, child: Child, enough: Callable[[], bool]) -> int | None:
        """Wait as `wait` does, but return None, and leave the child running, as soon as `enough()` is true."""
        attempt = self._attempt

        def is_over() -> bool:
            attempt.exit_code = child.wait(max(0.0, min(POLL_SECONDS, self.seconds_left)))
            if attempt.exit_code is None:
                attempt.log.catch_up()
            return attempt.exit_code is not None or (not self.is_interrupted and enough())

        try:
            self.wait_for(is_over)
        except OSError as error:
            child.kill()
            raise StepError(f"cannot run the command: {error.strerror or error}") from None
        except BaseException:
            child.kill()
            raise
        return attempt.exit_code


def _not_runnable(program: str, cwd: Path, env: Environment) -> StepError:
    if not os.path.dirname(program):
        return StepError(f"{program} was not found on PATH", details=f"PATH is {env.get('PATH', '')}")
    if (cwd / program).exists():
        return StepError(f"{program} is not executable")
    return StepError(f"{program} does not exist" + ("" if os.path.isabs(program) else f" in {cwd}"))
