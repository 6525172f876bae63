"""What the engine keeps of a run, and of one attempt at a step. A kind reaches it only through StepContext."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from planrun.engine.baseline import Baseline
from planrun.engine.machine import Machine, Placement
from planrun.errors import StepFailed
from planrun.host.environment import EnvChange, Environment
from planrun.host.interrupts import Interrupts
from planrun.host.output import StepLog
from planrun.host.process.base import Child, Launcher
from planrun.host.process.fork_pool import ForkPool
from planrun.host.redaction import Redactor
from planrun.host.tracebacks import LastWords
from planrun.plan.model import Step


class Locks:
    """The keys that steps hold against one another. One that ends in `*` covers all that begin with the rest."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._released = threading.Condition()

    def acquire(self, key: str, slots: int, timeout: float) -> bool:
        """Take the key once fewer than `slots` steps hold it. Return False if that takes longer than `timeout`."""

        def is_free() -> bool:
            return sum(_covers(key, other) or _covers(other, key) for other in self._held) < slots

        with self._released:
            if not self._released.wait_for(is_free, timeout):
                return False
            self._held.append(key)
            return True

    def release(self, key: str) -> None:
        with self._released:
            self._held.remove(key)
            self._released.notify_all()


def _covers(key: str, other: str) -> bool:
    return other.startswith(key[:-1]) if key.endswith("*") else key == other


@dataclass(frozen=True)
class RunEnvironment:
    """What is known of a run before any step starts. --dry-run has only this."""

    machine: Machine
    env: Environment
    python: str | None  # from --use-python
    reuse: bool
    work_dir: Path
    lasting_dir: Path
    redactor: Redactor


@dataclass(frozen=True)
class Runtime(RunEnvironment):
    """The same, with the means to run steps."""

    launcher: Launcher
    fork_servers: ForkPool
    interrupts: Interrupts
    will_build: bool  # the run has a step whose kind builds
    strict: bool  # a warning makes its step an error
    began: float
    first_file_time: int  # in nanoseconds; a file from before the run is older
    out_dir: Path
    # Makes a file in the output folder, under the name asked for or a free one like it, and gives that name.
    new_file: Callable[[str], tuple[BinaryIO, str]]
    baseline: Baseline | None = None
    overrides: Sequence[EnvChange] = ()  # of --use-python and bisect; they are applied after the plan's `env`
    steps: Sequence[Step] = ()  # those that are selected, and may apply to this machine
    will_compile: bool = False  # one of them may use torch.compile
    locks: Locks = field(default_factory=Locks)
    shared: dict[Callable[[], Any], Any] = field(default_factory=dict)  # see StepContext.shared


@dataclass
class Attempt:
    """One attempt at a step."""

    runtime: Runtime
    log: StepLog
    number: int
    timeout: float
    deadline: float  # on the monotonic clock
    installed_at: float  # when the last ancestor that may have installed something ended
    until_end: ExitStack = field(default_factory=ExitStack)  # left once the artifacts are kept
    warnings: list[str] = field(default_factory=list)
    # For the steps that need this one.
    changes: list[EnvChange] = field(default_factory=list)
    python: str | None = None
    placement: Placement | None = None
    service: Child | None = None
    service_fault: Callable[[], StepFailed | None] = lambda: None
    # Of the last command.
    command: str = ""
    exit_code: int | None = None
    last_words: LastWords = field(default_factory=LastWords)
