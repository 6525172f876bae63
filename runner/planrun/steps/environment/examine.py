"""`examine`: look at one subject of an existing environment, and change nothing."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path

from planrun.doctor.examination import Examination
from planrun.doctor.subjects import SUBJECTS, load_subject
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepFailed, StepSkipped
from planrun.finding import Finding, Severity
from planrun.host.interpreter import active_python
from planrun.plan.fields import field
from planrun.steps.environment.msvc import installations
from planrun.text import shown_path

_REPORT = "report"


def run(step: StepContext) -> str:
    examination = examination_of(step, step.python or active_python())
    return examination.in_thread(lambda: (_write_report if step.value == _REPORT else _examine)(examination))


def examination_of(step: StepContext, python: str) -> Examination:
    """Return an examination that ends with the step, and that trusts nothing from before the step's ancestors ran."""
    return Examination(
        step,
        python,
        step.wait_for,
        folders=list(dict.fromkeys([step.cwd, Path.cwd()])),
        other_archs=[gpu.arch for gpu in step.machine.gpus],
        generation=step.generation,
        has_msvc=lambda: bool(installations(step)),
    )


def _examine(examination: Examination) -> str:
    step, subject = examination.step, load_subject(examination.step.value)
    findings = examination.memo.reported[step.value, tuple(step.gpus)] = examination.findings(subject)
    judge(step, findings)
    return subject.summary(examination)


def judge(step: StepContext, findings: Sequence[Finding]) -> None:
    """Report the warnings among the findings, and fail the step if there is a fault."""
    for finding in findings:
        if finding.severity is Severity.WARNING:
            evidence = finding.evidence.rpartition("\n")[2]
            step.warn(". ".join(filter(None, [finding.message + (evidence and f" ({evidence})"), finding.remedy])))
    if not (faults := [finding for finding in findings if finding.severity is Severity.FAULT]):
        return
    message, details = faults[0].message, faults[0].evidence
    if len(faults) > 1:
        message += f", and {len(faults) - 1} more"
        details = "\n".join(f"{fault.message}\n{textwrap.indent(fault.evidence, '  ')}" for fault in faults)
    remedy = "\n".join(dict.fromkeys(fault.remedy for fault in faults))
    raise StepFailed(message, details=details, remedy=remedy, observed="\n".join(fault.output for fault in faults))


def _write_report(examination: Examination) -> str:
    from planrun.doctor.bug_report import bug_report  # set-up's kinds import this module, and write no report

    step = examination.step
    if step.interrupts:
        raise StepSkipped("the run was interrupted")
    text = bug_report(examination)
    file, name = step.new_output_file("environment.md")
    with file:
        file.write(text.encode("utf-8", "backslashreplace"))
    return f"for a bug report: {shown_path(step.out_dir / name)}"


def preview(step: StepView) -> list[str]:
    return ["# write environment.md" if step.value == _REPORT else f"# examine {step.value}"]


KIND = StepKind(
    "examine",
    field(
        "string",
        "Look at one subject of the interpreter under test, or else of the active environment, and change nothing. "
        "A fault fails the step, and what is doubtful is a warning. `report` writes environment.md.",
        "requirements",
        enum=[*SUBJECTS, _REPORT],
    ),
    run,
    preview=preview,
    outputs=(),
    read_only=True,
)
