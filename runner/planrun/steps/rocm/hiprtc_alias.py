"""`hiprtc_alias`: give the hipRTC DLL the name by which torch asks for it."""

from __future__ import annotations

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepNotApplicable
from planrun.host.environment import EnvChange
from planrun.plan.fields import record
from planrun.steps.worker_process import preview_worker, run_worker


def run(step: StepContext) -> str:
    if (step.os, step.backend) != ("windows", "rocm"):
        raise StepNotApplicable("only ROCm on Windows needs it")
    result = run_worker(step, "rocm.hiprtc_alias", {}, fresh=True)
    if folder := result["data"].get("new_dll_folder"):
        step.export(EnvChange(append={"PLANRUN_DLL_PATH": [folder]}))
    return str(result["message"])


def preview(step: StepView) -> list[str]:
    return [preview_worker(step, "rocm.hiprtc_alias")]


KIND = StepKind(
    "hiprtc_alias",
    record(
        "On Windows, have torch load hipRTC. If it asks for a name that the SDK does not ship, such as "
        "hiprtc0701.dll for hiprtc07013.dll, copy the DLL to that name. Nothing is overwritten.",
        {},
        {},
    ),
    run,
    preview=preview,
    outputs=("requested", "copied"),
    prepares=True,
)
