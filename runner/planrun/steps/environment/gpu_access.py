"""`gpu_access`: the driver is there and this account may use the GPU. It needs nothing installed."""

from __future__ import annotations

from collections import Counter

from planrun.backends import BACKENDS
from planrun.backends.detect import gpus_to_test
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepFailed, StepNotApplicable
from planrun.host.environment import EnvChange
from planrun.plan.fields import record


def run(step: StepContext) -> str:
    backend = BACKENDS[step.backend]
    if backend.emulated:
        raise StepNotApplicable(f"the {backend.name} backend uses no GPU")
    found = backend.survey(step.env)
    step.versions.update(found.versions)
    if found.obstacle:
        raise StepFailed(found.obstacle.message, details=found.obstacle.evidence, remedy=found.obstacle.remedy)
    if found.doubt:
        step.warn(found.doubt)
    step.export(EnvChange(set=found.settings))
    gpus = gpus_to_test(found, step.gpu_arch)
    step.outputs.update(name=gpus[0].name, arch=gpus[0].arch)
    models = Counter(f"{gpu.name} ({gpu.arch or 'architecture unknown'})" for gpu in gpus)
    return ", ".join(model if count == 1 else f"{count} x {model}" for model, count in models.items())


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
