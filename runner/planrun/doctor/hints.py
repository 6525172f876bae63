"""Hints for a failed step, from the findings that explain its output."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable

from planrun.doctor.examination import Examination, Memo, Subject
from planrun.doctor.subjects import SUBJECTS, load_subject
from planrun.doctor.symptoms import FailureOutput, any_of
from planrun.engine.context import StepContext
from planrun.errors import PlanrunError, StepError
from planrun.host.interpreter import host_python
from planrun.results import Hint
from planrun.text import shortened

_MOST_HINTS = 2
_PATIENCE_SECONDS = 90.0
_EVIDENCE_CHARS = 300
_SITE = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_ISOLATED_BUILD = re.compile(r"pip-build-env-|builds-v\d")  # the folders of pip and of uv


def hints_for(step: StepContext, output: str) -> list[Hint]:
    """Examine the subjects whose symptoms the output shows, and no others. This never raises, nor outlasts Ctrl-C."""
    memo, deadline = step.shared(Memo), time.monotonic() + _PATIENCE_SECONDS

    def wait_for(condition: Callable[[], bool]) -> None:  # the step has ended, so its own time-out does not count
        while not condition():
            memo.is_too_slow |= time.monotonic() > deadline
            if step.interrupts or memo.is_too_slow:
                raise StepError("interrupted")

    if not step.interrupts and not memo.is_too_slow:
        with contextlib.suppress(Exception):  # the step's result matters more
            failure, python = FailureOutput(output), step.python or host_python(step.env)
            words = frozenset(re.findall(r"\w+", failure.text))
            examination = Examination(step, python, wait_for, [step.cwd], mentioned=words)
            return examination.in_thread(lambda: _matching_findings(examination, failure))
    return []


def _matching_findings(examination: Examination, failure: FailureOutput) -> list[Hint]:
    redact = examination.step.redact
    by_line: dict[str, Hint] = {}
    for name in SUBJECTS:
        subject = load_subject(name)
        with contextlib.suppress(PlanrunError, OSError):  # it does not apply here, or cannot be examined
            if failure.line_with(subject.symptoms) and _is_about(examination, subject, failure):
                for finding in examination.findings(subject):
                    if line := failure.sign_of(finding):
                        cause = redact(". ".join(filter(None, [finding.message, finding.evidence.partition("\n")[0]])))
                        evidence = shortened(redact(line), _EVIDENCE_CHARS)
                        by_line.setdefault(line, Hint(f"examine:{name}", cause, redact(finding.remedy), evidence))
    return list(by_line.values())[:_MOST_HINTS]


def _is_about(examination: Examination, subject: Subject, failure: FailureOutput) -> bool:
    """Return whether it was the examined interpreter that failed. A command may well start another."""
    if subject.of_machine:
        return True
    if _ISOLATED_BUILD.search(failure.text):
        return False
    if not _SITE.search(failure.text):
        return examination.step.python is not None
    text = os.path.normcase(failure.text)
    sites = (folder for folder in examination.search_path if folder.endswith("-packages"))
    cwd = os.path.join(examination.step.cwd, "")  # pytest's paths are relative to it
    forms = (form for site in sites for form in (site, site.removeprefix(cwd), os.path.realpath(site)))
    return bool(re.search(rf"(?<![\w/\\]){any_of(map(os.path.normcase, forms))}", text))
