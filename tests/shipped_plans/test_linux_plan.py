"""The shipped plan on a stand-in AMD machine, from nothing to its last check."""

import shutil
from pathlib import Path

import pytest

from tests.rocm_runtime import refusals
from tests.shipped_plans.outcomes import environment_of, the_red_line
from tests.standins import rocm_index
from tests.standins.machine import write_tool
from tests.standins.rocm_index import NIGHTLY, OLDER_NIGHTLY, REAL_TORCH, STABLE

pytestmark = pytest.mark.slow
CHECKS = ["sanity/torch", "add-one-jit", "add-one-extension", "matmul-jit", "matmul-extension"]


@pytest.fixture(scope="module")
def bare_machine(lab, tmp_path_factory):
    """Its first GPU is an integrated one that no wheel covers, and an older ROCm has left its variables."""
    user = lab.user(tmp_path_factory.mktemp("bare"), "gfx1036", "gfx1100").sharing_builds()
    stale = dict.fromkeys(["HIP_PATH", "ROCM_PATH", "ROCM_HOME", "HIP_DEVICE_LIB_PATH"], "/opt/rocm-5.7")
    stale.update(HIP_PLATFORM="nvidia", PYTORCH_ROCM_ARCH="gfx803")
    return user, user.run_plan("linux", env={**stale, **REAL_TORCH}, channel=None, python=None)


def test_the_five_checks_pass(bare_machine):
    _, outcome = bare_machine
    assert outcome.code == 0, outcome
    assert [outcome.statuses[name] for name in CHECKS] == ["passed"] * 5
    assert all("RX 7900 XTX" in outcome.steps[name]["message"] for name in CHECKS)
    assert outcome.report["host"]["backend"] == "rocm"


def test_the_newest_nightly_that_has_a_torch_is_taken(bare_machine):
    versions = bare_machine[1].report["versions"]
    assert versions["package.rocm"] == NIGHTLY
    assert versions["package.torch"] == f"2.14.0a0+rocm{NIGHTLY}"


def test_the_stack_is_recorded(bare_machine):
    versions = bare_machine[1].report["versions"]
    assert versions["driver.amdgpu"] == "6.16.6"
    assert versions["tool.hipcc"].startswith("7.13.26162")


def test_code_is_built_for_the_discrete_gpu_alone(bare_machine):
    targets = (bare_machine[0].machine.root / "compiled-for.txt").read_text().split()
    assert {target.partition(":")[0] for target in targets} == {"gfx1100"}


def test_a_broken_blas_fails_only_the_check_that_needs_it(bare_machine):
    user, first = bare_machine
    python = first.steps["sanity/venv"]["outputs"]["python"]
    outcome = user.run_plan("linux", "--use-python", python, "--tag", "jit", env={"STANDIN_FAULT": "no BLAS kernels"})
    assert "torch.mm" in the_red_line(outcome, "matmul-jit")
    assert outcome.statuses["add-one-jit"] == "passed"


def test_hip_s_own_errors_are_named(bare_machine):
    user, first = bare_machine
    python = first.steps["sanity/venv"]["outputs"]["python"]
    outcome = user.planrun("run", refusals.PLAN, "--out", "out", "--use-python", python)
    refusals.check(outcome)


def test_the_stable_channel_with_pip_in_a_folder_with_spaces(lab, tmp_path):
    outcome = lab.user(tmp_path / "José (x86)", "gfx1151").set_up(channel="stable", installer="pip")
    environment = environment_of(outcome)
    root = Path(outcome.steps["sanity/rocm/sdk"]["outputs"]["root"])
    assert outcome.report["versions"]["package.rocm"] == STABLE
    assert [environment[name] for name in ("ROCM_HOME", "HIP_PATH")] == [str(root)] * 2
    assert environment["PYTORCH_ROCM_ARCH"] == "gfx1151"
    assert environment["PATH"].startswith(f"{root}/bin:")
    assert [path.name.split("-")[0] for path in sorted(root.parent.glob("*device*"))] == [
        "amd_torch_device_gfx1151",
        "rocm_sdk_device_gfx1151",
    ]


