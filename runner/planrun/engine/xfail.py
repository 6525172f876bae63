"""A step's `xfail`: which failures it excuses."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planrun.engine.runtime import Attempt
from planrun.errors import StepFailed
from planrun.host.process.base import has_crashed

# What a typo in the check raises, before it has tried what it is about.
_BROKEN_CHECK = re.compile(
    r"\b(?:Attribute|FileNotFound|Import|Indentation|ModuleNotFound|Name|Syntax|Tab|Type|UnboundLocal)Error(?=:)"
)
# And what Python, argparse and pytest print for one.
_NEVER_BEGAN = re.compile(
    r": can't open file |: error: (unrecognized arguments|the following arguments)|errors? during collection"
    r"|ERROR: (file or directory )?not found|no tests ran in "
)
_CRASH = re.compile(r"\bSIG(?:SEGV|ABRT|BUS|ILL|FPE|KILL)\b|\b0xC[\dA-F]{7}\b")  # a launcher names its worker's
_TIMEOUT_CODE = 124  # of the `timeout` command
_LAST_BYTES = 2000


class ExpectedFailure(NamedTuple):
    reason: str
    messages: Sequence[str] = ()  # the failure's message must hold one of these

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> ExpectedFailure | None:
        written = settings.get("xfail", "")
        expected = cls(written) if isinstance(written, str) else cls(written["reason"], written["message"])
        return expected if expected.reason else None

    def objection(self, failure: StepFailed, attempt: Attempt, *, has_cases: bool) -> str:
        """Return why this is not the failure that was expected. Return "" if it is."""
        if self.messages:
            if any(text in failure.message for text in self.messages):
                return ""
            return f"`xfail` expects {' or '.join(map(repr, self.messages))}"
        if not failure.ran:
            return "`xfail` excuses only what has run"
        if time.monotonic() >= attempt.deadline and not attempt.service:
            return self._must_name("a time-out", "timed out")
        if failure.hung or attempt.exit_code == _TIMEOUT_CODE:
            return self._must_name("a hang", failure.message)
        # A suite's log may tell of anything, and its cases say what failed.
        output = "" if has_cases and attempt.exit_code == 1 else attempt.log.end(_LAST_BYTES)
        if has_crashed(attempt.exit_code or 0) or _CRASH.search(f"{failure.message}\n{output}"):
            found = _CRASH.search(failure.message)
            return self._must_name("a crash", found[0] if found else failure.message)
        if _NEVER_BEGAN.search(output):
            return self._must_name("a command that never began its work", failure.message)
        if found := _BROKEN_CHECK.search(failure.message):
            return self._must_name("what a typo raises", found[0])
        return ""

    def _must_name(self, what: str, message: str) -> str:
        written = f"{{reason: {json.dumps(self.reason)}, message: {json.dumps(message)}}}"
        return f"`xfail` excuses {what} only if it says so: `xfail: {written}`"
