"""How a run failed, in a form that is equal for two runs that failed in the same way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from planrun.results import Report, Status, StepResult
from planrun.text import strip_ansi

_EXCEPTION = re.compile(r"(?:E +|\[rank\d+\]: )?((?:\w+\.)*\w*(?:Error|Exception)(?::.*)?)")
# What differs between two runs of one fault: numbers, versions, addresses and paths.
_VOLATILE = re.compile(r"[\d/\\]|\b(?:nan|inf)\b", re.IGNORECASE)
_LIBRARY = re.compile(r"([A-Za-z][A-Za-z_+]*)[\w-]*\.(?:so|dll|pyd)\b")  # its name counts, wherever it lies
_PYTEST_FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S+::\S+)(?: - (\w+))?", re.MULTILINE)


class Symptom(NamedTuple):
    """One red step, or one red test case of it."""

    step: str
    case: str
    status: Status
    message: str
    last_words: str = ""
    signatures: frozenset[str] = frozenset()  # the ids of the catalogue's entries that its output matched


class CaseStatus(NamedTuple):
    step: str
    case: str  # empty for the step itself
    status: Status


def symptoms_of(report: Report) -> set[Symptom]:
    return {symptom for step in report.red_steps for symptom in _symptoms(step)}


def ran_well(report: Report) -> set[CaseStatus]:
    """Return the steps and the test cases that passed, or that failed as expected."""
    return {outcome for outcome in _outcomes(report) if outcome.status in (Status.PASSED, Status.XFAILED)}


def stand_ins(symptom: Symptom, bad: Report, good: Report) -> set[CaseStatus]:
    """Return the results of which any one, in a green run, proves that the symptom is gone."""
    in_bad, in_good = (
        {outcome.case for outcome in _outcomes(report) if outcome.step == symptom.step} for report in (bad, good)
    )
    cases = {symptom.case}
    if symptom.case not in in_bad:  # known only from pytest's output, which does not name the tests that pass
        cases = {""}
    elif symptom.case not in in_good and symptom.status is Status.ERROR:
        # It is no test, but a module or a fixture that broke, and took its tests out of the report.
        lost = in_good - in_bad
        cases = {case for case in lost if case.startswith(f"{symptom.case}.")} or lost or {""}
    status = Status.XFAILED if symptom.status is Status.XPASSED else Status.PASSED
    return {CaseStatus(symptom.step, case, status) for case in cases}


def _outcomes(report: Report) -> Iterator[CaseStatus]:
    for step in report.steps:
        yield CaseStatus(step.id, "", step.status)
        yield from (CaseStatus(step.id, case.name, case.status) for case in step.cases)


def last_words(step: StepResult) -> str:
    """Return the last exception that a step printed, or else its last line if its message is a bare exit code."""
    lines = [line.strip() for line in strip_ansi(step.output).splitlines() if line.strip()]
    raised = [found[1] for line in lines if (found := _EXCEPTION.fullmatch(line))]
    if raised[-1:] == ["AssertionError"]:  # only its statement tells it from another
        raised += [line for line in lines if line.startswith("assert ")]
    if raised:
        return raised[-1]
    return lines[-1] if lines and step.bare_exit else ""


def _symptoms(step: StepResult) -> Iterator[Symptom]:
    cases = [case for case in step.cases if case.status.is_red]
    for case in cases:
        yield Symptom(step.id, case.name, case.status, _shape(case.message.partition("\n")[0]))
    tests = [] if step.cases else _PYTEST_FAILURE.findall(strip_ansi(step.output))
    for test, exception in tests:
        yield Symptom(step.id, test, step.status, exception)
    if not cases and not tests:
        message = _shape(step.message, keep_integers=step.bare_exit)
        # A finding about the environment may come and go with a version, while the failure stays the same.
        signatures = frozenset(hint.id for hint in step.hints if hint.evidence and not hint.id.startswith("examine:"))
        yield Symptom(step.id, "", step.status, message, _shape(last_words(step)), signatures)


def _shape(text: str, keep_integers: bool = False) -> str:
    """Return a text without its volatile words."""
    words = text.split()
    kept = [word for word in words if not _VOLATILE.search(word) or (keep_integers and word.rstrip(":,").isdigit())]
    return " ".join([*kept, *_LIBRARY.findall(text)])
