"""Reading one JUnit file, in the dialects of the runners that write them."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from planrun.engine.globs import describe_dangling
from planrun.errors import PlanrunError
from planrun.results import ChildCase, Status

_SUITES = ("testsuites", "testsuite")
_NOT_XML = (ElementTree.ParseError, LookupError, ValueError)
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")
_TAGS = {"error": Status.ERROR, "failure": Status.FAILED, "skipped": Status.SKIPPED}
# Some runners tell of an outcome in the attribute `status` or `result` alone.
_MARKS = {
    Status.ERROR: re.compile(r"error|abort|crash|broken|panic|interrupt", re.IGNORECASE),
    Status.FAILED: re.compile(r"fail|timed?.?out", re.IGNORECASE),
    Status.SKIPPED: re.compile(r"not.?run|disabled|skip|suppressed|ignored|pending", re.IGNORECASE),
}
_RERUNS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")  # Maven's totals count each as a failed test
_PYTEST_ATTRIBUTES = ("name", "errors", "failures", "skipped", "tests", "time")
_EPOCH = ("1970-01-01", "1969-12-31")  # in local time; GoogleTest's start time of a test that it never started


class Unreadable(PlanrunError):
    """A report cannot be read, or not to its end."""


class Dialect(Enum):
    """What wrote a report."""

    PYTEST = "pytest"
    CTEST = "ctest"
    CATCH = "Catch2 or doctest"
    OTHER = "other"

    @property
    def failure_code(self) -> int:
        """The exit code that means that tests failed. Any other means that the run itself broke."""
        return 8 if self is Dialect.CTEST else 1

    @property
    def counts_cases(self) -> bool:
        """Whether a suite's totals count its cases, and not subtests or assertions."""
        return self not in (Dialect.PYTEST, Dialect.CATCH)


@dataclass
class _Listed:
    """What has been read within one suite."""

    cases: int = 0
    faults: int = 0


class ReportReader:
    """Gives a file's cases one at a time. Its attributes hold once they have all been read."""

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.runner = Dialect.OTHER
        self.ends_in_failure = False  # no test ran after the last one that failed
        self.has_unstarted_test = False  # the runner could not start one
        self._name = name
        self._left_out = False  # since that failure, GoogleTest has skipped a test without starting it

    @property
    def failed_fast(self) -> bool:
        return self.ends_in_failure and self._left_out

    def cases(self) -> Iterator[tuple[str, ChildCase]]:
        """Return each case, after its name without the class. Raises Unreadable where the file cannot be read."""
        if os.path.islink(self.path) and not os.path.exists(self.path):
            raise Unreadable(describe_dangling(self.path))
        try:
            yield from self._cases()
        except (UnicodeError, LookupError) as error:
            raise Unreadable(f"{self._name} cannot be read in the encoding that it declares: {error}") from None
        except _NOT_XML as error:
            raise Unreadable(f"{self._name} is not well-formed XML: {error}") from None

    def _cases(self) -> Iterator[tuple[str, ChildCase]]:
        suites: list[_Listed] = []
        for event, element in _events(self.path, "start", "end"):
            element.tag = _plain_tag(element)
            if element.tag in _SUITES and event == "start":
                self.runner = _runner_of_suite(element) or self.runner
                suites.append(_Listed())
            elif element.tag in _SUITES:
                listed = suites.pop()
                # What this suite does not list is judged here, and not again in those around it.
                _count(suites, cases=max(0, int(_number(element, "tests")) - listed.cases), faults=0)
                for case in self._faults_of_suite(element, listed):
                    _count(suites, cases=0, faults=1)
                    yield case.name, case
                element.clear()
            elif element.tag == "testcase" and event == "end":
                case = self._case(element)
                faults = sum(child.tag in ("error", "failure") for child in element)
                reruns = sum(child.tag in _RERUNS for child in element)
                _count(suites, cases=1 + reruns, faults=max(faults, case.status.is_red) + reruns)
                yield element.get("name", ""), case
                element.clear()

    def _case(self, element: Element) -> ChildCase:
        if element.get("status") in ("run", "fail", "notrun", "disabled") and _is_ctests(element):
            self.runner = Dialect.CTEST
        status, message, details = _outcome(element)
        if self.runner is Dialect.CTEST:
            # It lists a test that it could not start as skipped, though it counts it as failed.
            if element.get("status") == "notrun" and message and not message.startswith("SKIP_"):
                status, self.has_unstarted_test = Status.ERROR, True
            if status.is_red:
                details = details or element.findtext("system-out", "").strip()
        if self.runner is Dialect.PYTEST and "name" not in element.attrib and status is Status.PASSED:
            status, message = Status.ERROR, "pytest stopped in the middle of a test, as `pytest.exit` makes it"
        if element.get("result") == "skipped" and element.get("timestamp", "").startswith(_EPOCH):
            self._left_out = True
        elif status is not Status.SKIPPED:
            self.ends_in_failure, self._left_out = status is Status.FAILED, False
        name = ".".join(filter(None, (element.get("classname"), element.get("name")))) or "unnamed"
        return ChildCase(name, status, message, details, _number(element, "time"))

    def _faults_of_suite(self, suite: Element, listed: _Listed) -> list[ChildCase]:
        """Return a red case for what a suite tells of outside its cases: in an element, or only in its totals."""
        name = suite.get("name") or "suite"
        if own := [*suite.findall("error"), *suite.findall("failure")]:
            return [ChildCase(name, Status.ERROR, fault.get("message", ""), fault.text or "") for fault in own]
        faults = _number(suite, "failures") + _number(suite, "errors")
        tests = _number(suite, "tests") - sum(_number(suite, name) for name in ("skipped", "skips", "disabled"))
        if faults > listed.faults and (self.runner.counts_cases or not listed.faults):
            message = f"{self._name} counts {faults:.0f} as failed or in error, but lists {listed.faults}"
        elif tests > listed.cases and self.runner.counts_cases:
            message = f"{self._name} counts {tests:.0f} tests, but lists {listed.cases}"
        else:
            return []
        return [ChildCase(name, Status.ERROR, message)]


