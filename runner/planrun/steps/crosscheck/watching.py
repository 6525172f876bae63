"""Runs a command with its operators watched, keeps judges at work beside it, and gives the step its verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from planrun.backends import BACKENDS
from planrun.engine.context import StepContext
from planrun.errors import StepEnded, StepError, StepFailed
from planrun.host.environment import EnvChange
from planrun.resources import WORKER_DIR
from planrun.steps.crosscheck.faults import failure_of, faults_of
from planrun.steps.crosscheck.tally import Tally
from planrun.steps.worker_process import Worker, start_worker
from planrun.worker.crosscheck.spool import VARIABLE, Spool, Stack

_MOST_JUDGES, _CORES_FOR_ONE = 4, 3
_SECONDS_AFTERWARDS = 1200  # for the judges to catch up, and for the faults to be repeated


def crosschecked(step: StepContext, run: Callable[[Callable[[], None]], str]) -> str:
    """`run` runs the command and judges it as usual. While it waits, it calls the function that it is given."""
    spool = Spool(step.scratch() / "crosscheck")
    spool.make()
    variables = {VARIABLE: f"{BACKENDS[step.backend].torch_device}:{spool.folder}"}
    step.change_env(EnvChange(set=variables, prepend={"PYTHONPATH": [str(WORKER_DIR / "crosscheck" / "site")]}))
    summary = ""
    ending: StepEnded | None = None
    with contextlib.ExitStack() as stack:
        judges = _Judges(step, spool, stack)
        try:
            summary = run(judges.keep_running)
        except (StepFailed, StepError) as error:
            ending = error
            if isinstance(ending, StepFailed):
                ending.hung |= step.seconds_left <= 0  # or the time that is added would hide that from `xfail`
        step.extend_timeout(max(0, _SECONDS_AFTERWARDS - step.seconds_left))
        spool.close()
        try:
            judges.finish()
        except StepEnded as error:
            ending = ending or error
    return _conclude(step, spool, summary, ending)


def _conclude(step: StepContext, spool: Spool, summary: str, ending: StepEnded | None) -> str:
    tally = Tally(spool.counts(), spool.verdicts())
    faults = faults_of(step, tally.wrong)
    step.cases += tally.cases(faults)
    step.metrics.update(calls=tally.calls, checked_calls=tally.checked)
    if ending and (running := spool.running()):
        ending.message += f", while it ran {' or '.join(running)}"
        if isinstance(ending, StepFailed):
            ending.bare_exit, ending.exception = False, ""  # or the last exception would be the message
    if faults:
        failure = failure_of(faults, *["the program did not end well either"] * bool(ending))
        failure.details += f"\n\nThe program: {ending.message}" if ending else ""
        raise failure
    if ending:
        ending.details = "\n".join(filter(None, [ending.details, tally.summary() if tally.calls else ""]))
        raise ending
    if not tally.checked:
        raise _nothing_checked(step, spool, tally)
    return "; ".join(filter(None, [summary, tally.summary()]))


def _nothing_checked(step: StepContext, spool: Spool, tally: Tally) -> StepError:
    if unchecked := tally.unchecked():
        return StepError(f"nothing was checked; unchecked: {unchecked}")
    if spool.first_stack():
        remedy = "To check a program that computes on the CPU, pass --backend cpu." if step.gpus else ""
        return StepError(
            f"nothing was checked: torch computed nothing on {step.backend} that float64 could check", remedy=remedy
        )
    remedy = (
        "The watching starts through PYTHONPATH. A script must add to that, and Python must run without -I, -E or -S."
    )
    return StepError("nothing was checked: no process was seen to import torch", remedy=remedy)


class _Judges:
    """The processes that judge. They use the program's own interpreter, so they start once that has imported torch."""

    def __init__(self, step: StepContext, spool: Spool, stack: contextlib.ExitStack) -> None:
        self._step, self._spool, self._exits = step, spool, stack
        self._workers: list[Worker] = []
        self._stack: Stack | None = None

    def keep_running(self) -> None:
        with self._step.aside():
            if not self._stack and (stack := self._spool.first_stack()):
                self._stack = stack
                count = max(1, min(_MOST_JUDGES, self._step.cores // _CORES_FOR_ONE))
                self._workers = [self._start(stack, number) for number in range(count)]
            for number, worker in enumerate(self._workers):
                if self._stack and worker.has_ended() and not self._has_finished(worker):
                    self._workers[number] = self._start(self._stack, number)

    def finish(self) -> None:
        """Wait until every record is judged."""

        def are_done() -> bool:
            self.keep_running()
            return all(worker.has_ended() and self._has_finished(worker) for worker in self._workers)

        with self._step.aside():
            self._step.wait_for(are_done, "judging the operators")

    def _has_finished(self, worker: Worker) -> bool:
        """Return False if a record has crashed the judge, so that another must go on."""
        try:
            worker.finish()
        except StepEnded as ending:
            if worker.result_file.exists() or not (worker.folder / "record").exists():
                raise StepError(f"the operators cannot be judged: {ending.message}") from None
            return False
        return True

    def _start(self, stack: Stack, number: int) -> Worker:
        settings, env = {"spool": str(self._spool.folder)}, {**stack.env, VARIABLE: ""}
        return self._exits.enter_context(
            start_worker(
                self._step, "crosscheck.judging", settings, env=env, python=stack.python, subfolder=f"judge-{number}"
            )
        )
