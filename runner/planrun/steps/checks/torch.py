"""`torch`: it is the backend's build, sees the GPU and computes on it."""

from __future__ import annotations

from planrun.engine.context import StepContext
from planrun.engine.kinds import StepKind
from planrun.plan.fields import record
from planrun.steps.environment.chosen_torch import note_checked
from planrun.steps.worker_process import fork_server, preview_worker, run_worker


def run(step: StepContext) -> str:
    fork_server(step)  # the checks that follow need torch imported too, so let the two imports overlap
    message = run_worker(step, "checks.torch", {}, fresh=True)["message"]
    note_checked(step)
    return str(message)


KIND = StepKind(
    "torch",
    record("Checks, in a fresh process, that torch is the backend's build, sees the GPU and computes on it.", {}, {}),
    run,
    preview=lambda step: [preview_worker(step, "checks.torch")],
    outputs=("version", "device", "arch"),
    read_only=True,
    uses_gpu=True,
)
