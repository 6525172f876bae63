"""`examine`: look at one side of an existing environment, and change nothing."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path

from planrun.doctor.bug_report import bug_report
from planrun.doctor.examination import Examination
from planrun.doctor.subjects import SUBJECTS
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
    # An ancestor may have changed any file, so nothing that was learnt before it holds.
    examination = Examination(step, step.python or active_python(), occasion=step.generation)
    examination.folders = list(dict.fromkeys([step.cwd, Path.cwd()]))
    examination.has_msvc = lambda: bool(installations(step))
    examination.archs = list(
        dict.fromkeys([*examination.archs, *(gpu.arch for gpu in examination.machine.gpus if gpu.arch)])
    )
    work = _write_report if step.value == _REPORT else _judge
    try:
        return examination.within(step.seconds_left, lambda: work(examination))
    except TimeoutError:
        step.end_if_due()
        raise


def _judge(examination: Examination) -> str:
    step, subject = examination.step, SUBJECTS[examination.step.value]
    findings = examination.memo.by_card[step.value, tuple(step.gpus)] = examination.findings(subject)
    for finding in findings:
        if finding.severity is Severity.WARNING:
            evidence = finding.evidence.rpartition("\n")[2]
            step.warn(f"{finding.message}{f' ({evidence})' if evidence else ''}. {finding.remedy}")
    if faults := [finding for finding in findings if finding.severity is Severity.FAULT]:
        raise _failure(faults)
    return subject.summary(examination)


def _failure(faults: Sequence[Finding]) -> StepFailed:
    message, details = faults[0].message, faults[0].evidence
    if len(faults) > 1:
        message += f", and {len(faults) - 1} more"
        details = "\n".join(f"{fault.message}\n{textwrap.indent(fault.evidence, '  ')}" for fault in faults)
    remedy = "\n".join(dict.fromkeys(fault.remedy for fault in faults))
    return StepFailed(message, details=details, remedy=remedy, observed="\n".join(fault.output for fault in faults))


def _write_report(examination: Examination) -> str:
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
