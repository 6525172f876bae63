"""What a run prints: a line for each step as it ends, then the failures in full, then the verdict."""

from __future__ import annotations

import contextlib
import os
import re
import textwrap
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from planrun.errors import PlanWarning, Problem
from planrun.report import github
from planrun.report.wording import explanation, gpu_label, held_cards, tally
from planrun.results import ExitCode, Report, Status, StepResult, split_card
from planrun.text import decode_output, list_names, plural

_GREEN, _YELLOW, _CYAN, _BOLD_GREEN, _BOLD_RED = "32", "33", "36", "1;32", "1;31"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUTPUT_LINES = 20
_EXPLAINED_FAILURES = 30
_MOST_RUNNING_LINES = 12
_QUIET_SECONDS = 60.0  # some CI systems end a job that prints nothing for long


class Console:
    """The terminal or the CI log."""

    def __init__(self, stream: TextIO, errors: TextIO, *, verbose: bool = False) -> None:
        self._verbose = verbose
        self._stream = stream
        self._errors = errors
        self._on_github = os.environ.get("GITHUB_ACTIONS") == "true"
        self._workspace = Path(os.environ.get("GITHUB_WORKSPACE", "."))
        self._annotations = github.AnnotationQuota()
        self._is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
        self._footer: _LiveFooter | None = None
        self._printed_at = time.monotonic()
        self._gpu_count = 0

    def begin(self, report: Report, total: int) -> None:
        self._gpu_count = len(report.host.gpus)
        self.show_heading(report, total)
        if self._is_terminal:
            self._footer = _LiveFooter(self._stream, total)

    def show_heading(self, report: Report, total: int) -> None:
        heading = f"{report.plan}: {plural(total, 'step')}, backend {report.host.backend}"
        gpus = list_names([gpu_label(gpu) for gpu in report.host.gpus], limit=1)
        self.say(f"{heading}, {gpus}" if gpus else heading)

    def step_ended(self, step: StepResult, folder: Path) -> None:
        # Once set-up has failed or was interrupted, a line for each of its other steps would bury the cause.
        is_cut_off = step.phase == "setup" and (step.blocked_by or step.not_started)
        if (step.folded or is_cut_off) and not self._verbose:
            return
        colour = _BOLD_RED if step.status.is_red else _GREEN if step.status is Status.PASSED else _YELLOW
        self.say(_step_line(step, self._gpu_count), colour, len(step.status))
        if self._on_github and step.log:
            with contextlib.suppress(OSError):
                log = decode_output((folder / step.log).read_bytes())
                self._write(github.fold(f"log of {step.id}", log))

    def tick(self, done: int, running: Sequence[tuple[str, float]]) -> None:
        """Show that the run goes on. `running` holds the id of each running step, and its seconds so far."""
        if self._footer:
            self._footer.show(done, running)
        elif running and time.monotonic() - self._printed_at > _QUIET_SECONDS:
            self.say("running  " + ", ".join(f"{name} ({seconds:.0f} s)" for name, seconds in running))

    def warn(self, warning: PlanWarning) -> None:
        if self._footer:
            self.say(str(warning))
        else:
            self._write(_harmless(str(warning)), self._errors)
        if self._on_github:
            self._annotate(github.problem_annotation(warning, self._workspace))

    def stop_progress(self) -> None:
        if self._footer:
            self._footer.stop()
            self._footer = None

    def end(self, report: Report, folder: str, problems: Sequence[Problem] = ()) -> None:
        """Print the failures and the verdict. `folder` is the output folder as shown, with a final slash."""
        self.stop_progress()
        if (folded := sum(step.folded for step in report.steps)) and not self._verbose:
            self.say(f"{plural(folded, 'step does', 'steps do')} not apply here; -v says why")
        red = report.red_steps
        for step in red[:_EXPLAINED_FAILURES]:
            self.say("")
            self.say(f"{step.status.upper()} {step.id}: {step.message}", _BOLD_RED)
            for paragraph in explanation(step, folder, _OUTPUT_LINES):
                self.say(textwrap.indent(paragraph, "  "))
        if len(red) > _EXPLAINED_FAILURES:
            self.say(f"\n{len(red) - _EXPLAINED_FAILURES} more failures are in the reports")
        if report.problem:
            self._write(_harmless(report.problem), self._errors)
        if self._on_github:
            self._tell_github(report, problems)
        self.conclude(folder, _verdict_line(report), ok=report.ok)

    def conclude(self, folder: str, verdict: str, *, ok: bool) -> None:
        """Print the last lines of a run or a merge."""
        self.say(f"\nreports: {folder}junit.xml, report.json, report.html")
        self.say(verdict, _BOLD_GREEN if ok else _BOLD_RED)

    def say(self, text: str, colour: str = "", coloured_length: int | None = None) -> None:
        """Print any text, a step's own included. On a terminal, `colour` goes to all of it or to its start."""
        text = _harmless(text)
        if self._footer:
            self._footer.print_above(_coloured(text, colour, coloured_length))
        elif self._is_terminal and os.name != "nt" and "NO_COLOR" not in os.environ:
            self._write(_coloured(text, colour, coloured_length))
        else:
            self._write(text)

    def add_job_summary(self, markdown: Callable[[int], str]) -> None:
        """Add to the job summary on GitHub Actions. Only there is `markdown` called, with the bytes left."""
        if self._on_github and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
            try:
                with open(path, "ab") as file:
                    room = github.SUMMARY_FILE_BYTES - file.tell()
                    text = markdown(room).encode(errors="backslashreplace")
                    if len(text) < room:
                        file.write(text)
                    else:
                        self.say("the job summary is full, so this run is not in it")
            except OSError as error:
                self.say(f"cannot write the job summary: {error.strerror}")

    def _tell_github(self, report: Report, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self._annotate(github.problem_annotation(problem, self._workspace))
        for step in report.steps:
            if step.status.is_red or step.flaky:
                self._annotate(github.annotation(step, self._workspace))
        for command in self._annotations.closing():
            self._write(command)
        self.add_job_summary(lambda room: github.summary(report, room))

    def _annotate(self, command: str) -> None:
        if self._annotations.admits(command):
            self._write(command)

    def _write(self, text: str, stream: TextIO | None = None) -> None:
        stream = stream or self._stream
        self._printed_at = time.monotonic()
        # A reader that has gone, as after `| head`, must not cost the run its teardown and reports.
        with contextlib.suppress(OSError):
            stream.write(_encodable(text, stream) + "\n")
            stream.flush()


class _LiveFooter:
    """The lines at the foot of a terminal that say what is running."""

    def __init__(self, stream: TextIO, total: int) -> None:
        # rich is slow to import, and only a terminal needs it.
        import rich.console
        import rich.live
        import rich.text

        self._from_ansi = rich.text.Text.from_ansi
        self._stream = stream
        self._total = total
        console = rich.console.Console(file=stream)
        self._live = rich.live.Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()

    def show(self, done: int, running: Sequence[tuple[str, float]]) -> None:
        lines = [f"running  {name}  ({seconds:.0f} s)" for name, seconds in running[:_MOST_RUNNING_LINES]]
        lines.append(f"{done} of {self._total} steps done")
        text = _coloured(_harmless("\n".join(lines)), _CYAN)
        self._live.update(self._from_ansi(_encodable(text, self._stream)), refresh=True)

    def print_above(self, text: str) -> None:
        self._live.console.print(self._from_ansi(_encodable(text, self._stream)), soft_wrap=True)

    def stop(self) -> None:
        self._live.stop()


def _step_line(step: StepResult, gpu_count: int) -> str:
    # An only card is named in the heading, and that of a per-card case in its id.
    cards = held_cards(step) if gpu_count > 1 and split_card(step.id)[1] is None else ""
    flaky = f"flaky, at attempt {step.attempts}" if step.flaky else ""
    notes = "; ".join(filter(None, [step.name, cards, flaky, step.message]))
    took = f"  ({step.duration:.1f} s)" if step.duration >= 0.05 else ""
    return f"{step.status:<8} {step.id}{took}  {notes}".rstrip()


def _verdict_line(report: Report) -> str:
    verdict = "PASSED" if report.ok else "FAILED"
    if report.exit_code == ExitCode.INTERRUPTED:
        verdict = "INTERRUPTED"
    where = f" on {report.host.gpus[0].name}" if report.host.gpus else ""
    counts = tally(report.counts()) or "nothing ran"
    if flaky := sum(step.flaky for step in report.steps):
        counts += f", {flaky} of the passes flaky"
    parts = [f"{report.plan} {verdict}{where}: {counts} in {report.duration:.1f} s", *report.limits]
    if report.warnings:
        parts.append(plural(len(report.warnings), "warning"))
    return "; ".join(parts)


def _coloured(text: str, colour: str, length: int | None = None) -> str:
    end = length or len(text)
    return f"\x1b[{colour}m{text[:end]}\x1b[0m{text[end:]}" if colour else text


def _encodable(text: str, stream: TextIO) -> str:
    """Escape the characters that a stream's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _harmless(text: str) -> str:
    """Escape whatever in a step's text could move the cursor or issue a command to a CI runner."""
    text = _CONTROL.sub("?", text.replace("\r", "\n"))
    return github.defuse(text) if "#" in text or text.count(":") > 1 else text
