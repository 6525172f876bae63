"""Runs the tasks of a `library` step, each again in a new process for as long as cases end the old one."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planrun.engine.context import StepContext
from planrun.errors import StepFailed
from planrun.steps.worker_process import Worker, next_to_end, start_worker
from planrun.worker.libraries.journal import CRASHED, FAILURES, REFUSED, Entry, Journal, Outcome, patience
from planrun.worker.search.operators import OperatorCase


class Report(NamedTuple):
    """What a task has found."""

    entries: dict[str, Entry]
    data: dict[str, Any]


def run_tasks(
    step: StepContext,
    task: str,
    shares: Sequence[Mapping[str, Any]],
    folder: str,
    *,
    env: Mapping[str, str] | None = None,
) -> list[Report]:
    """Run a task once for each of these settings, all at the same time. Only a search may be forked."""
    with contextlib.ExitStack() as stack:

        def start(number: int) -> Worker:
            step.metrics["processes"] = step.metrics.get("processes", 0) + 1
            name, is_fresh, own = f"libraries.{task}", task != "search", f"{folder}-{number}"
            return stack.enter_context(start_worker(step, name, shares[number], env=env, fresh=is_fresh, subfolder=own))

        running = {number: start(number) for number in range(len(shares))}
        reports, deaths = {}, Counter[int]()
        while running:
            number = next_to_end(step, running)
            worker = running.pop(number)
            if report := _finish(step, worker, shares[number]["operators"], deaths[number]):
                reports[number] = report
            else:
                running[number] = start(number)
                deaths[number] += 1
    return [reports[number] for number in sorted(reports)]


def _finish(step: StepContext, worker: Worker, operators: Sequence[Mapping[str, Any]], deaths: int) -> Report | None:
    """Wait for a worker. Return None if a case has ended it, after the `deaths` that its journal had before."""
    try:
        data = worker.finish()["data"]
    except StepFailed as failure:
        journal = Journal(worker.folder)
        if journal.open and step.seconds_left > 0:
            journal.end(_ending(failure, *journal.open[1:]))
        if step.seconds_left > 0 and sum(each.outcome.is_fatal for each in journal.entries.values()) > deaths:
            return None
        raise _with_findings(failure, journal, [each["name"] for each in operators]) from None
    return Report(Journal(worker.folder).entries, data)


def _with_findings(failure: StepFailed, journal: Journal, names: Sequence[str]) -> StepFailed:
    """Add to a failure that ends the step, such as a time-out, where it came and what had failed by then."""
    doing = f", in {names[journal.open[1].operator]} at {journal.open[1].title()}" if journal.open else ""
    failed = {names[each.case.operator]: each for each in journal.entries.values() if each.outcome.status in FAILURES}
    details = "\n".join(f"{name}: {each.outcome.message}; case: {each.case.title()}" for name, each in failed.items())
    also = f"; wrong by then: {', '.join(failed)}" if failed else ""
    return StepFailed(failure.message + doing + also, details=details or failure.details, remedy=failure.remedy)


def _ending(failure: StepFailed, case: OperatorCase, began: float) -> Outcome:
    """Return the outcome of a case that its process did not survive."""
    if time.time() - began < patience(case):
        words = failure.message.replace("the worker", "it").removesuffix(" before it had a result")
        return Outcome(CRASHED, words, is_fatal=True)
    # A sound kernel can be that slow on a shape that nobody tuned it for.
    return Outcome(REFUSED if case.huge else CRASHED, f"it did not end within {patience(case)} s", is_fatal=True)
