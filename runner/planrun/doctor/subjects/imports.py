"""Whether torch imports, and each package that depends on it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from planrun.backends import BACKENDS
from planrun.doctor import importing
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import ImportResult, import_suspects, import_torch, main_modules, require_torch
from planrun.doctor.remedies import reinstall
from planrun.doctor.subjects import companions, files, libraries, requirements, shadowing
from planrun.doctor.symptoms import NO_GPU, FailureOutput
from planrun.finding import Finding, Severity
from planrun.packages.installed import Distribution

_CAUSES = (shadowing.SUBJECT, companions.SUBJECT, requirements.SUBJECT, files.SUBJECT, libraries.SUBJECT)
_TRACEBACK_LINES = 12
_STACK_DUMP = re.compile(r"Fatal Python error|Windows fatal exception|Timeout \(")


def examine(examination: Examination) -> Iterator[Finding]:
    torch = require_torch(examination)
    if not torch.imports:
        yield _broken(examination, str(torch), examination.installed.get("torch"), import_torch(examination))
    for package, result in import_suspects(examination).items():
        if result.error:
            yield _broken(examination, str(package), package, result)


def _broken(examination: Examination, title: str, package: Distribution | None, result: ImportResult) -> Finding:
    failure = FailureOutput(result.error)
    message = f"{title} cannot be imported: {importing.last_line(result.error)}"
    lines = result.error.splitlines()
    # The stack of a crash or a hang has its innermost frame first.
    start = next((place for place, line in enumerate(lines) if _STACK_DUMP.match(line)), len(lines) - _TRACEBACK_LINES)
    evidence = "\n".join(lines[max(0, start) :][:_TRACEBACK_LINES])
    drivers = [stem for backend in BACKENDS.values() for stem in backend.doctor.driver_libraries]
    missing = (name for refusal in result.refusals for name in refusal.missing)
    lacks_driver = any(importing.is_library(name, drivers) and name in result.error for name in missing)
    if examination.backend.emulated and (lacks_driver or failure.line_with(f"{NO_GPU}|0 active drivers")):
        return Finding(message, "It wants a GPU. Examine it on a machine that has one.", evidence, Severity.WARNING)
    for subject in _CAUSES:
        for cause in examination.findings(subject):
            if failure.sign_of(cause):
                return Finding(message, cause.remedy, f"because {cause.message}")
    remedy = f"If the traceback names no other cause, run {reinstall(examination, package)}." if package else ""
    return Finding(message, remedy, evidence, output=result.error)


def summary(examination: Examination) -> str:
    sound = {each: result for each, result in import_suspects(examination).items() if not result.error}
    untried = [each.name for each, result in sound.items() if set(main_modules(each)).isdisjoint(result.imported)]
    tried = ", ".join(["torch", *(each.name for each in sound if each.name not in untried)])
    return f"{tried}; no module to try is known of {', '.join(untried)}" if untried else tried


SUBJECT = Subject(examine, summary, per_step=True)
