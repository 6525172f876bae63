"""The shipped set-up, for each backend: what it would run, and what it makes of the vendors' tools."""

import sys

import pytest

from tests.shipped_plans.outcomes import the_red_line
from tests.standins.machine import StandInMachine, write_tool

NVCC = (
    "nvcc: NVIDIA (R) Cuda compiler driver\nCopyright (c) 2005-2025\nCuda compilation tools, release 13.0, V13.0.88\n"
)
ROCM = ("linux", "rocm")


@pytest.fixture
def host(project):
    return StandInMachine(project.folder / "machine").attach(project)


@pytest.mark.parametrize(
    ("plan", "backend", "variables", "words"),
    [
        (*ROCM, "gpu_arch=GFX90a:xnack-", "torch[device-gfx90a] rocm[libraries,devel,device-gfx90a]>=6"),
        (*ROCM, "", "https://nightly.repo.amd.com/rocm/whl-next/ rocm_sdk hipcc rocminfo /dev/kfd"),
        (*ROCM, "gpu_arch=gfx942 channel=stable torch=2.13.0", "//stable.repo.amd.com torch[device-gfx942]==2.13.0"),
        (
            *ROCM,
            "gpu_arch=gfx1201 rocm_layout=per-family",
            "nightlies.amd.com/v2/gfx120X-all/ rocm[libraries,devel]>=6",
        ),
        (*ROCM, "gpu_arch=gfx942 rocm_layout=per-family channel=stable", "//repo.amd.com/rocm/whl/gfx94X-dcgpu/"),
        (*ROCM, "rocm_devices=device-gfx1100,device-gfx1201", "torch[device-gfx1100,device-gfx1201]"),
        ("windows", "rocm", "gpu_arch=gfx1151", "torch[device-gfx1151] hipInfo hiprtc_alias"),
        ("linux", "cuda", "", "torch==2.13.0 nvidia-smi nvcc"),
        ("windows", "cuda", "torch=2.12.1", "torch==2.12.1 https://download.pytorch.org/whl/cu130"),
        ("linux", "xpu", "", "torch==2.13.0 https://download.pytorch.org/whl/xpu sycl-ls"),
        ("linux", "cpu", "", "torch==2.13.0 ninja"),
    ],
)
def test_a_dry_run_shows_what_would_be_installed(project, host, plan, backend, variables, words):
    options = [f"--var={pair}" for pair in variables.split()]
    outcome = project.planrun("run", plan, "--dry-run", "--backend", backend, *options)
    assert outcome.code == 0, outcome
    assert [word for word in words.split() if word not in outcome.stdout] == [], outcome


@pytest.mark.parametrize("variable", ["channel=nigthly", "rocm_layout=flat", "gpu_arch=navi31"])
def test_a_mistyped_variable_is_named(project, host, variable):
    outcome = project.planrun("run", "linux", "--dry-run", "--backend", "rocm", "--var", variable)
    assert outcome.code != 0, outcome
    assert variable.partition("=")[0] in outcome.text


def run_linux(project, **env):
    env["PLANRUN_NO_FORK"] = "1"  # no check is reached, so none needs torch imported ahead
    return project.planrun("run", "linux", "--out", "out", "--use-python", sys.executable, env=env)


@pytest.mark.slow
def test_cuda_finds_nvcc_in_cuda_home_and_refuses_a_cpu_torch(project, host):
    toolkit = host.add_nvidia(2).root / "cuda"
    write_tool(toolkit / "bin", "nvcc", NVCC)
    outcome = run_linux(project, CUDA_HOME=str(toolkit))
    assert "this backend needs a CUDA build" in the_red_line(outcome, "sanity/torch")
    assert outcome.report["versions"]["tool.nvcc"] == "13.0.88"
    assert "NVIDIA H100 80GB HBM3 (sm_90)" in outcome.steps["sanity/gpu-access"]["message"]


@pytest.mark.slow
def test_cuda_fails_if_the_nvcc_that_was_named_is_not_there(project, host):
    nvcc = host.add_nvidia().root / "bin" / "nvcc"
    outcome = project.planrun("run", "linux", "--out", "out", "--use-python", sys.executable, f"--var=nvcc={nvcc}")
    assert "Install the CUDA toolkit" in the_red_line(outcome, "sanity/cuda/toolkit-for-torch")


@pytest.mark.slow
@pytest.mark.parametrize("tag", ["extension", "jit"])
def test_cpu_without_a_compiler_fails_before_the_install(project, host, tag):
    outcome = project.planrun("run", "linux", "--out", "out", "--tag", tag, env={"CXX": "no-such-compiler"})
    assert "no-such-compiler" in the_red_line(outcome, "sanity/machine-prerequisites")


def test_a_sycl_ls_that_lists_only_a_cpu_fails(project, host):
    write_tool(host.add_intel(0xE20B).tools, "sycl-ls", "[opencl:cpu][opencl:0] Intel(R) OpenCL, AMD EPYC OpenCL 3.0\n")
    assert "Level Zero" in the_red_line(run_linux(project), "sanity/xpu/sycl-ls")


def test_xpu_does_without_sycl_ls(project, host):
    host.add_intel(0xE20B)
    plan = 'setup: [{include: "planrun:parts/xpu.yaml"}]\nchecks: [{id: access, gpu_access: {}}]'
    outcome = project.run_with_torch(plan, backend="auto", env={"PATH": str(host.tools)})
    assert (outcome.code, outcome.statuses["sycl-ls"]) == (0, "skipped")
    assert outcome.steps["access"]["outputs"]["arch"] == "bmg"


@pytest.mark.slow
def test_xpu_takes_sycl_ls_word_and_refuses_a_cpu_torch(lab, tmp_path):
    user = lab.user(tmp_path)
    listing = "[level_zero:gpu][level_zero:0] Intel(R) Level-Zero, Intel(R) Arc(TM) B580 Graphics 20.1.0 [1.6.31907]\n"
    write_tool(user.machine.add_intel(0xE20B).tools, "sycl-ls", listing)
    outcome = user.run_plan("linux", "--use-python", user.own_python("torch", index=lab.pypi.url))
    assert outcome.statuses["sanity/xpu/sycl-ls"] == "passed"
    assert "XPU build" in the_red_line(outcome, "sanity/torch")


@pytest.mark.parametrize("kind", ["gpu_access", "rocm_sdk", "hiprtc_alias", "cuda_build"])
def test_a_gpu_kind_on_the_cpu_backend_is_no_passed_check(project, kind):
    outcome = project.run(f"checks: [{{id: only, {kind}: {{}}}}]")
    assert (outcome.code, outcome.statuses["only"]) == (5, "skipped")


@pytest.mark.parametrize(("backend", "is_needed"), [("xpu", False), ("rocm", True)])
def test_visual_studio_is_needed_only_where_something_is_built(project, host, backend, is_needed):
    outcome = project.planrun("run", "windows", "--dry-run", "--backend", backend)
    assert outcome.code == 0, outcome
    assert ("vswhere" in outcome.stdout) == is_needed, outcome
