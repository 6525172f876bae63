"""Runs the tasks of a `library` step, each again in a new process for as long as cases end the old one."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from planrun.engine.context import POLL_SECONDS, StepContext
from planrun.errors import StepFailed
from planrun.steps.worker_process import Worker, start_worker
from planrun.worker.libraries.journal import CRASHED, HANG_SECONDS, Entry, Journal, Outcome


class Report(NamedTuple):
    """What a task has found."""

    entries: dict[str, Entry]
    data: dict[str, Any]

    @property
    def tries(self) -> list[str]:
        """How each try of the `confirm` task's own case has ended."""
        return [each.outcome.status for key, each in self.entries.items() if key.startswith("try ")]


def run_tasks(
    step: StepContext,
    task: str,
    shares: Sequence[Mapping[str, Any]],
    folder: str,
    *,
    env: Mapping[str, str] | None = None,
    fresh: bool = False,
    goes_on: bool = True,
) -> list[Report]:
    """Run a task once for each of these settings, all at the same time. Without `goes_on`, a death ends one."""
    with contextlib.ExitStack() as stack:

        def start(number: int) -> Worker:
            subfolder = f"{folder}-{number}"
            return stack.enter_context(
                start_worker(step, f"libraries.{task}", shares[number], env=env, fresh=fresh, subfolder=subfolder)
            )

        running = {number: start(number) for number in range(len(shares))}
        reports, deaths = {}, Counter[int]()
        while running:
            number = _next_to_end(step, running)
            worker = running.pop(number)
            if report := _finish(step, worker, deaths[number]):
                reports[number] = report
            elif goes_on:
                running[number] = start(number)
                deaths[number] += 1
            else:
                reports[number] = Report(Journal(worker.folder).entries, {})
    return [reports[number] for number in sorted(reports)]


def _next_to_end(step: StepContext, running: Mapping[int, Worker]) -> int:
    def ended() -> list[int]:
        is_due = step.seconds_left <= POLL_SECONDS or len(running) == 1
        return [
            n for n, each in running.items() if is_due or each.result_file.exists() or each.child.wait(0) is not None
        ]

    return step.wait_for(ended)[0]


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
