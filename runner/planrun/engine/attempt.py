"""What the engine keeps of one attempt at a step. A kind reaches it only through StepContext."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from planrun.engine.machine import Placement
from planrun.engine.runtime import Runtime
from planrun.errors import StepFailed
from planrun.host.environment import EnvChange
from planrun.host.output import StepLog
from planrun.host.process.base import Child
from planrun.host.tracebacks import LastWords


@dataclass
class Attempt:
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
