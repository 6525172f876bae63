"""Surveying the machine under test."""

from __future__ import annotations

import re
from collections.abc import Iterator

from planrun.backends import MASK_VARIABLES
from planrun.backends.detect import detect
from planrun.engine.machine import Machine
from planrun.errors import UsageError
from planrun.host import OS_NAME
from planrun.host.environment import Environment
from planrun.pipeline.options import RunOptions
from planrun.pipeline.plans import named_arch
from planrun.plan.model import Plan

_CI_VARIABLES = (
    *("CI", "GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION"),
    *("CODEBUILD_BUILD_ID", "GO_PIPELINE_NAME", "bamboo_buildKey"),
)
# A job that was given no GPU counts too: most often it forgot to ask for one.
_JOB_VARIABLES = ("SLURM_JOB_ID", "SLURM_GPUS", "SLURM_GPUS_ON_NODE", "PBS_JOBID", "LSB_JOBID")
_GRANTS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "NVIDIA_VISIBLE_DEVICES", "AMD_VISIBLE_DEVICES")  # lists, like masks
# Not "", -1, none, void or NoDevFiles, which hide every card, nor a selector such as opencl:cpu.
_NAMES_A_CARD = re.compile(r"\s*(\d|all\b|MIG-|level_zero:|[^!]*gpu)", re.IGNORECASE)


def survey_machine(plan: Plan, options: RunOptions, env: Environment) -> Machine:
    """Detect the backend and its GPUs, and return what the engine needs to know of them."""
    found = detect(options.backend, env, named_arch(plan, options.vars, env))
    backend, others = found.backend, found.gpus[1:] if any(step.gpus for step in plan.steps) else ()
    archs = list(dict.fromkeys([found.arch, *(gpu.arch for gpu in others)]))
    return Machine(
        os=plan.os or OS_NAME,
        backend=backend.name,
        emulated=backend.emulated,
        gpus=found.gpus,
        arch=found.arch,
        emulated_arch=found.emulated_arch,
        family=backend.archs.family_of(found.arch),
        archs=archs,
        build=backend.wheels.build_for(archs, found.survey.versions, plan.os or OS_NAME),
        extras=backend.wheels.extras_for(archs),
        placement=found,
        mask_variables=MASK_VARIABLES,
        versions=found.survey.versions,
    )


def refuse_silent_cpu(machine: Machine, options: RunOptions, env: Environment) -> None:
    """Refuse to fall back to the CPU where a GPU is meant: a card that fell off the bus must not go green."""
    if options.backend == "auto" and machine.emulated and (sign := next(_signs_of_a_gpu(machine, env), "")):
        raise UsageError(f"no GPU was found, and {sign}; to run without one, pass --backend cpu")


def _signs_of_a_gpu(machine: Machine, env: Environment) -> Iterator[str]:
    if machine.emulated_arch:
        yield f"gpu_arch is {machine.emulated_arch}"
    for name in (*MASK_VARIABLES, *_GRANTS):
        if _NAMES_A_CARD.match(env.get(name, "")):
            yield f"{name} names one"
    for name in (*_CI_VARIABLES, *_JOB_VARIABLES):
        if env.get(name, "").lower() not in ("", "0", "false"):
            yield f"{name} is set"
