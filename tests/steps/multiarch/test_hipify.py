"""`hipify` with torch's real translators. ROCm's side runs in this process, on a CPU build posing as ROCm's."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from planrun.worker.protocol import TaskFailed
from tests.steps.checks.running import make_task
from tests.steps.shared_imports import sharing_the_import_of
from tests.support import Project

pytestmark = pytest.mark.slow

TYPES = "// types\nCUresult r; CUfunction f; CUdeviceptr p;"
CASES = {
    "wrapper": ({"code": TYPES, "equals": "// types\nhipError_t r; hipFunction_t f; hipDeviceptr_t p;"}, "passed", ""),
    "file": ({"file": "src/k.cu", "contains": ["hipLaunchKernelGGL", '"inc/types_hip.cuh"']}, "passed", "file"),
    "driver": ({"kernel_driver": True, "contains": "hipModuleLaunchKernel"}, "passed", "warp size 32"),
    "lacks": ({"code": TYPES, "contains": "hipStream_t"}, "failed", "lacks 'hipStream_t'"),
    "once": ({"code": "cub::Sum s;", "idempotent": False, "equals": "hipcub::Sum s;"}, "passed", ""),
    "gone": ({"file": "gone.cu"}, "error", "gone.cu does not exist"),
    "latin": ({"file": "latin.cu"}, "error", "is not UTF-8"),
}

# These run in this process, since each worker takes half a second to import the translator.
WRONG_TEXTS = {
    "still holds 'CU'": {"code": TYPES + " CUnknown u;", "not_contains": ["CU"]},
    "not the expected text": {"code": TYPES, "equals": TYPES},
    "nothing was translated": {"code": "int x;", "not_contains": ["CUresult"]},
    "a second pass changes the translation": {"code": "cub::Sum s;"},
}


@pytest.fixture(scope="module")
def project_with_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hipify"))
    project.write("src/k.cu", '#include "inc/types.cuh"\n__global__ void k() {}\nvoid f() { k<<<1, 1>>>(); }\n')
    project.write("src/inc/types.cuh", "#pragma once\nusing Stream = cudaStream_t;\n")
    (project.folder / "latin.cu").write_bytes(b"// caf\xe9\n")
    checks = [{"id": name, "hipify": case[0]} for name, case in CASES.items()]
    checks.append(
        {"id": "shown", "needs": ["file"], "run": 'cat "$(dirname ${{ steps.file.path }})"/inc/*_hip.cuh > h'}
    )
    with sharing_the_import_of("torch._inductor.codegen.aoti_hipify_utils"):
        return project, project.run_with_torch(yaml.safe_dump({"checks": checks}))


@pytest.mark.parametrize("name", CASES)
def test_verdicts(project_with_run, name):
    step = project_with_run[1].steps[name]
    assert step["status"] == CASES[name][1], step
    assert CASES[name][2] in step["message"]


def test_headers_are_translated_in_a_copy(project_with_run):
    folder = project_with_run[0].folder
    assert "hipStream_t" in (folder / "h").read_text()
    assert sorted(file.name for file in (folder / "src").rglob("*.*")) == ["k.cu", "types.cuh"]


def test_one_source_is_needed(project):
    outcome = project.validate("checks:\n  - hipify: {code: x, kernel_driver: true}\n")
    assert outcome.code == 2
    assert "give one of `code`, `file` and `kernel_driver: true`" in outcome.text


def translate(folder, **settings):
    defaults = {"translator": "wrapper", "kernel_driver": False, "contains": [], "not_contains": [], "idempotent": True}
    task = make_task("hipify", {**defaults, **settings}, "rocm", folder)
    return importlib.import_module("planrun.worker.multiarch.hipify").run(task)


@pytest.mark.parametrize("said", WRONG_TEXTS)
def test_a_wrong_text_fails(tmp_path, said):
    with pytest.raises(TaskFailed, match=said):
        translate(tmp_path, **WRONG_TEXTS[said])


@pytest.fixture
def as_rocm(monkeypatch):
    import torch
    from torch._inductor.codegen.common import get_device_op_overrides
    from torch._inductor.codegen.cuda import device_op_overrides

    get_device_op_overrides("cuda")

    def pretend(arch, warp_size, torch_believes):
        monkeypatch.setattr(torch.version, "hip", "7.1.0")
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        properties = SimpleNamespace(gcnArchName=arch, warp_size=warp_size)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
        monkeypatch.setattr(device_op_overrides, "get_warp_size", lambda device: torch_believes)

    return pretend


@pytest.mark.parametrize(("arch", "size"), [("gfx90a", 64), ("gfx1151", 32)])
def test_on_rocm_the_warp_size_must_be_the_devices(as_rocm, tmp_path, arch, size):
    as_rocm(arch, size, torch_believes=size)
    passed = translate(tmp_path / "right", kernel_driver=True)
    assert f"{size}*numWarps" in Path(passed.outputs["path"]).read_text()
    as_rocm(arch, size, torch_believes=96 - size)
    with pytest.raises(TaskFailed, match=f"warps of {96 - size} threads, but {arch}'s have {size}"):
        translate(tmp_path / "wrong", kernel_driver=True)


def test_only_rocm_may_and_must_translate_wrappers_unasked(as_rocm, monkeypatch, tmp_path):
    from torch._inductor.codegen import aoti_hipify_utils as utils

    real = utils.maybe_hipify_code_wrapper
    monkeypatch.setattr(utils, "maybe_hipify_code_wrapper", lambda code, force=False: real(code, True))
    with pytest.raises(TaskFailed, match="not ROCm's, yet it translates"):
        translate(tmp_path, code=TYPES)
    as_rocm("gfx90a", 64, 64)
    monkeypatch.setattr(utils, "maybe_hipify_code_wrapper", lambda code, force=False: real(code) if force else code)
    with pytest.raises(TaskFailed, match="does not translate wrappers by itself"):
        translate(tmp_path, code=TYPES)
