"""Masks that do not select what they list, and an override of the GPU's architecture."""

from __future__ import annotations

from collections.abc import Iterator

from planrun.backends.base import ArchOverride
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import find_torch
from planrun.doctor.subjects.gpu_access import survey, users_environment
from planrun.doctor.subjects.torch_build import has_code_for
from planrun.doctor.symptoms import NO_CODE, NO_GPU
from planrun.errors import StepNotApplicable
from planrun.finding import Finding, Severity
from planrun.host import WINDOWS
from planrun.text import plural

_WRONG_CODE = r"INVALID_ISA|ILLEGAL_INSTRUCTION|INVALID_CODE_OBJECT"
_FAULTS = rf"{_WRONG_CODE}|{NO_CODE}|Memory access fault by GPU|GPU Hang"


def examine(examination: Examination) -> Iterator[Finding]:
    backend = examination.backend
    if backend.emulated:
        raise StepNotApplicable(f"the {backend.name} backend uses no GPU")
    yield from _masks(examination)
    if backend.doctor.arch_override and examination.env.get(backend.doctor.arch_override.variable):
        yield from _override(examination, backend.doctor.arch_override)


def _masks(examination: Examination) -> Iterator[Finding]:
    env, found = users_environment(examination), survey(examination)
    masks = {name: env[name] for name in examination.backend.mask_variables if name in env}
    evidence = " ".join(f"{name}={value!r}" for name, value in masks.items())
    twins = [name for name in examination.backend.doctor.twin_masks if name in masks]
    if len({masks[name] for name in twins}) > 1:
        message = f"{' and '.join(twins)} differ, and programs do not agree on which of them holds"
        yield Finding(message, _unset(twins[-1]), evidence, Severity.WARNING)
    listed = min((len(value.strip(",").split(",")) for value in masks.values()), default=0)
    if found.cards and not found.unconfirmed and listed > len(found.cards):
        message = f"the mask lists {listed} GPUs, but selects {plural(len(found.cards), 'GPU')}"
        remedy = "Correct the mask: an entry that names no GPU ends the list."
        yield Finding(message, remedy, evidence, Severity.WARNING)


def _override(examination: Examination, override: ArchOverride) -> Iterator[Finding]:
    name = override.variable
    setting, claimed = f"{name}={examination.env[name]}", override.parse(examination.env[name])
    if WINDOWS:
        yield Finding(f"{name} has no effect on Windows", _unset(name), setting, Severity.WARNING)
        return
    if not claimed:
        message = f"{setting} names no architecture"
        yield Finding(message, _unset(name), "it takes three numbers, such as 11.0.0", sign=NO_GPU)
        return
    cards = survey(examination, without=name).cards
    torch = find_torch(examination)
    for card in [card for card in cards if not card.integrated] or cards:
        if card.arch in ("", claimed):
            continue
        evidence = f"the driver says that {card.name} is a {card.arch}"
        if override.generation(card.arch) != override.generation(claimed):
            message = f"{setting} has a {card.arch} run code for {claimed}, which is of another generation"
            yield Finding(message, _unset(name), evidence, sign=_FAULTS)
        elif torch and has_code_for(examination, torch, card.arch):
            message = f"{setting} is not needed: {torch} has code for {card.arch}"
            yield Finding(message, _unset(name), evidence, Severity.WARNING, _WRONG_CODE)


def _unset(name: str) -> str:
    return f"Run `set {name}=`, or in PowerShell `$env:{name}=$null`." if WINDOWS else f"Run `unset {name}`."


def summary(examination: Examination) -> str:
    env, backend = users_environment(examination), examination.backend
    names = (*backend.mask_variables, backend.doctor.arch_override.variable if backend.doctor.arch_override else "")
    return " ".join(f"{name}={env[name]}" for name in names if name in env) or "no mask or override is set"


SUBJECT = Subject(examine, summary, f"{_FAULTS}|{NO_GPU}", per_step=True)
