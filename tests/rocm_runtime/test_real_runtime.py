"""planrun on the real ROCm runtime, with a simulated GPU."""

import os
import re
from pathlib import Path

import pytest

from tests.rocm_runtime import refusals
from tests.rocm_runtime.lab import Lab
from tests.rocm_runtime.topology import GPUS, TOPOLOGY
from tests.support import need, tools_dir

KERNELS = Path(__file__).with_name("kernels.yaml")
SHIPPED_CHECKS = ("add-one-jit", "add-one-extension", "matmul-jit", "matmul-extension")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The machines. Even under .ci/run this skips where Debian has moved on, and for no other reason."""
    home = tools_dir() / "rocm-runtime"
    if (home / "unavailable").exists():
        pytest.skip(f"ROCM RUNTIME NOT TESTED: {(home / 'unavailable').read_text().strip()}")
    need((home / "complete").exists(), "the ROCm that .ci/install/rocm-runtime.sh unpacks")
    need(os.geteuid() == 0, "root, to mount")
    lab = Lab(tmp_path_factory.mktemp("lab"), home / "root")
    rocminfo = lab.run("rocminfo")
    if refusal := re.search(r"Model has interface version .*", rocminfo.stderr):
        pytest.skip(f"ROCM RUNTIME NOT TESTED: its model interface has changed: {refusal[0]}")
    assert rocminfo.returncode == 0, rocminfo
    lab.install_torch()
    return lab


@pytest.fixture(scope="module", params=GPUS)
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def kernels(lab, arch):
    return lab.user("kernels", arch).planrun("run", KERNELS, "--out", "out", "--use-python", lab.python)


def test_the_linux_plan_passes(lab, arch):
    outcome = lab.user("linux", arch).planrun("run", "linux", "--out", "out", "--use-python", lab.python, "--strict")
    assert (outcome.code, outcome.red) == (0, []), outcome
    for step in ("sanity/gpu-access", "sanity/rocm/hipcc", "sanity/rocm/rocminfo", "sanity/torch", *SHIPPED_CHECKS):
        assert outcome.statuses[step] == "passed", outcome
    assert outcome.steps["sanity/rocm/sdk"]["message"].endswith(" in /usr")
    assert "HIP version: 7.2." in outcome.log("sanity/rocm/hipcc")
    assert f"amdgcn-amd-amdhsa--{arch}" in outcome.log("sanity/rocm/rocminfo")
    assert f"--offload-arch={arch}" in outcome.log("matmul-extension")


def test_a_wrong_kernel_fails(kernels):
    assert kernels.statuses["misses-the-last"] == "failed", kernels
    assert "x[999] is 1, expected 2" in kernels.steps["misses-the-last"]["message"]


def test_a_kernel_that_assumes_32_lanes_fails_only_where_there_are_64(kernels, arch):
    assert kernels.statuses["assumes-32-lanes"] == {"gfx1100": "passed", "gfx942": "failed"}[arch], kernels
    if arch == "gfx942":
        assert "differs from its reference in 4 of 4" in kernels.steps["assumes-32-lanes"]["message"]


def test_a_kernel_that_uses_warp_size_passes(kernels):
    assert kernels.statuses["uses-warp-size"] == "passed", kernels


def test_a_whole_file_goes_through_hipcc(kernels):
    assert kernels.statuses["whole-file"] == "passed", kernels
    assert kernels.steps["whole-file"]["message"].count("; compiled with hipcc; sanitized on the CPU") == 1
    assert "x[999] is" in kernels.steps["whole-file-misses-the-last"]["message"]
    assert "is a pointer to float64, but x is" in kernels.steps["whole-file-with-a-misfit"]["message"]


def test_hip_s_own_errors_are_named(lab):
    user = lab.user("refusals", "gfx1100")
    outcome = user.planrun("run", refusals.PLAN, "--out", "out", "--use-python", lab.python, env={"AMD_LOG_LEVEL": "3"})
    refusals.check(outcome)
    # What the hints promise of that variable.
    assert "hipModuleLaunchKernel: Returned hipErrorInvalidValue" in outcome.log("block-of-2048")
    assert "(256, 1, 1) are larger than launch bounds (64)" in outcome.log("block-beyond-its-bounds")


def test_a_runtime_that_has_another_card_than_the_driver_s_is_red(lab):
    user = lab.user("another-card", "gfx1100")
    user.write("plan.yaml", "checks: [{id: torch, torch: {}}]")
    elsewhere = {"HSA_MODEL_TOPOLOGY": str(lab.folder / "gfx942" / "files" / TOPOLOGY)}
    outcome = user.planrun("run", "plan.yaml", "--out", "out", "--use-python", lab.python, env=elsewhere)
    assert outcome.red == ["torch"], outcome
    assert re.search(r"on .*\(gfx942, 0001:c1:00\), but .*\(gfx1100, 0000:03:00\)", outcome.steps["torch"]["message"])
