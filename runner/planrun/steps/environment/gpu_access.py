"""`gpu_access`: the driver is there and this account may use the GPU. It needs nothing installed."""

from __future__ import annotations

from planrun.backends import BACKENDS
from planrun.backends.detect import gpus_to_test
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepNotApplicable
from planrun.host.environment import EnvChange
from planrun.plan.fields import record


def run(step: StepContext) -> str:
    from planrun.doctor.subjects.gpu_access import describe, findings_in  # `validate` needs no doctor
    from planrun.steps.environment.examine import judge

    backend = BACKENDS[step.backend]
    if backend.emulated:
        raise StepNotApplicable(f"the {backend.name} backend uses no GPU")
    found = backend.survey(step.env)  # never the doctor's cached one: a card may have failed since
    step.versions.update(found.versions)
    judge(step, list(findings_in(found)))
    step.export(EnvChange(set=found.settings))
    gpus = gpus_to_test(found, step.gpu_arch)
    step.outputs.update(name=gpus[0].name, arch=gpus[0].arch)
    return describe(gpus)


def preview(step: StepView) -> list[str]:
    action = BACKENDS[step.backend].survey_preview.get(step.os)
    return [f"# {action}"] if action else []


KIND = StepKind(
    "gpu_access",
    record(
        "Check that the backend's driver is loaded, that this account can open the device nodes, and that the "
        "visibility masks leave a GPU. It needs nothing installed, so it can come before any download.",
        {},
        {},
    ),
    run,
    preview=preview,
    outputs=("name", "arch"),
    read_only=True,
)
