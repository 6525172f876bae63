"""junit.xml. The junit-xml library builds the elements; what it gets wrong is corrected here."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

import junit_xml

from planrun.report.wording import explanation, held_cards, run_problem
from planrun.results import ChildCase, Report, Status, StepResult
from planrun.text import strip_ansi

_RUN_CASE = "planrun"

_TAGS = {
    Status.FAILED: "failure",
    Status.XPASSED: "failure",
    Status.ERROR: "error",
    Status.BLOCKED: "skipped",
    Status.SKIPPED: "skipped",
    Status.XFAILED: "skipped",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_LONGEST_TEXT, _SHORT_TEXT = 100_000, 60
# GitLab takes files under 30 MB. Past these shares of that, texts are cut short; report.json and the logs have them.
_RED_BYTES, _OTHER_BYTES = 8 << 20, 3 << 20


class Case(NamedTuple):
    """A <testcase> element, ready to be written."""

    tag: str | None  # failure, error or skipped
    xml: bytes


class CaseWriter:
    """Builds the cases of one file. Each is built once, so that the file can be rewritten often at little cost."""

    def __init__(self) -> None:
        self._names: Counter[tuple[str, str]] = Counter()
        self._spent = {True: 0, False: 0}  # by whether the case is red

    def cases(self, suite: str, step: StepResult, folder: str = "") -> list[Case]:
        """Return a step's case, then those of its child's report.

        `folder` is the output folder as CI sees it, with a final slash.
        """
        details = "\n".join([step.message, *explanation(step, folder)]) if step.status.is_red else ""
        own = ChildCase(step.id, step.status, step.message, details, step.duration)
        flaky = (step.details or "passed after a retry") if step.flaky else ""
        return [
            self.case(suite, step.id, own, printed=_system_out(step, folder), flaky=flaky),
            *(self.case(suite, f"{step.id}/{child.name}", child) for child in step.cases),
        ]

    def case(self, suite: str, name: str, case: ChildCase, *, printed: str = "", flaky: str = "") -> Case:
        is_red, tag = case.status.is_red, _TAGS.get(case.status)
        has_room = self._spent[is_red] < (_RED_BYTES if is_red else _OTHER_BYTES)
        built = junit_xml.TestCase(self._unique(suite, _clean(name)), _clean(suite))
        if has_room:
            built.stdout = _clean(printed)
        if tag:
            # The library would write a failure that has no text as a pass.
            message = _clean(case.message or str(case.status), _LONGEST_TEXT if has_room else _SHORT_TEXT)
            text = (_clean(case.details) or message) if has_room and is_red else None
            getattr(built, f"add_{tag}_info")(message, text)
        element = junit_xml.TestSuite(suite, [built]).build_xml_doc()[0]
        element.set("time", f"{case.duration:.3f}")
        if tag:
            element[0].set("type", str(case.status))
        if flaky:
            retried = ElementTree.Element("flakyFailure", type="failed", message=_clean(flaky.partition("\n")[0]))
            ElementTree.SubElement(retried, "stackTrace").text = _clean(flaky)
            element.insert(0, retried)
        xml = _serialised(element)
        self._spent[is_red] += len(xml)
        return Case(tag, xml)

    def _unique(self, suite: str, name: str) -> str:
        """Number a name that was used before. GitLab would drop its case, and others take it for a rerun."""
        candidate = name
        while self._names[suite, candidate]:
            self._names[suite, name] += 1
            candidate = f"{name} ({self._names[suite, name]})"
        self._names[suite, candidate] += 1
        return candidate


def document(suites: Iterable[tuple[Report, list[Case]]]) -> bytes:
    """Return the whole file, with a suite for each report. A run that is red for no step's reason gets a red case."""
    parts, totals, seconds = [], Counter[str | None](), 0.0
    for report, cases in suites:
        if problem := run_problem(report):
            name = _RUN_CASE if all(step.id != _RUN_CASE for step in report.steps) else f"[{_RUN_CASE}]"
            verdict = ChildCase(name, Status.ERROR, problem.partition("\n")[0], problem)
            cases = [*cases, CaseWriter().case(report.plan, name, verdict)]
        counts = Counter[str | None](case.tag for case in cases)
        parts += [_suite_head(report, counts), *(case.xml for case in cases), b"</testsuite>\n"]
        totals += counts
        seconds += report.duration
    head = (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        f'<testsuites name="planrun" tests="{totals.total()}" failures="{totals["failure"]}" '
        f'errors="{totals["error"]}" time="{seconds:.3f}">\n'
    )
    return b"".join([head.encode(), *parts, b"</testsuites>\n"])


def _system_out(step: StepResult, folder: str) -> str:
    """Return a case's <system-out>. A red case has its output in its own text, and only attachments here."""
    lines, attached = [], step.artifacts
    if not step.status.is_red:
        message = step.message if step.status is Status.PASSED else ""
        metrics = (f"{name} = {value:g}" for name, value in step.metrics.items())
        lines = [message, held_cards(step), *(line for line in metrics if line not in message), step.output]
    elif step.log:
        attached = [step.log, *attached]
    # GitLab takes only the first, and shows it as a screenshot.
    attached = sorted(attached, key=lambda name: not name.lower().endswith(_IMAGES))
    lines += [f"[[ATTACHMENT|{folder}{name}]]" for name in attached]
    return "\n".join(filter(None, lines))


def _suite_head(report: Report, counts: Counter[str | None]) -> bytes:
    host = report.host
    properties = {"backend": host.backend, "gpu": ", ".join(gpu.name for gpu in host.gpus) or "none"}
    if host.gpus:
        properties["gpu.arch"] = host.gpus[0].arch
    if report.notices:
        properties["notice"] = "; ".join(report.notices)
    suite = junit_xml.TestSuite(
        _clean(report.plan),
        hostname=_clean(host.name),
        timestamp=_clean(report.started[:19]),
        properties={_clean(name): _clean(value) for name, value in (properties | report.versions).items()},
        stdout=_clean("\n".join(report.notices)),
    ).build_xml_doc()
    del suite.attrib["disabled"]  # Jenkins's schema forbids it, and more than three decimals
    suite.attrib.update(
        tests=str(counts.total()),
        failures=str(counts["failure"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{report.duration:.3f}",
    )
    return _serialised(suite).removesuffix(b"</testsuite>\n") + b"\n"


def _serialised(element: ElementTree.Element) -> bytes:
    return ElementTree.tostring(element, "unicode").encode() + b"\n"


def _clean(text: str, limit: int = _LONGEST_TEXT) -> str:
    """Return text that XML 1.0 can hold, with what it cannot hold spelled out."""
    text = text if len(text) <= limit else text[:limit] + " [...]"
    return _NOT_XML.sub(lambda found: repr(found[0])[1:-1], strip_ansi(text))
