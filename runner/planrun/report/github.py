"""What GitHub Actions shows: folded logs, annotations on the plan's lines, and the job summary."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from planrun.errors import PlanWarning, Problem
from planrun.report.wording import advice, gpu_label, outcome, tally
from planrun.resources import plan_path
from planrun.results import Hint, Report, Status, StepResult
from planrun.text import plural, strip_ansi

_KEPT_ANNOTATIONS = 10  # of each level, for a workflow step
_ANNOTATION_CHARS = 4000  # the runner cuts a message at 4096
# The runner compares text by .NET's culture rules, which can pass over control and zero-width characters.
_UNSEEN = r"[^ -~\r\n]*"
_LINE_COMMAND = re.compile(rf"(?:^|(?<=[\r\n]))[^!-~\r\n]*(?=:{_UNSEEN}:)")
_BRACKET_COMMAND = re.compile(rf"#{_UNSEEN}#{_UNSEEN}(?:v{_UNSEEN}s{_UNSEEN}o{_UNSEEN})?(?=\[)", re.IGNORECASE)

# GitHub drops a workflow step's whole summary above 1 MiB, and the plans of one command share it.
SUMMARY_FILE_BYTES = 1 << 20
SUMMARY_BYTES = 200_000
_LINE_CHARS = 600
_EXCERPT_LINES, _EXCERPT_CHARS = 30, 3000
_MAX_CASES = 10
_MARKS = {Status.PASSED: "✅", Status.BLOCKED: "⛔", Status.SKIPPED: "⏭️", Status.XFAILED: "☑️"}
_RED_MARK = "❌"
_NEWLINE = re.compile(r"\r\n?")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#!@:]|(?<=www)\.")
_PLAIN_URL = re.compile(r"https?://[\w./#?=&%+~-]+", re.ASCII)


class AnnotationQuota:
    """Counts a command's annotations. GitHub keeps ten of each level, so the tenth says how many more there were."""

    def __init__(self) -> None:
        self._offered: Counter[str] = Counter()
        self._closed: set[str] = set()

    def admits(self, command: str) -> bool:
        level = command.removeprefix("::").partition(" ")[0]
        self._offered[level] += 1
        return self._offered[level] < _KEPT_ANNOTATIONS

    def closing(self) -> Iterator[str]:
        """Yield, once for each level, an annotation that counts those that were left out."""
        for level, offered in self._offered.items():
            if offered >= _KEPT_ANNOTATIONS and level not in self._closed:
                self._closed.add(level)
                left_out = plural(offered - _KEPT_ANNOTATIONS + 1, f"more {level}")  # a later plan may add to them
                yield f"::{level} title=At least {left_out}::See the job summary or the log."


def defuse(line: str) -> str:
    """Put a backslash into whatever GitHub's or Azure's runner would take for a command."""
    for command in (_LINE_COMMAND, _BRACKET_COMMAND):
        line = command.sub(r"\g<0>\\", line)
    return line


def fold(title: str, text: str) -> str:
    """Return a collapsed group, with no final newline. Neither the title nor the text can issue a command."""
    heading = "::group::" + _escape_data(" ".join(title.split()))
    body = [defuse(_NEWLINE.sub("\n", text).rstrip("\n"))] if text.strip() else []
    return "\n".join([heading, *body, "::endgroup::"])


def annotation(step: StepResult, workspace: Path) -> str:
    """Return an error on the step's line of the plan, or a warning if the step is not red, such as a flaky one."""
    ending = f"passed at attempt {step.attempts}" if step.flaky else step.status.value
    lines = [step.message or ending]
    lines += [f"{label.title()}: {text}" for label, text in advice(step) if label != "see"]
    if step.repeat:
        lines.append(f"Repeat: {step.repeat}")
    title = f"{step.id}: {'flaky' if step.flaky else step.status}"
    level = "error" if step.status.is_red else "warning"
    return _command(level, title, "\n".join(lines), step.file, workspace, line=step.line)


def problem_annotation(problem: Problem, workspace: Path) -> str:
    file, line, column = problem.position
    level = "warning" if isinstance(problem, PlanWarning) else "error"
    return _command(level, f"Plan {level}", problem.message, file, workspace, line=line, col=column)


def _command(level: str, title: str, message: str, file: str, workspace: Path, **place: int) -> str:
    properties = {"title": title}
    if relative := _in_workspace(file, workspace):
        position = {key: str(value) for key, value in place.items() if value}
        properties = {"file": relative, **position, **properties}
    elif file:
        # GitHub can only mark files of the repository, and an installed plan is not one.
        message = f"{file}:{place['line']}: {message}"
    if len(message) > _ANNOTATION_CHARS:
        message = message[:_ANNOTATION_CHARS] + "..."
    listed = ",".join(f"{key}={_escape_property(value)}" for key, value in properties.items())
    return f"::{level} {listed}::{_escape_data(message)}"


