"""Whether torch gets a sum right on the GPU under test."""

from __future__ import annotations

from collections.abc import Iterator

from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import compute_on_device, last_line, require_torch
from planrun.doctor.subjects import gpu_access, torch_build
from planrun.errors import StepSkipped
from planrun.finding import Finding, Severity
from planrun.host.process.base import show_command


def examine(examination: Examination) -> Iterator[Finding]:
    torch = require_torch(examination)
    if not torch.imports:
        raise StepSkipped("torch cannot be imported")
    for subject in () if examination.backend.emulated else (gpu_access.SUBJECT, torch_build.SUBJECT):
        for finding in examination.findings(subject):
            if finding.severity is Severity.FAULT:
                raise StepSkipped(finding.message)
    if error := compute_on_device(examination).device_error:
        code = f"import torch; print(torch.ones(2, device='{examination.backend.torch_device}') + 1)"
        command = show_command([examination.python.executable, "-c", code])
        remedy = f"`{command}` should show it too. Report it to torch's makers, with environment.md."
        settings = gpu_access.survey(examination).settings
        if unset := [f"{name}={value}" for name, value in settings.items() if name not in examination.env]:
            remedy = f"Run `export {' '.join(unset)}`, without which the runtime may miss the GPU."
        message = f"{torch} cannot compute on {_device(examination)}: {last_line(error)}"
        yield Finding(message, remedy, error, output=error)


def _device(examination: Examination) -> str:
    return next((gpu.name for gpu in examination.step.gpus), examination.backend.torch_device)


SUBJECT = Subject(examine, lambda examination: f"torch computes on {_device(examination)}", per_step=True)
