"""`cuda_build`: before torch is downloaded, see that its CUDA build can run here and will have a compiler."""

from __future__ import annotations

import re

from planrun.backends.cuda import cuda_of, why_not_build
from planrun.engine.context import StepContext
from planrun.engine.kinds import StepKind
from planrun.errors import StepFailed, StepNotApplicable, StepSkipped
from planrun.plan.fields import field, record
from planrun.steps.cuda.cuda_toolkit import FIRST_CUDA_WITH_NVCC_WHEELS, NVCC, system_toolkit

_ON_PYPI = "cu130"
_ONE_MODEL = "To test the cards of one architecture, name it: --var gpu_arch=ARCH."


def run(step: StepContext) -> str:
    if step.backend != "cuda":
        raise StepNotApplicable(f"the backend is {step.backend}, not cuda")
    if step.use_python:
        raise StepNotApplicable("nothing is installed into the interpreter that --use-python names")
    machine, build = step.machine, _build_on(step.value["index"])
    for arch in machine.archs:
        if obstacle := why_not_build(build, arch, machine.versions):
            remedy = obstacle.remedy
            if machine.build:
                remedy = f"Take torch from an index of {machine.build} builds, which run here."
            elif len(machine.archs) > 1:
                remedy += f" No one build runs on all of these cards. {_ONE_MODEL}"
            raise StepFailed(obstacle.message, remedy=remedy)
    major, minor = cuda_of(build)
    toolkit, unfit = system_toolkit(step, str(major))
    if toolkit or major >= FIRST_CUDA_WITH_NVCC_WHEELS:
        return f"torch's CUDA {major}.{minor} build suits the driver and {', '.join(machine.archs) or 'the GPU'}"
    advice = f"extensions need the CUDA toolkit {major}.{minor}; install it"
    reasons = [*map(str, unfit), f"NVIDIA's wheels of CUDA {major} hold no nvcc"]
    if step.run_builds:  # a later step may bring one, and the checks that need none are worth running
        step.warn(f"{advice}: {'; '.join(reasons)}" + (f". {_ONE_MODEL}" if len(machine.archs) > 1 else ""))
    return advice


def _build_on(index: str) -> str:
    if not index:
        return _ON_PYPI
    if named := re.search(r"[/\\](cu[0-9]{3})(?:[/\\]|$)", index):
        return named[1]
    raise StepSkipped("the index's address does not say which CUDA its torch is built for")


KIND = StepKind(
    "cuda_build",
    record(
        "Before torch is downloaded, check that NVIDIA's driver and the GPU can run the build that an index holds. "
        "Warn if the run builds, and that torch will have no compiler.",
        {"index": "https://download.pytorch.org/whl/cu126"},
        {
            "index": field(
                "string",
                "The index that torch will come from; by default PyPI, whose build is of CUDA 13. The step is skipped "
                "if the address has no folder such as `cu126`.",
                "https://download.pytorch.org/whl/cu126",
                default="",
            ),
            "nvcc": NVCC,
        },
    ),
    run,
    outputs=(),
    prepares=True,
    read_only=True,
)
