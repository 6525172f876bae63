"""Whether the driver works, this account may use the GPU, and the masks leave one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from planrun.backends.base import Card, Survey
from planrun.doctor.examination import Examination, Subject
from planrun.doctor.symptoms import NO_GPU
from planrun.errors import StepNotApplicable
from planrun.finding import Finding, Severity
from planrun.host.environment import EnvChange, Environment
from planrun.results import Gpu

_UNUSABLE = rf"{NO_GPU}|Unable to open /dev/kfd|HSA_STATUS_ERROR_OUT_OF_RESOURCES|CUDA (unknown error|driver init)"


def examine(examination: Examination) -> Iterator[Finding]:
    if examination.backend.emulated:
        raise StepNotApplicable(f"the {examination.backend.name} backend uses no GPU")
    return findings_in(survey(examination))


def findings_in(found: Survey) -> Iterator[Finding]:
    if obstacle := found.obstacle:
        yield obstacle._replace(sign=_UNUSABLE, output=f"{obstacle.message}\n{obstacle.evidence}")
    elif found.warning:
        yield Finding(found.warning, "", severity=Severity.WARNING)


def users_environment(examination: Examination) -> Environment:
    """Return the step's variables with the user's masks, and not those by which planrun chose the step's cards."""
    if examination.step.placement is None:
        return examination.env
    masks, inherited = examination.backend.mask_variables, examination.step.run_env
    return examination.env.apply(EnvChange({name: inherited[name] for name in masks if name in inherited}, unset=masks))


def survey(examination: Examination, without: str = "") -> Survey:
    """Ask the driver, with one variable unset if it is named."""
    env = users_environment(examination).apply(EnvChange(unset=[without]))
    override = examination.backend.doctor.arch_override
    names = (*examination.backend.mask_variables, override.variable if override else "", "PATH")
    key = "survey", examination.generation, *map(env.get, names)
    return examination.memo.once(key, lambda: examination.backend.survey(env))


def describe(cards: Iterable[Card | Gpu]) -> str:
    """Return a line such as "8 x AMD Instinct MI300X (gfx942)"."""
    models = Counter(f"{card.name} ({card.arch or 'architecture unknown'})" for card in cards)
    return ", ".join(model if count == 1 else f"{count} x {model}" for model, count in models.items())


SUBJECT = Subject(
    examine, lambda examination: describe(survey(examination).cards), _UNUSABLE, of_machine=True, per_step=True
)
