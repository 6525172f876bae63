"""Packages that were built for another torch, or for another vendor's GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from planrun.backends import BACKENDS, backend_of_build
from planrun.doctor import importing, remedies
from planrun.doctor.examination import Examination, Subject, is_triton, links_torch
from planrun.doctor.importing import ImportResult, Refusal, Torch, import_suspects, import_torch, require_torch
from planrun.doctor.subjects.requirements import TRITON_ERRORS, frames_in, is_met, severity_for
from planrun.doctor.symptoms import IMPORT_SYMPTOMS, LOADER_SYMPTOMS, any_of, import_errors
from planrun.finding import Finding, Severity
from planrun.packages.installed import Distribution
from planrun.text import plural

_TORCH_SYMBOL = re.compile(r"undefined symbol: (_Z[A-Z]*N?K?(3c10|2at|5torch|6caffe2)|aoti_torch_|torch_)")
_NO_NUMPY = "Numpy is not available"
_NO_OPERATOR = (
    r"operator \w+::\S+ does not exist|No such operator|Could not run '(?!aten)\w+::|_OpNamespace' .*has no attribute"
    r"|Couldn't load custom C\+\+ ops|compiled with different CUDA|Could not load this library"
)


def examine(examination: Examination) -> Iterator[Finding]:
    torch, results = require_torch(examination), import_suspects(examination)
    for each in examination.suspects:
        if finding := mismatch_of(examination, torch, each, results.get(each, ImportResult())):
            yield finding
    if (numpy := examination.installed.get("numpy")) and (error := import_torch(examination).numpy_error):
        is_too_new = bool(re.match(r"1\.|2\.[012]\.", torch.version))  # NumPy 2 needs torch 2.3
        command = remedies.install(examination, "numpy<2") if is_too_new else remedies.reinstall(examination, numpy)
        yield Finding(f"{torch} cannot use {numpy}", f"Run {command}.", error, sign=_NO_NUMPY)


def mismatch_of(examination: Examination, torch: Torch, package: Distribution, result: ImportResult) -> Finding | None:
    """Return the most severe mismatch between a package and torch. The `_by` functions give the end of its message."""
    if is_triton(package):
        return _triton_mismatch(examination, torch, package)
    mismatches = [
        *_by_requirement(examination, torch, package),
        *_by_label(torch, package, result),
        *_by_links(examination, torch, package, result),
        *_by_symbols(examination, torch, package, result),
    ]
    if not mismatches:
        return None
    worst = min(mismatches, key=lambda each: list(Severity).index(each.severity))
    evidence = "\n".join(dict.fromkeys(each.evidence for each in mismatches))
    sign = f"{LOADER_SYMPTOMS}|{_NO_OPERATOR}|{import_errors(['torch'])}"
    within = rf"{frames_in(package)}|\b{any_of(package.modules)}(::|\.\w*_C\b|\.cp)"
    remedy = remedies.remedy_for_mismatch(examination, package)
    return Finding(f"{package} {worst.message}", remedy, evidence, worst.severity, sign, within)


def lacks_torch_symbol(examination: Examination, package: Distribution, refusal: Refusal) -> bool:
    """Return whether a library was refused for a symbol that torch should have given it."""
    linked = examination.links(package).get(refusal.file, [])
    return bool(_TORCH_SYMBOL.search(refusal.error)) or ("WinError 127" in refusal.error and links_torch(linked))


def _by_requirement(examination: Examination, torch: Torch, package: Distribution) -> Iterator[Finding]:
    installed = examination.installed.get("torch")
    is_compiled = package.native_files or package.name in remedies.BESIDE_TORCH
    for requirement in examination.requirements(package) if is_compiled else ():
        if installed and requirement.name == "torch" and not is_met(requirement, installed):
            message = f"requires torch{requirement.specifier}, but this is {torch}"
            yield Finding(message, "", f"{package.info} has: {requirement}", severity_for(examination, package))


def _by_label(torch: Torch, package: Distribution, result: ImportResult) -> Iterator[Finding]:
    """Read a version such as 0.28.0+cu130 or 2.8.3+cu12torch2.8."""
    built_for, label = backend_of_build(package.version), package.version.partition("+")[2]
    evidence = f"its version ends in +{label}"
    if_broken = Severity.FAULT if result.error else Severity.WARNING
    if built_for and built_for is not torch.backend:
        message = f"is a {built_for.title} build, but {torch} is a {torch.backend.title} build"
        yield Finding(message, "", evidence, if_broken if built_for.emulated else Severity.FAULT)
    elif built_for:
        own, torchs = (re.match(built_for.wheels.label, each) for each in (label, torch.version.partition("+")[2]))
        if own and torchs and not torchs[0].startswith(own[0]):
            yield Finding(f"was built with {own[0]}, but {torch} with {torchs[0]}", "", evidence, if_broken)
    if (named := re.search(r"torch(\d+\.\d+)", label)) and not torch.version.startswith(f"{named[1]}."):
        yield Finding(f"was built for torch {named[1]}, but this is {torch}", "", evidence, if_broken)


def _by_links(examination: Examination, torch: Torch, package: Distribution, result: ImportResult) -> Iterator[Finding]:
    """Tell the vendor by the libraries that a package links. One that has a build for each vendor fits any."""
    linked = {
        backend.name: f"{file} links {name}"
        for file, names in examination.links(package).items()
        for name in names
        for backend in BACKENDS.values()
        if importing.is_library(name, (*backend.doctor.torch_libraries, *backend.doctor.runtime_libraries))
    }
    if not linked or torch.backend.name in linked:
        return
    severity = Severity.FAULT
    if torch.backend.emulated and not result.error:  # no GPU code is asked of it, and it may do without
        judged = {importing.severity_of(refusal, package, result) for refusal in result.refusals}
        severity = Severity.WARNING if judged - {Severity.FACT} else Severity.FACT
    titles = " and ".join(BACKENDS[name].title for name in linked)
    message = f"was built for {titles}, but {torch} is a {torch.backend.title} build"
    yield Finding(message, "", "\n".join(linked.values()), severity)


def _by_symbols(
    examination: Examination, torch: Torch, package: Distribution, result: ImportResult
) -> Iterator[Finding]:
    for refusal in result.refusals:
        if lacks_torch_symbol(examination, package, refusal):
            message = f"was built for another torch than {torch.version}"
            yield Finding(message, "", refusal.error, importing.severity_of(refusal, package, result))


def _triton_mismatch(examination: Examination, torch: Torch, triton: Distribution) -> Finding | None:
    backends = triton.folder / "triton" / "backends"
    wanted = torch.backend.doctor.triton_backend
    if not wanted or not backends.is_dir() or (backends / wanted).is_dir():
        return None
    message = f"{triton} cannot compile for {torch.backend.title}, which {torch} is built for"
    remedy = f"Run {remedies.uninstall(examination, triton.name)}, then {remedies.install_beside_torch(examination)}."
    return Finding(message, remedy, f"there is no {backends / wanted}", sign=TRITON_ERRORS)


def summary(examination: Examination) -> str:
    return f"{plural(len(examination.dependents), 'package')} on {require_torch(examination)}"


SUBJECT = Subject(examine, summary, f"{LOADER_SYMPTOMS}|{_NO_OPERATOR}|{IMPORT_SYMPTOMS}|{TRITON_ERRORS}|{_NO_NUMPY}")
