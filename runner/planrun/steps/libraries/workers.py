"""Runs the tasks of a `library` step, each again in a new process for as long as cases end the old one."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planrun.engine.context import StepContext
from planrun.errors import StepFailed
from planrun.steps.worker_process import Worker, start_worker
from planrun.worker.libraries.journal import CRASHED, HANG_SECONDS, Entry, Journal, Outcome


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
    fresh: bool = False,
) -> list[Report]:
    """Run a task once for each of these settings, all at the same time."""
    with contextlib.ExitStack() as stack:

        def start(number: int) -> Worker:
            how = {"env": env, "fresh": fresh, "subfolder": f"{folder}-{number}"}
            return stack.enter_context(start_worker(step, f"libraries.{task}", shares[number], **how))  # type: ignore[arg-type]

        reports = []
        for number, worker in enumerate([start(number) for number in range(len(shares))]):
            deaths = 0
            while not (report := _finish(step, worker, deaths)):
                worker, deaths = start(number), deaths + 1
            reports.append(report)
    return reports


def _finish(step: StepContext, worker: Worker, deaths: int) -> Report | None:
    """Wait for a worker. Return None if a case has ended it, after the `deaths` that its journal had before."""
    try:
        data = worker.finish()["data"]
    except StepFailed as failure:
        journal = Journal(worker.folder)
        if step.seconds_left <= 0:
            doing = f", at {journal.open[1].title()}" if journal.open else ""
            raise StepFailed(
                f"{failure.message}{doing}", remedy="Give it a longer `timeout`, or less `effort`."
            ) from None
        if journal.open:
            has_hung = time.time() - journal.open[2] >= HANG_SECONDS
            words = failure.message.replace("the worker", "it").removesuffix(" before it had a result")
            journal.end(Outcome(CRASHED, f"it hung for {HANG_SECONDS} s" if has_hung else words, is_fatal=True))
        if sum(each.outcome.is_fatal for each in journal.entries.values()) == deaths:
            raise
        return None
    return Report(Journal(worker.folder).entries, data)
