"""When `auto` may fall to the cpu backend."""

import pytest

from planrun.errors import UsageError
from planrun.host.environment import Environment
from planrun.pipeline.machine import refuse_silent_cpu, survey_machine
from planrun.pipeline.options import RunOptions
from planrun.pipeline.plans import load_each
from tests.standins.machine import StandInMachine

PLAN = "checks: [{id: host, run: 'true'}, {id: card, gpus: each, run: 'false'}]"
MEANT = """CI=true JENKINS_URL=x TF_BUILD=True TEAMCITY_VERSION=1 GITHUB_ACTIONS=true SLURM_JOB_ID=5 SLURM_JOB_GPUS=0
PBS_JOBID=7.head CUDA_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=GPU-1a5e CUDA_VISIBLE_DEVICES=MIG-1a5e
HIP_VISIBLE_DEVICES=1,0 ROCR_VISIBLE_DEVICES=0 NVIDIA_VISIBLE_DEVICES=all ZE_AFFINITY_MASK=0.1
ONEAPI_DEVICE_SELECTOR=level_zero:0 ONEAPI_DEVICE_SELECTOR=*:gpu"""
NOT_MEANT = """CI=false CI= CUDA_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=-1 CUDA_VISIBLE_DEVICES=NoDevFiles
HIP_VISIBLE_DEVICES=-1 NVIDIA_VISIBLE_DEVICES=void NVIDIA_VISIBLE_DEVICES=none ONEAPI_DEVICE_SELECTOR=opencl:cpu
ONEAPI_DEVICE_SELECTOR=!*:gpu SLURM_GPUS_ON_NODE=0 SLURM_CONF=/etc/slurm.conf"""


def test_only_a_variable_that_means_a_gpu_forbids_the_fall_to_cpu(project):
    [plan] = load_each([str(project.write("plan.yaml", PLAN))], {}).values()
    machine = survey_machine(plan, RunOptions(backend="cpu"), Environment({}))

    def is_refused(setting, backend):
        try:
            refuse_silent_cpu(machine, RunOptions(backend=backend), Environment(dict([setting.split("=")])))
        except UsageError as error:
            return setting.partition("=")[0] in str(error)
        return False

    settings = [*MEANT.split(), *NOT_MEANT.split()]
    assert [setting for setting in settings if is_refused(setting, "auto")] == MEANT.split()
    assert [setting for setting in settings if is_refused(setting, "cpu")] == []


@pytest.mark.parametrize(("variables", "code"), [("{gpu_arch: gfx942}", 2), ("{}", 0)])
def test_a_machine_with_no_gpu_runs_on_cpu_unless_an_architecture_is_named(project, variables, code):
    StandInMachine(project.folder / "machine").attach(project)
    outcome = project.run(f"vars: {variables}\n{PLAN}", backend="auto")
    assert outcome.code == code, outcome
    assert ("pass --backend cpu" if code else "no GPU was tested") in outcome.text
