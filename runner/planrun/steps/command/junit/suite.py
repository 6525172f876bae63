"""The key `junit`: adding a test suite's cases to its step, and judging the suite's run."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.errors import StepFailed
from planrun.host.process.base import crash_name, has_crashed
from planrun.plan.fields import field, record
from planrun.plan.references import Script
from planrun.results import ChildCase, Status
from planrun.steps.command.junit.files import ReportFiles
from planrun.steps.command.junit.progress import Progress
from planrun.steps.command.junit.reading import Dialect, ReportReader, Unreadable
from planrun.steps.command.junit.stopping import are_options_known, other_runners_stop, stop_option
from planrun.steps.command.junit.xfail import XFAIL_KEYS, ExpectedFailures
from planrun.text import shortened

JUNIT = record(
    "The JUnit XML that the command writes. Its cases join the report.",
    {"path": "${{ work_dir }}/pytest.xml", "min_tests": 10},
    {
        "path": field(
            "string",
            "A file, a folder or a glob, relative to the working folder. Only what the command writes counts.",
            "reports/**/*.xml",
            minLength=1,
        ),
        "min_tests": field(
            "integer", "How many tests must have run; skipped ones do not count.", 10, minimum=1, default=1
        ),
        **XFAIL_KEYS,
    },
    required=["path"],
)

# The characters of a step's cases that are kept whole, by whether the case is red. Later ones keep their two ends.
_ROOM = {True: 4_000_000, False: 1_000_000}
_LONG_TEXT, _SHORT_MESSAGE, _SHORT_DETAILS = 20_000, 200, 400
_INNER_SHELL = re.compile(r"sh\s+-\w*c\s")


def last_command_mark(step: StepView) -> Path | None:
    """Return the file that a script is to make as its last command starts, if expected failures need to know that."""
    is_needed = XFAIL_KEYS.keys() & step.options.get("junit", {}).keys() and isinstance(step.value, Script)
    return step.own_dir / "last-command.started" if is_needed else None


def _inner_shell_goes_on(command: str, report: str) -> bool:
    """Return whether `&&` follows the report's name in the text of an `sh -c`, which the mark cannot see into."""
    before, _, after = command.rpartition(report)
    return bool(_INNER_SHELL.search(before) and re.match(r"""[^"']*&&""", after))