def is_report(path: Path) -> bool:
    """Return whether a file begins as a JUnit report does."""
    return not {*_SUITES, "testcase"}.isdisjoint(_first_tags(path))


def is_other_xml(path: Path) -> bool:
    """Return whether a file is plainly something else, such as coverage.xml. An empty report is not."""
    return not is_report(path) if _first_tags(path) else path.suffix.lower() != ".xml"


def _first_tags(path: Path) -> list[str]:
    tags: list[str] = []
    with contextlib.suppress(OSError, *_NOT_XML):
        if path.is_file():
            for _, element in islice(_events(path, "start", errors="replace"), 20):
                tags.append(_plain_tag(element))
    return tags


def _events(path: Path, *events: Literal["start", "end"], errors: str = "strict") -> Iterator[tuple[str, Element]]:
    """Parse a file as text, since expat itself reads no encoding such as GBK or Shift JIS."""
    with path.open("rb") as file:
        head = file.read(200)
    declared = _DECLARED_ENCODING.match(head)
    with path.open(encoding=declared[1].decode() if declared else json.detect_encoding(head), errors=errors) as text:
        yield from ElementTree.iterparse(text, events)


def _plain_tag(element: Element) -> str:
    """Return a tag without its namespace."""
    return element.tag.rpartition("}")[2]


def _count(suites: list[_Listed], *, cases: int, faults: int) -> None:
    for suite in suites:
        suite.cases += cases
        suite.faults += faults


def _runner_of_suite(suite: Element) -> Dialect | None:
    if suite.get("name") == "pytest" or tuple(suite.attrib)[: len(_PYTEST_ATTRIBUTES)] == _PYTEST_ATTRIBUTES:
        return Dialect.PYTEST
    if suite.get("hostname") == "tbd" or "doctest_version" in suite.attrib:
        return Dialect.CATCH
    return None


def _is_ctests(case: Element) -> bool:
    return "result" not in case.attrib and case.get("name") == case.get("classname")


def _outcome(case: Element) -> tuple[Status, str, str]:
    """Return a case's status, message and details."""
    marks = [case.get("status", ""), case.get("result", "")]
    for tag, status in _TAGS.items():
        if found := case.findall(tag):
            details = "\n\n".join("".join(each.itertext()).strip() for each in found).strip()
            return status, _first_line(found[0].get("message") or details), details
        mark = next((mark for mark in marks if _MARKS[status].match(mark)), None)
        if mark and case.find("failure") is None:
            return status, f"its status is '{mark}'" if status.is_red else "", ""
    return Status.PASSED, "", ""


def _first_line(message: str) -> str:
    """Return a message's first line. GoogleTest's is only a place, so its next one comes too."""
    first, *others = message.strip().split("\n", 2)
    return f"{first}: {others[0]}" if others and re.fullmatch(r"\S+:\d+|unknown file", first) else first


def _number(element: Element, attribute: str) -> float:
    """Read an attribute as a number, or return 0. Maven writes 1,234.5."""
    text = element.get(attribute, "")
    try:
        number = float(text.replace(",", "") if "." in text else text)
    except ValueError:
        return 0.0
    return max(0.0, number) if math.isfinite(number) else 0.0
