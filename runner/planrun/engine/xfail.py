"""A step's `xfail`: which failures it excuses."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planrun.engine.context import StepContext
from planrun.errors import CommandFailed, StepFailed
from planrun.host.process.base import has_crashed

# What a typo in the check raises, before it has tried what it is about.
_BROKEN_CHECK = re.compile(
    r"\b(?:Attribute|FileNotFound|Import|Indentation|ModuleNotFound|Name|Syntax|Tab|Type|UnboundLocal)Error(?=:)"
)
_CRASH = re.compile(r"SIG[A-Z\d]+|0x[\dA-F]{8}")


class ExpectedFailure(NamedTuple):
    reason: str
    messages: Sequence[str] = ()  # the failure's message must hold one of these

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> ExpectedFailure | None:
        written = settings.get("xfail", "")
        expected = cls(written) if isinstance(written, str) else cls(written["reason"], written["message"])
        return expected if expected.reason else None

    def objection(self, failure: StepFailed, step: StepContext) -> str:
        """Say why this is not the failure that was expected. Return "" if it is."""
        if self.messages:
            if any(text in failure.message for text in self.messages):
                return ""
            return f"`xfail` expects {' or '.join(map(repr, self.messages))}"
        if isinstance(failure, CommandFailed) and not failure.ran:
            return "`xfail` excuses only what has run"
        if step.seconds_left <= 0 and not step.service:
            return self._must_name("a time-out", "timed out")
        if step.exit_code is not None and has_crashed(step.exit_code):
            found = _CRASH.search(failure.message)
            return self._must_name("a crash", found[0] if found else failure.message)
        if found := _BROKEN_CHECK.search(failure.message):
            return self._must_name("what a typo raises", found[0])
        return ""

    def _must_name(self, what: str, message: str) -> str:
        written = f"{{reason: {json.dumps(self.reason)}, message: {json.dumps(message)}}}"
        return f"`xfail` excuses {what} only if it says so: `xfail: {written}`"
