"""Ordinary AMD machines, each from detection to the verdict of the unchanged shipped plan.

Under Wine, MinGW compiles the JIT kernels. It cannot link with torch's C++, so there the extensions are left out.
"""

import subprocess
from pathlib import Path

import pytest

from tests.shipped_plans.outcomes import the_red_line
from tests.standins.rocm_index import REAL_TORCH, STABLE, UNDER_WINE, blas_kernel
from tests.standins.visual_studio import install_visual_studio
from tests.support import WINDOWS

pytestmark = [pytest.mark.slow, pytest.mark.portable]
on_linux = pytest.mark.skipif(WINDOWS, reason="it is about Linux")
under_wine = pytest.mark.skipif(not UNDER_WINE, reason="runs in `nox -s wine`")
SDK, JIT = "sanity/rocm/sdk", ["sanity/torch", "add-one-jit", "matmul-jit"]


def assert_green_on(outcome, name, steps):
    assert (outcome.code, outcome.report["warnings"]) == (0, []), outcome.text
    assert outcome.report["host"]["backend"] == "rocm"
    for step in steps:
        assert outcome.statuses[step] == "passed"
        assert name in outcome.steps[step]["message"]


def assert_whole_sdk(outcome, arch):
    root = Path(outcome.steps[SDK]["outputs"]["root"])
    assert "added 5 files that `rocm-sdk init` left out" in outcome.log(SDK)
    assert (root / "share/llvm-cmake/LLVMConfig.cmake").samefile(root / "lib/llvm/lib/cmake/llvm/LLVMConfig.cmake")
    assert (root / "share/version").read_text() == STABLE
    assert (root / blas_kernel(arch)).read_text() == arch
    assert [path.name for path in (root.parent / "rocm_sdk_devel").iterdir() if path.is_file()] == ["__init__.py"]


@under_wine
def test_strix_halo_on_windows_with_an_ordinary_account(lab, tmp_path):
    user = lab.user(tmp_path, "gfx1151")
    user.machine.with_ordinary_account().remove("usr/bin/clinfo.bat")
    outcome = user.run_plan("windows", "-k", "*-jit", "-k", "vcvars", env=install_visual_studio(tmp_path))
    assert_green_on(outcome, "Radeon 8060S", JIT)
    assert outcome.statuses["vcvars"] == "passed"
    assert "device-gfx1151" in outcome.steps["sanity/rocm/install"]["command"]
    assert_whole_sdk(outcome, "gfx1151")


@under_wine
def test_a_radeon_with_an_integrated_gpu_on_windows(lab, tmp_path):
    """clinfo lists both twice, the integrated one first, and HIP lists the Radeon alone."""
    user = lab.user(tmp_path, "gfx1036", "gfx1100")
    user.machine.tell_the_runtime("gfx1100")
    outcome = user.run_plan("windows", "--tag", "jit", env=REAL_TORCH, channel=None, python=None)
    assert_green_on(outcome, "RX 7900 XTX", JIT)
    assert [gpu["arch"] for gpu in outcome.report["host"]["gpus"]] == ["gfx1100"]


@under_wine
def test_a_radeon_that_hip_does_not_list_is_red_and_an_earlier_init_that_stopped_only_warns(lab, tmp_path):
    user = lab.user(tmp_path, "gfx1036", "gfx1100")
    user.machine.with_ordinary_account().tell_the_runtime("gfx1036")
    python = user.own_python(f"rocm[devel,device-gfx1100]=={STABLE}")
    subprocess.run([python, "-m", "rocm_sdk", "init"], env=user.env, check=True, capture_output=True)
    outcome = user.run_plan("windows", "--tag", "jit", "--use-python", python)
    assert "does not list AMD Radeon RX 7900 XTX, only AMD Radeon Graphics" in the_red_line(outcome, SDK)
    assert "stopped at lib/llvm/lib/cmake/absent.cmake" in str(outcome.report["warnings"])


@on_linux
def test_a_radeon_in_wsl(lab, tmp_path):
    """Nothing of ROCm is on the system, and the runtime has the processor's own GPU first."""
    user = lab.user(tmp_path).sharing_builds()
    user.machine.add_wsl("gfx1036", "gfx1100")
    outcome = user.run_plan("linux", "-k", "add-one-jit", "-k", "matmul-extension")
    assert_green_on(outcome, "RX 7900 XTX", ["sanity/torch", "add-one-jit", "matmul-extension"])


@on_linux
def test_an_account_without_symbolic_links_gets_a_whole_sdk_that_can_be_reused(user):
    user.machine.with_ordinary_account()
    outcome = user.set_up()
    assert outcome.code == 0, outcome
    assert_whole_sdk(outcome, "gfx1100")
    again = user.set_up("--reuse")
    assert (again.code, again.report["warnings"]) == (0, []), again
    assert "left out" not in again.log(SDK)


@on_linux
def test_computing_on_the_other_of_two_like_cards_is_red_unless_the_plan_chose_it(lab, tmp_path):
    user = lab.user(tmp_path, "gfx1100", "gfx1100")
    user.machine.tell_the_runtime("gfx1100", "gfx1100", buses=[196, 3])
    plan = """
    setup:
      - {id: venv, venv: {}}
      - {id: rocm, include: "planrun:parts/rocm.yaml", with: {index: "INDEX", channel: stable}}
    checks:
      - {id: first, torch: {}}
      - {id: both, torch: {}, gpus: all}
      - {id: chosen, torch: {}, env: {HIP_VISIBLE_DEVICES: 0}}
      - id: kernel
        gpus: each
        kernel:
          code: 'extern "C" __global__ void one(float* x) { *x = 1; }'
          name: one
          args: [{name: x, shape: [1], fill: zeros}]
          block: [1]
          threads: [1]
          equals: {x: "x + 1"}
    """
    outcome = user.run(plan.replace("INDEX", user.index), backend="auto")
    assert outcome.red == ["first", "kernel[gpu=0]", "kernel[gpu=1]"], outcome
    assert outcome.steps["first"]["message"] == (
        "torch would compute on AMD Radeon RX 7900 XTX (gfx1100, 0000:c4:00), "
        "but the GPU under test is AMD Radeon RX 7900 XTX (gfx1100, 0000:03:00)"
    )
    assert "but the GPU under test is" in outcome.steps["kernel[gpu=1]"]["message"]
