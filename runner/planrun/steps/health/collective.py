"""The test `collective`: an all-reduce with a process for each card, which ends at the step's time-out."""

from __future__ import annotations

from contextlib import ExitStack

from planrun.engine.context import StepContext
from planrun.errors import StepFailed
from planrun.steps.worker_process import Worker, start_worker

_RANKS_WITHOUT_A_GPU = 2


def run_collective(step: StepContext) -> str:
    count = len(step.gpus) or _RANKS_WITHOUT_A_GPU
    with ExitStack() as stack:
        ranks = {}
        for rank in range(count):
            settings = {"rank": rank, "ranks": count, "store": str(step.scratch() / "store")}
            worker = start_worker(step, "health.collective", settings, subfolder=f"rank-{rank}")
            ranks[rank] = stack.enter_context(worker)
        messages = {}
        while ranks:
            rank = _next_to_end(step, ranks)
            try:
                messages[rank] = ranks.pop(rank).finish()["message"]
            except StepFailed as failure:
                failure.message = f"rank {rank}: {failure.message}"
                raise
    return str(messages[0])


def _next_to_end(step: StepContext, ranks: dict[int, Worker]) -> int:
    """Return the next rank to end. A failed rank leaves the others hanging, so its failure must be read first."""

    def ended() -> list[int]:
        return [rank for rank, each in ranks.items() if each.result_file.exists() or each.child.wait(0) is not None]

    first = next(iter(ranks))
    try:
        step.wait_until(ranks[first].child, lambda: bool(ended()))
    except StepFailed as timeout:
        places = "; ".join(f"rank {rank} was {worker.stage() or 'starting'}" for rank, worker in ranks.items())
        raise StepFailed(f"{timeout.message}: {places}") from None
    return next(iter(ended()), first)
