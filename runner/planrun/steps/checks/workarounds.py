"""Tries the switches that might get round a fault, and words how each did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from planrun.diagnosis.switches import Switch, switches
from planrun.engine.context import StepContext
from planrun.errors import StepError, StepFailed, StepSkipped


def try_switches(
    step: StepContext, names: Iterable[str], is_right_with: Callable[[Switch], bool], advice: list[str]
) -> Iterator[str]:
    """Say how each switch does, up to the first that works. What that one implies and costs is added to `advice`."""
    for switch in (switches()[name] for name in names if switches()[name].applies(step.backend)):
        try:
            works = is_right_with(switch)
        except (StepFailed, StepError, StepSkipped) as ending:
            step.end_if_due()
            yield f"the workaround {switch.shown} cannot be tried ({ending.message})"
            continue
        if works:
            advice.append(f"The workaround turns off {switch.turns_off}. {switch.implies} {switch.cost}")
            yield f"the workaround {switch.shown} works"
            return
        yield f"the workaround {switch.shown} does not help"
