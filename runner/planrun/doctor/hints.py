"""The findings that bear on a step's failure, as its hints."""

from __future__ import annotations

import contextlib
import os
import re

from planrun.doctor.examination import Examination
from planrun.doctor.finding import Failure, Subject, any_of
from planrun.doctor.subjects import SUBJECTS
from planrun.engine.context import StepContext
from planrun.errors import PlanrunError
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
    examination = Examination(step, step.python or host_python(step.env))
    if step.interrupts or examination.memo.is_too_slow:
        return []
    try:
        return examination.within(_PATIENCE_SECONDS, lambda: _bearing(examination, Failure(output)))
    except TimeoutError:
        examination.memo.is_too_slow = True
    except Exception:  # the step's result matters more
        pass
    return []


def _bearing(examination: Examination, failure: Failure) -> list[Hint]:
    examination.mentioned = frozenset(re.findall(r"\w+", failure.text))
    redact = examination.step.redact
    by_line: dict[str, Hint] = {}
    for name, subject in SUBJECTS.items():
        with contextlib.suppress(PlanrunError, OSError):  # it does not apply here, or cannot be examined
            if failure.line_with(subject.symptoms) and _is_about(examination, subject, failure):
                for finding in examination.findings(subject):
                    if line := failure.sign_of(finding):
                        cause = redact(". ".join(filter(None, [finding.message, finding.evidence.partition("\n")[0]])))
                        evidence = shortened(redact(line), _EVIDENCE_CHARS)
                        by_line.setdefault(line, Hint(f"examine:{name}", cause, redact(finding.remedy), evidence))
    return list(by_line.values())[:_MOST_HINTS]


def _is_about(examination: Examination, subject: Subject, failure: Failure) -> bool:
    """Tell whether it was the examined interpreter that failed. A command may well start another."""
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
