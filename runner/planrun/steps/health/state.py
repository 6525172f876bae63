"""The test `state`: ask the driver about a card while the card is under load."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace

from planrun.backends import BACKENDS
from planrun.backends.base import Card, CardState
from planrun.engine.context import StepContext
from planrun.errors import StepError, StepFailed, StepSkipped
from planrun.finding import Finding, Severity
from planrun.steps.worker_process import start_worker
from planrun.text import plural

_READINGS, _SECONDS_BETWEEN = 3, 0.2
_MOST_REPLAYS = 80  # as in NVIDIA's own diagnostics
_RESET = "Drain the card and reboot. If it comes back, have the card replaced."
_RESEAT = "Reseat the card, and look at its slot, its riser and the lanes that the BIOS gives it."


def check_state(step: StepContext) -> str:
    read_state = BACKENDS[step.backend].read_state
    if read_state is None:
        raise StepSkipped(f"the state is unknown: the {BACKENDS[step.backend].title} backend has no way to read it")
    if not step.gpus:
        raise StepFailed("there is no GPU that can be used")
    [known] = (step.placement or step.machine.placement).identify(step.gpus[:1])
    card = Card(**{each.name: known[each.name] for each in fields(Card)})

    def read() -> CardState:
        state = read_state(card, step.env)
        if state is None:
            raise StepSkipped("the state is unknown: this platform tells nothing of a card")
        if step.placement is None:
            message = "the state cannot be read: with a mask of the plan's own, planrun cannot tell which card it is"
            raise StepError(message, remedy="Choose the card with `gpus`, or set the mask before planrun starts.")
        if state.trouble:
            raise StepFailed(state.trouble, remedy=_RESET)
        return state

    idle = read()
    if replace(idle, processes=None) == CardState():
        remedy = "Run where the driver can be asked. A container needs the host's /sys, or NVML."
        raise StepError("the state cannot be read: the driver tells nothing of this card", remedy=remedy)
    return _judge(step, idle, _settled(idle, _read_under_load(step, read)))


def _read_under_load(step: StepContext, read: Callable[[], CardState]) -> list[CardState]:
    """Read while a worker computes and copies, since an idle card lowers its clocks and its link."""
    readings = []
    with start_worker(step, "health.state", {"is_integrated": step.gpus[0].integrated}) as load:
        if load.await_signal("loaded"):
            for _ in range(_READINGS):
                load.wait(_SECONDS_BETWEEN)
                readings.append(read())
        load.signal("enough")
        if load.finish()["data"]["is_integrated"]:  # it has no slot, so the driver's figures for its link are made up
            readings = [replace(each, link_width=None, link_generation=None) for each in readings]
    return readings


def _settled(idle: CardState, readings: Sequence[CardState]) -> CardState:
    """Merge the readings: the last one, with the best link of any, and the throttling and processes that persisted."""
    last = readings[-1]
    best = max(readings, key=lambda each: (each.link_width or 0, each.link_generation or 0))
    lasting = last.throttling and [why for why in last.throttling if all(why in (r.throttling or ()) for r in readings)]
    others = idle.processes and [pid for pid in idle.processes if pid in (last.processes or ())]
    return replace(
        last, link_width=best.link_width, link_generation=best.link_generation, throttling=lasting, processes=others
    )


def _judge(step: StepContext, idle: CardState, loaded: CardState) -> str:
    if loaded.link_width:
        step.metrics["link_width"] = loaded.link_width
    least_width = step.value.get("min", {}).get("link_width", 0)
    faults = [*_memory_faults(loaded), *_link_faults(idle, loaded, has_own_bound=least_width > 0)]
    if loaded.throttling:
        remedy = "Look at its cooling and its power cables, and whether somebody has locked its clocks."
        faults.append(Finding(f"under load it is held back by {' and '.join(loaded.throttling)}", remedy))
    if loaded.processes:
        ids = ", ".join(map(str, loaded.processes))
        remedy = "They take from its rates and its memory."
        faults.append(Finding(f"other processes use it: {ids}", remedy, severity=Severity.WARNING))
    for warning in (fault for fault in faults if fault.severity is Severity.WARNING):
        step.warn(f"GPU {step.gpus[0].index}: {warning.message}. {warning.remedy}")
    summary = _summary(loaded)
    if sure := [fault for fault in faults if fault.severity is Severity.FAULT]:
        remedies = dict.fromkeys(fault.remedy for fault in sure)
        raise StepFailed("; ".join(fault.message for fault in sure), details=summary, remedy=" ".join(remedies))
    return summary


def _memory_faults(state: CardState) -> Iterator[Finding]:
    if state.uncorrected_errors:
        yield Finding(f"ECC has found {plural(state.uncorrected_errors, 'error')} that it could not correct", _RESET)
    if state.deferred_errors:
        yield Finding(f"ECC has found {plural(state.deferred_errors, 'deferred error')}, left uncorrected", _RESET)
    if state.failed_to_retire:
        yield Finding("it has bad memory that it could not retire", "Have the card replaced.")
    elif state.waits_to_retire:
        yield Finding("it has bad memory that stays in use until it is reset", _RESET)


def _link_faults(idle: CardState, state: CardState, *, has_own_bound: bool) -> Iterator[Finding]:
    # Desktops, laptops and some clouds wire half of the lanes.
    width, full = state.link_width, state.full_width
    if width and full and width < full and not has_own_bound:
        remedy = f"{_RESEAT} If x{width} is meant, give `min` that `link_width`: --var min_link_width={width}."
        severity = Severity.FAULT if width * 2 < full else Severity.WARNING
        yield Finding(f"under load its link is x{width}, and the card has x{full}", remedy, severity=severity)
    generation, best = state.link_generation, state.full_generation
    if generation and best and generation < best:
        what = f"under load its link is PCIe {generation}, and the card and its slot have PCIe {best}"
        yield Finding(what, _RESEAT, severity=Severity.FAULT if generation + 1 < best else Severity.WARNING)
    if state.replays and idle.replays is not None and state.replays - idle.replays > _MOST_REPLAYS:
        yield Finding(f"its link had to send {state.replays - idle.replays} packets again", _RESEAT)


def _summary(state: CardState) -> str:
    link = f"PCIe {state.link_generation} x{state.link_width}" if state.link_width and state.link_generation else None
    readings = {
        "uncorrected ECC errors": state.uncorrected_errors,
        **({} if state.deferred_errors is None else {"deferred ECC errors": state.deferred_errors}),
        "retired rows or pages": state.retired,
        "throttling": None if state.throttling is None else ", ".join(state.throttling) or "none",
        "link": link,
        "other processes": None if state.processes is None else len(state.processes),
    }
    return "; ".join(f"{name}: {'unknown' if value is None else value}" for name, value in readings.items())
