"""plans/multiarch.yaml. CI also runs all of it, with every compiler required."""

import os
from pathlib import Path

import pytest
import yaml

from tests.standins.machine import StandInMachine
from tests.support import ROOT


def test_ids_and_tags_start_with_the_kind():
    checks = yaml.safe_load((ROOT / "plans" / "multiarch.yaml").read_text(encoding="utf-8"))["checks"]
    for check in checks:
        (kind,) = {"compile", "hipify", "aoti"} & set(check)
        assert check["id"].startswith(kind)
        assert check["tags"][0] == kind


@pytest.mark.slow
@pytest.mark.skipif(Path("/opt/rocm").exists(), reason="needs a machine with no hipRTC of its own")
@pytest.mark.parametrize(("optional", "status", "code"), [("true", "skipped", 5), ("false", "error", 1)])
def test_a_missing_compiler_is_named_and_is_never_a_pass(lab, tmp_path, optional, status, code):
    user = lab.user(tmp_path)
    python = user.own_python("torch", index=lab.pypi.url)
    arguments = ["--backend", "cpu", "--use-python", python, "--out", "out", "--var", f"optional={optional}"]
    env = {"PATH": os.defpath, "ROCM_PATH": "", "ROCM_HOME": ""}
    outcome = user.planrun("run", "multiarch", "-k", "compile-hiprtc", *arguments, env=env)
    assert (outcome.statuses["compile-hiprtc"], outcome.code) == (status, code), outcome
    assert "hiprtc was not found" in outcome.steps["compile-hiprtc"]["message"]


@pytest.mark.parametrize(
    ("backend", "arch", "shown"),
    [
        ("rocm", "gfx942", ["hipcc --offload-arch=gfx942 --genco", "archs: [gfx90a gfx942]"]),
        ("rocm", "gfx1201", ["hipcc --offload-arch=gfx1201 --genco", "archs: [gfx1200 gfx1201]"]),
        ("cuda", "sm_120", ["nvcc -gencode=arch=compute_120,code=sm_120 -fatbin"]),
        ("xpu", "", ["--target=spirv64", "icpx -fsycl"]),
    ],
)
def test_a_dry_run_shows_each_backends_commands(project, backend, arch, shown):
    outcome = project.planrun("run", "multiarch", "--dry-run", "--backend", backend, "--var", f"gpu_arch={arch}")
    assert outcome.code == 0, outcome
    assert [words for words in shown if words not in outcome.stdout] == []


def test_aoti_runs_on_each_card_with_that_cards_own_relatives(project):
    StandInMachine(project.folder / "machine").add_amd("gfx942", "gfx1201").attach(project)
    shown = project.planrun("run", "multiarch", "--dry-run", "-k", "aoti[mode=package]").stdout
    first, _, second = shown.partition("aoti[mode=package,gpu=1]")
    assert "archs: [gfx90a gfx942]" in first and "archs: [gfx1200 gfx1201]" in second
