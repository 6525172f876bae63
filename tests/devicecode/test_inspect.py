"""`planrun inspect`, and the same check as `expect.device_code`."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from tests.devicecode.toolchains import hip_clang, tool
from tests.support import Project

pytestmark = pytest.mark.slow

# For gfx9 only: RDNA has no matrix-core instruction of this kind.
KERNEL_IR = """
target triple = "amdgcn-amd-amdhsa"
declare <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float, float, <4 x float>, i32, i32, i32)
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a) {
  %sum = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %a, <4 x float> undef, i32 0, i32 0, i32 0)
  store <4 x float> %sum, ptr addrspace(1) %out
  ret void
}
"""

EXPECTATIONS = {
    "there": ({"path": "six.hsaco", "archs": ["GFX90A", "gfx1201"], "fresh": False}, "passed", ""),
    "library": ({"path": "cuda.so", "archs": "sm_80 compute_90", "fresh": False}, "passed", ""),
    "anywhere": ({"path": "uneven.so", "archs": "gfx1100", "anywhere": True, "fresh": False}, "passed", ""),
    "absent": ({"path": "two.hsaco", "archs": "gfx90a gfx942"}, "failed", "no code for gfx942; it has gfx90a, gfx1100"),
    "one-module": ({"path": "uneven.so", "archs": "gfx1100"}, "failed", "section .hip_fatbin lacks gfx1100"),
    "ptx-is-not-sass": ({"path": "kernel.ptx", "archs": "sm_90"}, "failed", "no code for sm_90; it has compute_90"),
    "each-match": ({"path": "*.hsaco", "archs": "gfx942"}, "failed", "two.hsaco: no code for gfx942"),
    "host-only": ({"path": "plain.so", "archs": "sm_90"}, "failed", "it has no device code"),
    "no-file": ({"path": "*.cubin", "archs": "sm_90"}, "failed", "*.cubin does not exist"),
    "not-binary": ({"path": "plan.yaml", "archs": "sm_90"}, "failed", "plan.yaml: not a GPU binary"),
    "stale": ({"path": "two.hsaco", "archs": "gfx90a", "fresh": True}, "failed", "left from before"),
    "stale-by-default": ({"path": "two.hsaco", "archs": "gfx90a"}, "failed", "add `fresh: false`"),
    "misspelt": ({"path": "two.hsaco", "archs": "gfx-90a"}, "error", "not the name of an architecture"),
}


@pytest.fixture(scope="module")
def expected(samples, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("expect"))
    for name in ("six.hsaco", "two.hsaco", "cuda.so", "uneven.so", "kernel.ptx", "plain.so"):
        os.utime(shutil.copy(samples[name], project.folder), (0, 0))
    checks = [{"id": name, "run": "true", "expect": {"device_code": case[0]}} for name, case in EXPECTATIONS.items()]
    fresh = {"path": "new.co", "archs": "gfx90a", "fresh": True}
    checks.append({"id": "fresh", "run": "cp two.hsaco new.co", "expect": {"device_code": fresh}})
    built = {"device_code": {"path": "new.co", "archs": "gfx90a"}}
    checks.append({"id": "built-earlier", "needs": "fresh", "run": "true", "expect": built})
    return project.run(yaml.safe_dump({"checks": checks}))


@pytest.mark.parametrize("name", EXPECTATIONS)
def test_expect_device_code(expected, name):
    _, status, said = EXPECTATIONS[name]
    assert expected.statuses[name] == status, expected.steps[name]
    assert said in expected.steps[name]["message"]


def test_a_file_that_the_run_wrote_is_fresh(expected):
    assert expected.statuses["fresh"] == expected.statuses["built-earlier"] == "passed"


def test_the_targets_that_torchs_bundler_drops_go_red(project, monkeypatch):
    from torch._inductor import rocm_multiarch_utils

    hip_clang()
    clang = Path(tool("clang-22"))
    project.write("rocm/llvm/bin/clang", f'#!/bin/sh\nexec {clang} -nogpulib "$@"\n', executable=True)
    (project.folder / "rocm/llvm/bin/clang-offload-bundler").symlink_to(tool("clang-offload-bundler-22"))
    monkeypatch.setattr(rocm_multiarch_utils, "ROCM_HOME", str(project.folder / "rocm"))
    monkeypatch.setattr("torch.utils.cpp_extension.ROCM_HOME", str(project.folder / "rocm"))
    source, bundle = project.write("kernel.ll", KERNEL_IR), project.folder / "kernel.hsaco"
    archs = ["gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx1201"]
    assert rocm_multiarch_utils.compile_multiarch_bundle_from_llvm_ir(str(source), str(bundle), archs)
    wanted = {"path": bundle.name, "archs": archs, "fresh": False}
    step = {"id": "bundle", "run": "true", "expect": {"device_code": wanted}}
    outcome = project.run(yaml.safe_dump({"checks": [step]}))
    assert outcome.code == 1
    assert outcome.red_cases == ["bundle"]
    assert "no code for gfx1100, gfx1151, gfx1201; it has gfx90a, gfx942" in outcome.steps["bundle"]["message"]


def test_inspect_lists_machine_code_and_ptx_apart_with_no_tool(project, samples):
    outcome = project.planrun("inspect", samples["cuda.fatbin"], env={"PATH": ""})
    assert outcome.code == 0
    assert outcome.stdout.splitlines()[1:] == ["  machine code: sm_80, sm_90", "  PTX:          compute_90"]


def test_inspect_says_when_only_some_modules_have_an_architecture(project, samples):
    lines = project.planrun("inspect", samples["uneven.a"], "--modules").stdout.splitlines()
    assert lines[1] == "  machine code: gfx90a, gfx1100 (in 1 of 2)"
    assert lines[3] == "  the compressed offload bundle in b.o, section .hip_fatbin: gfx90a"


def test_inspect_as_json(project, samples):
    found = json.loads(project.planrun("inspect", samples["model.pt2"], "--json").stdout)
    assert found["archs"] == ["gfx90a", "gfx1100"]
    assert found["modules"][0]["place"] == ["model/data/aotinductor/model/kernel.hsaco"]


def test_inspect_exits_1_without_device_code(project, samples):
    outcome = project.planrun("inspect", samples["plain.so"])
    assert (outcome.code, outcome.stdout) == (1, f"{samples['plain.so']}: no device code\n")


@pytest.mark.parametrize(
    ("name", "said"),
    [("gone", "cannot be read"), (".", "is a folder"), ("empty", "is empty"), ("cut", "cut short or corrupt: entry")],
)
def test_inspect_exits_2_on_a_bad_file(project, samples, name, said):
    project.write("empty", "")
    (project.folder / "cut").write_bytes(samples["two.hsaco"].read_bytes()[:6000])
    outcome = project.planrun("inspect", name)
    assert outcome.code == 2
    assert said in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1
