"""Failures that people have reported, staged. Each ends in one red line, at the step that explains it."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.shipped_plans.outcomes import the_red_line
from tests.standins import rocm_index
from tests.standins.machine import AMD
from tests.standins.rocm_index import NIGHTLY, STABLE
from tests.support import WINDOWS

pytestmark = pytest.mark.slow
ACCESS, INSTALL, SDK, TORCH = "sanity/gpu-access", "sanity/rocm/install", "sanity/rocm/sdk", "sanity/torch"
WHOLE = ("torch[device-gfx1100]", f"rocm[libraries,devel,device-gfx1100]=={STABLE}")


@pytest.mark.parametrize(
    ("stage", "said"),
    [
        (lambda m: m.add_amd("gfx1100").forbid("dev/kfd"), "no permission to open /dev/kfd"),
        (lambda m: m.add_amd("gfx1036", "gfx1100").forbid("dev/dri/renderD129"), "open /dev/dri/renderD129"),
        (lambda m: m.add_pci(AMD, 0x744C), "sudo modprobe amdgpu"),
    ],
)
def test_an_unusable_gpu_fails_before_any_download(lab, tmp_path, stage, said):
    user = lab.user(tmp_path)
    stage(user.machine)
    outcome = user.run_plan("linux")
    assert said in the_red_line(outcome, ACCESS)
    assert {outcome.statuses[name] for name in ("sanity/venv", INSTALL, "add-one-jit")} == {"blocked"}


@pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="only root can give a file to a group that it is not in")
def test_an_account_outside_the_group_is_told_to_join_it(user):
    user.machine.forbid("dev/kfd")
    assert "sudo usermod -aG render,video" in the_red_line(user.run_plan("linux"), ACCESS)


def test_no_wheel_for_this_python(lab, user, tmp_path):
    index = rocm_index.Index(tmp_path / "index")
    rocm_index.add_rocm(index, STABLE, lab.sdk)
    rocm_index.add_torch(index, "2.13.0", STABLE, tag="cp38-cp38-linux_x86_64")
    assert "torch" in the_red_line(user.set_up(index=index.url), INSTALL)


def test_a_nightly_that_is_only_partly_published(lab, user, tmp_path):
    index = rocm_index.Index(tmp_path / "index")
    rocm_index.add_rocm(index, NIGHTLY, lab.sdk)
    rocm_index.add_torch(index, "2.14.0a0", NIGHTLY)
    (index.folder / "rocm-sdk-core" / "index.html").write_text("<!DOCTYPE html>")
    assert "rocm-sdk-core" in the_red_line(user.set_up(index=index.url, channel=None), INSTALL)


def test_a_target_that_the_index_lacks_is_not_merely_warned_about(user):
    assert "device-gfx1030" in the_red_line(user.set_up(gpu_arch="GFX1030"), INSTALL)


def test_the_placeholder_is_never_installed(lab, user):
    assert "rocm" in the_red_line(user.set_up(index=lab.pypi.url, channel=None), INSTALL)
    assert not list(user.folder.rglob("rocm-0.1.0.dist-info"))


def test_the_placeholder_is_refused_where_it_is_installed(lab, user):
    outcome = user.set_up("--use-python", user.own_python("rocm", index=lab.pypi.url))
    assert "rocm 0.1.0 is PyPI's placeholder" in the_red_line(outcome, SDK)


def test_no_rocm_at_all(user):
    outcome = user.set_up("--use-python", user.own_python(), env={"PATH": str(user.machine.tools)})
    assert "the system has no ROCm" in the_red_line(outcome, SDK)


@pytest.mark.parametrize(
    ("requirements", "said"),
    [
        ((WHOLE[0], f"rocm[device-gfx1100]=={STABLE}"), f"Install `rocm[devel]=={STABLE}`"),
        (("torch", WHOLE[1]), "torch has no code for gfx1100: amd-torch-device-gfx1100 is not installed"),
        ((WHOLE[0], f"rocm[devel]=={STABLE}"), "rocm has no code for gfx1100: rocm-sdk-device-gfx1100 is not"),
        ((*WHOLE, f"rocm-sdk-device-gfx942=={NIGHTLY}"), "a device wheel is of another ROCm build"),
    ],
)
def test_a_missing_or_mismatched_wheel(user, requirements, said):
    assert said in the_red_line(user.set_up("--use-python", user.own_python(*requirements)), SDK)


def test_a_tree_that_an_earlier_init_left_incomplete_is_caught_on_every_run(user):
    python = user.own_python(*WHOLE)
    subprocess.run([python, "-m", "rocm_sdk", "init"], env={**user.env, "STANDIN_FAULT": "stops early"}, check=True)
    for _ in range(2):
        assert "left an incomplete tree" in the_red_line(user.set_up("--use-python", python), SDK)


def test_init_that_stops_early_is_finished_and_a_venv_that_lost_a_file_is_not_reused(user):
    outcome = user.set_up(env={"STANDIN_FAULT": "stops early"})
    assert outcome.code == 0, outcome
    Path(outcome.steps[SDK]["outputs"]["root"], "share/doc/README").unlink()
    assert "it lacks share/doc/README" in the_red_line(user.set_up("--reuse"), SDK)
    outcome = user.set_up("--reuse")
    assert outcome.code == 0, outcome


def test_a_device_file_that_cannot_be_linked_is_caught(user):
    python = user.own_python(*WHOLE)
    next(user.folder.glob("own/**/*.dat.zlib")).unlink()
    assert f"it lacks {rocm_index.blas_kernel('gfx1100')}" in the_red_line(user.set_up("--use-python", python), SDK)


def test_a_file_deleted_after_init_is_caught(user):
    python = user.own_python(*WHOLE)
    user.machine.tell_the_runtime()
    assert "finds no GPU" in the_red_line(user.set_up("--use-python", python), "sanity/rocm/rocminfo")
    next(user.folder.glob("own/**/share/doc/README")).unlink()
    assert "it lacks share/doc/README" in the_red_line(user.set_up("--use-python", python), SDK)


def test_wheels_of_another_family(lab, user, tmp_path):
    index = rocm_index.Index(tmp_path / "mirror")
    rocm_index.add_rocm(index, STABLE, lab.sdk, family="gfx1151")
    rocm_index.add_torch(index, "2.10.0", STABLE, family=["gfx1151"])
    outcome = user.set_up(index=index.url, rocm_layout="per-family")
    assert "has no code for gfx1100" in the_red_line(outcome, TORCH)


def test_a_later_install_put_a_cpu_torch_in(lab, user):
    python = user.own_python(*WHOLE)
    user.install("--upgrade", "--find-links", lab.pypi.folder / "torch", "torch")
    assert "is a CPU build" in the_red_line(user.set_up("--use-python", python), TORCH)


@pytest.mark.parametrize(
    ("fault", "said"),
    [("memory fault", "SIGABRT"), ("crash in is_available", "SIGSEGV"), ("hang on exit", "hung on exit")],
)
def test_a_runtime_that_crashes_or_hangs(user, monkeypatch, fault, said):
    monkeypatch.setattr("planrun.steps.worker_process._EXIT_GRACE_SECONDS", 2)
    outcome = user.set_up("--use-python", user.own_python(*WHOLE), env={"STANDIN_FAULT": fault})
    assert said in the_red_line(outcome, TORCH)
