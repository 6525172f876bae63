"""The wording that several kinds of report share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from planrun.results import ExitCode, Gpu, Report, Status, StepResult

_INCOMPLETE = "incomplete: planrun was still running, or was killed, when this was written"
_VERDICTS: Mapping[int, str] = {
    ExitCode.GOOD: "Passed",
    ExitCode.USAGE: "Not run",
    ExitCode.NOTHING_PASSED: "No check passed",
    ExitCode.INTERRUPTED: "Interrupted",
}


def tally(counts: Mapping[Status, int]) -> str:
    """Return "3 passed, 1 failed"."""
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())


def gpu_label(gpu: Gpu) -> str:
    return f"{gpu.name} ({gpu.arch})" if gpu.arch else gpu.name


def held_cards(step: StepResult) -> str:
    """Return "GPU 0, GPU 1: H100" for the cards that a step held, without the models that its message names."""
    by_model: dict[str, list[str]] = {}
    for label in step.gpus:
        number, _, model = label.partition(": ")
        by_model.setdefault(model, []).append(number)
    return "; ".join(f"{', '.join(cards)}: {model}" for model, cards in by_model.items() if model not in step.message)


def verdict_of(exit_code: int, *, complete: bool = True) -> str:
    if complete or exit_code in (ExitCode.USAGE, ExitCode.INTERRUPTED):
        return _VERDICTS.get(exit_code, "Failed")
    return "Incomplete"


def outcome(report: Report) -> str:
    if not report.complete:
        return "did not finish"
    return "passed" if report.ok else "failed"


def advice(step: StepResult) -> Iterator[tuple[str, str]]:
    """Return the texts of a step's hints, each with its label."""
    for hint in step.hints:
        parts = (("why", hint.cause), ("fix", hint.remedy), ("see", hint.source))
        yield from ((label, text) for label, text in parts if text)


def explanation(step: StepResult, log_prefix: str = "", output_lines: int | None = None) -> list[str]:
    """Return labelled paragraphs that say where a step is, what it did, why it failed and how to go on."""
    output = step.output if output_lines is None else "\n".join(step.output.split("\n")[-output_lines:])
    parts = [
        ("at", step.place),
        ("on", ", ".join(step.gpus)),
        ("details", step.details),
        ("command", step.command),
        ("output", output),
        *advice(step),
        ("log", step.log and log_prefix + step.log),
        ("repeat", step.repeat),
    ]
    return [f"{label + ':':<9}" + text.replace("\n", "\n" + " " * 9) for label, text in parts if text]


def run_problem(report: Report) -> str:
    """Return why the run is red, if its steps do not explain that in full."""
    if not report.complete:
        return report.problem or _INCOMPLETE
    if report.exit_code != ExitCode.GOOD and not report.red_steps:
        return report.problem or f"planrun exited with code {report.exit_code}"
    return report.problem