class ChildReport:
    """One run of a suite. Make it before the command starts, and give `progress` the command's output."""

    def __init__(self, step: StepContext) -> None:
        self.progress = Progress()
        self.ran = True  # false once a test, or the suite, is known not to have been started
        self._step = step
        self._wanted: Mapping[str, Any] = step.options["junit"]
        self._files = ReportFiles(step, self._wanted["path"])
        self._expected = ExpectedFailures(self._wanted)
        self._readers: list[ReportReader] = []
        self._spent = {True: 0, False: 0}

    def fold_in(self, code: int, exit_fault: str | None) -> str | None:
        """Add the reports' cases to the step, and return what is wrong with the suite's run, if anything."""
        unusable = self._read()
        if exit_fault and has_crashed(code):
            relayed = "" if crash_name(code) else "crashed and "
            return self._with_last_test(f"the test suite {relayed}{exit_fault}")
        if unusable:
            self.ran &= code != 0 or bool(self._readers)
            return self._with_last_test(f"{exit_fault}; {unusable}" if exit_fault else unusable)
        # An entry that matches nothing excuses nothing, and shards and `-k` leave tests out, so this is no fault.
        for pattern in self._expected.unmatched():
            self._step.log(f"[planrun: no test matches the expected failure {pattern}]")
        return self._red_tests() or self._unexcused(code, exit_fault) or self._too_few_tests()

    def cut_short(self, reason: str) -> str:
        """Add the cases of a suite that was killed, as far as it wrote any, and say where it had got to."""
        with contextlib.suppress(StepFailed):  # the time for that ran out too
            self._read()
        return self._with_last_test(reason)

    def summary(self) -> str:
        counts = Counter(case.status for case in self._step.cases)
        return ", ".join(f"{count} {status}" for status, count in counts.items())

    def _read(self) -> str | None:
        """Fold in every report that can be read, and return what is wrong with the first that cannot."""
        self.progress.finish()
        faults = []
        checkpoint = self._step.checkpoint("reading the reports and matching expected failures")
        for path, name in self._files.written():
            reader = ReportReader(path, name)
            self._readers.append(reader)
            try:
                for short_name, case in reader.cases():
                    checkpoint()
                    self._step.cases.append(self._fitted(self._expected.judged(short_name, case)))
            except Unreadable as fault:
                faults.append(str(fault))
            self.ran &= not reader.has_unstarted_test
        return next(iter(faults), None) if self._readers else f"it did not write {self._wanted['path']}"

    def _fitted(self, case: ChildCase) -> ChildCase:
        """Cut a case's texts to the room that is left. They are redacted first, so that no cut leaves half a secret."""
        if not case.message and not case.details:
            return case
        is_red, redact = case.status.is_red, self._step.redact
        has_room = self._spent[is_red] < _ROOM[is_red]
        message = shortened(redact(case.message), _LONG_TEXT if has_room else _SHORT_MESSAGE)
        details = shortened(redact(case.details), _LONG_TEXT if has_room else _SHORT_DETAILS)
        self._spent[is_red] += len(message) + len(details)
        return replace(case, message=message, details=details)

    def _with_last_test(self, fault: str) -> str:
        test = self.progress.last_test()
        return f"{fault}; the last test seen was {test}" if test else fault

    def _red_tests(self) -> str | None:
        red = [case for case in self._step.cases if case.status.is_red]
        if not red:
            return None
        first = ": ".join(filter(None, [red[0].name, red[0].message]))
        return f"{len(red)} of {self._executed()} tests went red, first {first}"

    def _unexcused(self, code: int, exit_fault: str | None) -> str | None:
        """Return what the expected failures do not account for. They hide no test and no command that did not run."""
        if not any(case.status is Status.XFAILED for case in self._step.cases):
            return exit_fault
        if trouble := self._hidden_by_failures():
            return f"{exit_fault}; {trouble}" if exit_fault else trouble
        if not exit_fault:
            return None
        if code not in {reader.runner.failure_code for reader in self._readers}:
            return exit_fault
        name = Path(self._wanted["path"]).name
        if not self._last_command_wrote_a_report() or _inner_shell_goes_on(self._step.command, name):
            return f"{exit_fault}, which ends a script; make the command that writes {name} its last"
        return None

    def _hidden_by_failures(self) -> str | None:
        """Return what else went wrong in the suite, which its exit code cannot tell from a failed test."""
        if any(reader.failed_fast for reader in self._readers):
            return "the suite stopped at an expected failure, and skipped the rest; drop --gtest_fail_fast"
        if self.progress.stopped_early:
            return f"the suite stopped early ({self.progress.stopped_early}); let it go on after a failure"
        if self.progress.other_failure:
            return f"the suite also failed outside its tests: {self.progress.other_failure}"
        return self._unseen_stop()

    def _unseen_stop(self) -> str | None:
        """Return why a suite whose report ends at a failure has stopped there, or may have."""
        step, has_told = self._step, self.progress.reached_end
        runners = {reader.runner for reader in self._readers if reader.ends_in_failure}
        is_known = not runners.isdisjoint((Dialect.PYTEST, Dialect.CTEST))
        if is_known:
            failures = sum(case.status is Status.XFAILED for case in step.cases)
            option = stop_option(step, failures, in_settings=Dialect.PYTEST in runners and not has_told)
        else:
            option = other_runners_stop(step) if runners else ""
        if option:
            return f"the suite stopped early, as {option} asks; let it go on after a failure"
        if is_known and not has_told and not are_options_known(step):
            return (
                "the report ends at an expected failure, and no output shows whether the suite stopped there; "
                "let the runner print, as with `| tee log.txt`"
            )
        return None

    def _last_command_wrote_a_report(self) -> bool:
        mark = last_command_mark(self._step)
        if mark is None:
            return True
        if not mark.exists():
            return False
        return any(reader.path.stat().st_mtime_ns >= mark.stat().st_mtime_ns for reader in self._readers)

    def _too_few_tests(self) -> str | None:
        cases, executed, least = self._step.cases, self._executed(), self._wanted["min_tests"]
        if executed < least:
            ran = f"only {executed} tests ran, fewer than {least}" if executed else "no test ran"
            return f"{ran} ({len(cases) - executed} skipped)"
        if not any(case.status is Status.PASSED for case in cases):
            return "no test passed; all that ran failed as expected"
        return None

    def _executed(self) -> int:
        return sum(case.status is not Status.SKIPPED for case in self._step.cases)
