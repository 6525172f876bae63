"""Ending a long loop of planrun's own when its step must end."""

from __future__ import annotations

import time

from planrun.engine.context import StepContext
from planrun.errors import StepError, StepFailed

_GRACE_SECONDS = 5.0


class Deadline:
    """The step's time-out and interrupts. Work that starts after them, such as saving reports, gets a few seconds."""

    def __init__(self, step: StepContext, doing: str) -> None:
        self._step = step
        self._doing = doing
        is_over = step.seconds_left <= 0 or step.runtime.interrupts.is_set()
        self._not_before = time.monotonic() + _GRACE_SECONDS if is_over else 0.0

    def check(self) -> None:
        if time.monotonic() < self._not_before:
            return
        if self._step.runtime.interrupts.is_set():
            raise StepError(f"interrupted while {self._doing}")
        if self._step.seconds_left <= 0:
            raise StepFailed(f"timed out after {self._step.timeout:g} s while {self._doing}")
