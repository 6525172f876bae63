"""Whether the driver works, this account may use the GPU, and the masks leave one."""

from __future__ import annotations

from collections.abc import Iterator

from planrun.backends.base import Survey
from planrun.doctor.examination import Examination
from planrun.doctor.finding import NO_GPU, Subject
from planrun.errors import StepNotApplicable
from planrun.finding import Finding
from planrun.host.environment import EnvChange, Environment

_UNUSABLE = rf"{NO_GPU}|Unable to open /dev/kfd|HSA_STATUS_ERROR_OUT_OF_RESOURCES|CUDA (unknown error|driver init)"


def examine(examination: Examination) -> Iterator[Finding]:
    if examination.backend.emulated:
        raise StepNotApplicable(f"the {examination.backend.name} backend uses no GPU")
    if obstacle := survey(examination).obstacle:
        yield Finding(obstacle.message, obstacle.remedy, obstacle.evidence, sign=_UNUSABLE)


def users_environment(examination: Examination) -> Environment:
    """Return the step's variables with the user's masks, and not those by which planrun chose the step's cards."""
    if examination.step.placement is None:
        return examination.env
    masks, inherited = examination.backend.mask_variables, examination.step.run_env
    return examination.env.apply(EnvChange({name: inherited[name] for name in masks if name in inherited}, unset=masks))


def survey(examination: Examination, without: str = "") -> Survey:
    """Ask the driver, with one variable unset if it is named."""
    env = users_environment(examination).apply(EnvChange(unset=[without]))
    override = examination.backend.arch_override
    names = (*examination.backend.mask_variables, override.variable if override else "", "PATH")
    return examination.memo.once(("survey", *map(env.get, names)), lambda: examination.backend.survey(env))


def summary(examination: Examination) -> str:
    cards = survey(examination).cards
    return ", ".join(dict.fromkeys(f"{card.name} ({card.arch or 'architecture unknown'})" for card in cards))


SUBJECT = Subject(examine, summary, _UNUSABLE, of_machine=True, per_step=True)