def _in_workspace(file: str, workspace: Path) -> str:
    """Return a file's path in the repository, or "" if it is no file of the repository."""
    if not file:
        return ""
    try:
        relative = plan_path(file).resolve().relative_to(workspace.resolve())
    except (OSError, ValueError):
        return ""
    return "" if "site-packages" in relative.parts else relative.as_posix()


def _escape_data(text: str) -> str:
    safe = _BRACKET_COMMAND.sub(r"\g<0>\\", strip_ansi(text))
    return safe.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_data(text).replace(":", "%3A").replace(",", "%2C")


def summary(report: Report, room: int = SUMMARY_FILE_BYTES) -> str:
    """Return the job summary, in Markdown: the verdict, each failure, then all steps and the versions, folded.

    Of the `room` bytes that the file has left, most are kept for the plans that follow.
    """
    budget = min(SUMMARY_BYTES, room // 4)
    blocks = [*_verdict(report)]
    blocks += _within(budget // 2, map(_failure, report.red_steps), len(report.red_steps), "failures")
    if steps := report.shown_steps:
        header = ("Step", "Status", "Seconds", "Message")
        blocks.append(_folded_table("Steps", header, map(_row, steps), budget // 3))
    if report.versions:
        versions = [(_text(name), _text(version)) for name, version in sorted(report.versions.items())]
        blocks.append(_folded_table("Versions", ("Component", "Version"), versions, budget // 10))
    return "\n\n".join(blocks) + "\n\n"


def _verdict(report: Report) -> Iterator[str]:
    yield f"## {_MARKS[Status.PASSED] if report.ok else _RED_MARK} {_text(report.plan)} {outcome(report)}"
    counts = tally(report.counts()) or "No step ran"
    gpus = dict.fromkeys(map(gpu_label, report.host.gpus))
    machine = ", ".join(filter(None, (report.host.name, report.host.os, report.host.backend, *gpus)))
    yield f"{counts} in {report.duration:.1f} s on {_text(machine)}"
    for notice in report.notices:
        yield f"> **Note:** {_text(notice)}"
    if report.problem:
        yield _code(report.problem[:_EXCERPT_CHARS])


def _failure(step: StepResult) -> str:
    label = f"**At** {_text(step.place)}:" if step.place else "**Message:**"
    blocks = [f"### {_RED_MARK} {_text(step.id)}: {step.status}", f"{label} {_text(step.message)}"]
    blocks += filter(None, map(_hint, step.hints))
    if red_cases := [case for case in step.cases if case.status.is_red]:
        cases = [f"- {case.status}: {_text(case.name)}: {_text(case.message)}" for case in red_cases[:_MAX_CASES]]
        if len(red_cases) > _MAX_CASES:
            cases.append(f"- and {len(red_cases) - _MAX_CASES} more")
        blocks.append("\n".join(cases))
    if step.details.strip():
        head = "\n".join(step.details.splitlines()[:_EXCERPT_LINES])[:_EXCERPT_CHARS]
        blocks.append(_code(head))
    if step.output.strip():
        tail = "\n".join(step.output.splitlines()[-_EXCERPT_LINES:])[-_EXCERPT_CHARS:]
        blocks.append(_folded("End of its output", _code(tail)))
    if step.repeat:
        blocks += ["Repeat it with:", _code(step.repeat[:_EXCERPT_CHARS])]
    return "\n\n".join(blocks)


def _hint(hint: Hint) -> str:
    parts = (("Why", hint.cause), ("Fix", hint.remedy), ("Evidence", hint.evidence))
    lines = [f"- **{label}:** {_text(text)}" for label, text in parts if text]
    if hint.source:
        source = f"<{hint.source}>" if _PLAIN_URL.fullmatch(hint.source) else _text(hint.source)
        lines.append(f"- **Source:** {source}")
    return "\n".join(lines)


def _row(step: StepResult) -> tuple[str, ...]:
    status = f"{_MARKS.get(step.status, _RED_MARK)} {step.status}"
    if step.flaky:
        status += " (flaky)"
    return _text(step.id), status, f"{step.duration:.1f}", _text(step.message)


def _folded_table(title: str, header: tuple[str, ...], rows: Iterable[tuple[str, ...]], budget: int) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in rows]
    head = ["| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
    return _folded(f"{title} ({len(lines)})", "\n".join(head + _within(budget, lines, len(lines), "rows")))


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _within(budget: int, blocks: Iterable[str], total: int, noun: str) -> list[str]:
    """Return as many whole blocks as fit into `budget` bytes, and a line that counts the rest."""
    kept: list[str] = []
    for block in blocks:
        budget -= len(block.encode()) + 2
        if budget < 0:
            return [*kept, f"\n{total - len(kept)} more {noun} are in report.html."]
        kept.append(block)
    return kept


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _NEWLINE.sub("\n", strip_ansi(text)))


def _text(text: str) -> str:
    """Escape text as one line of Markdown. It must not start a line, where digits and dashes would open a list."""
    line = " ".join(_printable(text).split())
    return _MARKUP.sub(r"\\\g<0>", line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "...")


def _code(text: str) -> str:
    text = _printable(text).strip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