def test_a_pinned_rocm_brings_its_own_torch_and_a_reused_venv_moves_on(user):
    for variables, rocm in (({"rocm": OLDER_NIGHTLY}, OLDER_NIGHTLY), ({}, NIGHTLY)):
        outcome = user.set_up("--reuse", channel=None, **variables)
        assert outcome.code == 0, outcome
        assert outcome.report["versions"]["package.torch"] == f"2.14.0a0+rocm{rocm}"


def test_unlike_cards_are_each_tested_and_like_ones_share_a_build(lab, tmp_path):
    user = lab.user(tmp_path, "gfx1036", "gfx1100", "gfx942", "gfx942").sharing_builds()
    outcome = user.run_plan("linux", "-k", "add-one-jit", *(f"-kadd-one-extension[gpu={card}]" for card in (2, 3)))
    assert (outcome.code, outcome.report["warnings"]) == (0, []), outcome
    assert "of 3" not in outcome.text
    for card, name in {1: "RX 7900 XTX", 2: "MI300X", 3: "MI300X"}.items():
        assert name in outcome.steps[f"add-one-jit[gpu={card}]"]["message"]
    assert sum("shares the build" in outcome.log(f"add-one-extension[gpu={card}]") for card in (2, 3)) == 1


def test_a_per_family_index_is_asked_for_no_device_wheels(lab, tmp_path):
    index = rocm_index.Index(tmp_path / "v2" / "gfx1151")
    rocm_index.add_rocm(index, STABLE, lab.sdk, family="gfx1151")
    for release in ("2.10.0", "2.11.0"):
        rocm_index.add_torch(index, release, STABLE, family=["gfx1151"])
    outcome = lab.user(tmp_path, "gfx1151").set_up(index=index.url, torch="2.10.0")
    assert outcome.code == 0, outcome
    assert outcome.report["versions"]["package.torch"] == f"2.10.0+rocm{STABLE}"


def test_wheels_without_hipcc_are_enough_for_the_set_up(lab, user, tmp_path):
    index = rocm_index.Index(tmp_path / "index")
    rocm_index.add_rocm(index, STABLE, {name: data for name, data in lab.sdk.items() if name != "bin/hipcc"})
    rocm_index.add_torch(index, "2.13.0", STABLE)
    write_tool(user.machine.tools, "hipcc", "HIP version: 5.2.21153-0", code=1)
    outcome = user.set_up(index=index.url)
    assert outcome.code == 0, outcome
    assert [outcome.statuses[name] for name in ("sanity/rocm/hipcc", "sanity/torch")] == ["skipped", "passed"]


def test_wsl_gets_every_target_and_dxg_detection(lab, tmp_path):
    user = lab.user(tmp_path)
    user.machine.write("dev/dxg").write("opt/rocm/lib/librocdxg.so").tell_the_runtime("gfx1100")
    outcome = user.set_up()
    assert environment_of(outcome)["HSA_ENABLE_DXG_DETECTION"] == "1"
    assert "device-all" in outcome.steps["sanity/rocm/install"]["command"]


def test_a_system_rocm_serves_an_interpreter_that_has_only_torch(lab, user):
    root = user.machine.root / "opt" / "rocm"
    for name, data in {**lab.sdk, ".info/version": "7.2.0\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data.encode() if isinstance(data, str) else data)
        (root / name).chmod(0o755)
    (user.machine.tools / "hipcc").symlink_to(root / "bin" / "hipcc")  # as AMD's packages do; it hides this host's
    python = user.own_python("--no-deps", f"torch==2.13.0+rocm{STABLE}", "amd-torch-device-gfx1100")
    outcome = user.set_up("--use-python", python)
    assert environment_of(outcome)["ROCM_HOME"] == str(root)
    assert environment_of(outcome)["HIP_DEVICE_LIB_PATH"] == str(root / "lib/llvm/amdgcn/bitcode")
    assert outcome.steps["sanity/rocm/sdk"]["message"] == f"system ROCm 7.2.0 in {root}"
    assert outcome.statuses["sanity/rocm/install"] == "skipped"

    other = shutil.copytree(root, user.folder / "rocm-7.3", ignore=shutil.ignore_patterns("hip_runtime.h"))
    outcome = user.set_up("--use-python", python, env={"ROCM_PATH": str(other)})
    assert f"{other} (ROCM_PATH) is not a whole ROCm" in the_red_line(outcome, "sanity/rocm/sdk")
