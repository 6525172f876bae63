"""torch's build against the GPU and its driver."""

from __future__ import annotations

from collections.abc import Iterator

from planrun.backends import BACKENDS, Backend, backend_of
from planrun.devicecode.archs import in_order, runs_on, vendor_of
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import Torch, find_torch, require_torch
from planrun.doctor.remedies import index_options, install, install_torch, uninstall
from planrun.doctor.symptoms import NO_CODE, NO_GPU
from planrun.finding import Finding, Severity

_NOT_BUILT_FOR = r"Torch not compiled with \w+ enabled|PyTorch is not linked with support for"
_OLD_DRIVER = r"driver on your system is too old|driver version is insufficient"
_LIBRARY_MISSING = r"(?:lib{0}\.so): cannot open shared object"


def examine(examination: Examination) -> Iterator[Finding]:
    torch, backend = find_torch(examination), examination.backend
    if torch is None:
        # No sign: an isolated build says the same of an environment that has torch, and the message is plain enough.
        searched = f"{examination.python.executable} searches {', '.join(examination.search_path)}"
        yield Finding("torch is not installed", f"Run {install_torch(examination, backend)}.", searched)
        return
    evidence = f"{torch} was built for {torch.backend.title} {torch.toolkit}".strip()
    yield from _absent_libraries(examination, torch, evidence)
    if torch.backend is not backend and not backend.emulated:
        message = f"{torch} is a {torch.backend.title} build, and this machine's GPU needs a {backend.title} build"
        remedy = _replace_torch(examination, backend)
        yield Finding(message, remedy, evidence, sign=f"{_NOT_BUILT_FOR}|{NO_GPU}")
        return
    if torch.backend is not backend:
        message = f"{torch} is a {torch.backend.title} build, but no GPU is in use"
        remedy = f"If this machine should have one, `planrun doctor --backend {torch.backend.name}` says what is wrong."
        yield Finding(message, remedy, evidence, Severity.WARNING)
    if obstacle := torch.backend.wheels.driver_obstacle(torch.toolkit, examination.machine.versions):
        remedy = obstacle.remedy
        if examination.machine.build:
            remedy += f" Or keep the driver. {_replace_torch(examination, backend)}"
        yield Finding(obstacle.message, remedy, evidence, sign=f"{_OLD_DRIVER}|{NO_GPU}")
    for arch in examination.archs:
        yield from _code_for(examination, torch, arch)


def has_code_for(examination: Examination, torch: Torch, arch: str) -> bool:
    return bool(torch.archs) and not any(_code_for(examination, torch, arch))


def _replace_torch(examination: Examination, backend: Backend) -> str:
    return f"Run {uninstall(examination, 'torch')}, then {install_torch(examination, backend)}."


def _absent_libraries(examination: Examination, torch: Torch, evidence: str) -> Iterator[Finding]:
    """Yield a fact for each library that only another backend's torch has, to explain a failure to load it."""
    for other in BACKENDS.values():
        for stem in other.doctor.torch_libraries if other is not torch.backend else ():
            remedy = f"Take a build of the package that asks for it that was made for {torch}."
            if examination.backend in (other, BACKENDS["cpu"]):
                remedy = f"{_replace_torch(examination, other)} Or: {remedy[0].lower()}{remedy[1:]}"
            message = f"`lib{stem}.so` is missing because this is {torch}, a {torch.backend.title} build"
            yield Finding(message, remedy, evidence, Severity.FACT, sign=_LIBRARY_MISSING.format(stem))


def _code_for(examination: Examination, torch: Torch, arch: str) -> Iterator[Finding]:
    if vendor_of(arch) != torch.backend.archs.vendor:
        if examination.backend.emulated:  # so the user has named it
            message = f"{torch} is a {torch.backend.title} build, and has no code for {arch}"
            yield Finding(message, _replace_torch(examination, backend_of(arch)))
        return
    if (installed := examination.installed.get("torch")) and torch.backend.wheels.device_extra:
        extra = torch.backend.wheels.device_extra.format(arch=arch)
        if absent := installed.missing_for(extra, examination.installed, examination.python.release):
            command = install(
                examination, f"torch[{extra}]=={installed.version}", *index_options(examination, installed)
            )
            message = f"{torch} has its code for {arch} in {', '.join(absent)}, which is not installed"
            yield Finding(message, f"Run {command}.", f"{installed.info} has the extra {extra}", sign=NO_CODE)
            return
    if torch.archs and not any(runs_on(built, arch) for built in torch.archs):
        evidence = f"it was built for {', '.join(in_order(torch.archs))}"
        remedy = _replace_torch(examination, torch.backend)
        yield Finding(f"{torch} has no code for {arch}", remedy, evidence, sign=NO_CODE)


def summary(examination: Examination) -> str:
    torch = require_torch(examination)
    return f"{torch}, built for {torch.backend.title} {torch.toolkit}".strip()


_SYMPTOMS = (_NOT_BUILT_FOR, _OLD_DRIVER, NO_CODE, NO_GPU, _LIBRARY_MISSING.format(r"(torch|c10)_\w+"))
SUBJECT = Subject(examine, summary, "|".join(_SYMPTOMS))
