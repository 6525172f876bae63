"""What all the steps of one run share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from planrun.engine.baseline import Baseline
from planrun.engine.locks import Locks
from planrun.engine.machine import Machine
from planrun.host.environment import EnvChange, Environment
from planrun.host.interrupts import Interrupts
from planrun.host.process.base import Launcher
from planrun.host.process.fork_pool import ForkPool
from planrun.host.redaction import Redactor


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
    locks: Locks = field(default_factory=Locks)
    shared: dict[Callable[[], Any], Any] = field(default_factory=dict)  # see StepContext.shared
