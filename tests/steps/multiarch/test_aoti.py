"""How `aoti` goes red. The shipped plan's run in CI has the green builds.

With no GPU here, the kernel checks get real binaries, and the checks of ROCm's projects get torch's real generators.
"""

import importlib
import os
import shutil
import sys
from types import SimpleNamespace

import pytest
import yaml

from planrun.errors import StepFailed
from planrun.steps.multiarch.aoti import verify_kernels
from planrun.worker.protocol import TaskError, TaskFailed
from tests.steps.checks.running import hasty_compiler, make_task, need_host_compiler
from tests.steps.shared_imports import sharing_the_import_of
from tests.support import Project, need

pytestmark = pytest.mark.slow

MODEL = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return RESULT

def make_model():
    return Model(), (torch.randn(5),)
"""
TWO_FACED = MODEL.replace("RESULT", "x + (1.5 if torch.compiler.is_exporting() else 1.0)")
# torch has a function for this sum, so it generates no kernel, and there is less to compile.
WITHOUT_A_KERNEL = MODEL.replace("RESULT", "x.cumsum(0) if torch.compiler.is_exporting() else x")
# Headers for one build are not worth precompiling, and each vector extension would have a trial build.
LESS_WORK = """
from torch._inductor import config
config.aot_inductor.precompile_headers = config.cpp.vec_isa_ok = False
"""
CASES = {
    "package": ({"model": "two_faced.py"}, "failed", "outputs[0] differs from its reference in 5 of 5"),
    "cpp": ({"model": "no_kernel.py", "mode": "cpp_only"}, "failed", "with eager, outputs[0] differs"),
    "pair": ({"model": "pair.py", "mode": "standalone"}, "error", "returns exactly one"),
    "nothing": ({"model": "nothing.py"}, "error", "returns no tensor"),
    "no-maker": ({"model": "no_maker.py"}, "error", "defines no make_model()"),
    "bad-maker": ({"model": "bad_maker.py"}, "error", "must return a torch.nn.Module and a tuple"),
    "gone": ({"model": "gone.py"}, "error", "gone.py does not exist"),
}


def aoti_task():
    """Imported late, since it imports torch."""
    return importlib.import_module("planrun.worker.multiarch.aoti")


def need_cmake():
    need(shutil.which("cmake", path=os.path.dirname(sys.executable)) or shutil.which("cmake"), "CMake")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler(python_headers=True)
    need_cmake()
    project = Project(tmp_path_factory.mktemp("aoti"))
    project.write("two_faced.py", TWO_FACED + LESS_WORK)
    project.write("no_kernel.py", WITHOUT_A_KERNEL + LESS_WORK)
    project.write("pair.py", MODEL.replace("RESULT", "x + 1, x + 2"))
    project.write("nothing.py", MODEL.replace("RESULT", "None"))
    project.write("no_maker.py", "")
    project.write("bad_maker.py", "def make_model(): return 1\n")
    checks = [{"id": name, "aoti": case[0]} for name, case in CASES.items()]
    with sharing_the_import_of("torch._inductor.compile_fx"):
        outcome = project.run_with_torch(
            yaml.safe_dump({"checks": checks}), env={"CXX": hasty_compiler(project.folder)}
        )
    assert not (project.folder / "__pycache__").exists()
    return outcome


@pytest.mark.parametrize("name", CASES)
def test_verdicts(outcome, name):
    assert outcome.statuses[name] == CASES[name][1], outcome.steps[name]
    assert CASES[name][2] in outcome.steps[name]["message"]


def test_impossible_settings_are_plan_errors(project):
    outcome = project.validate("""
        checks:
          - aoti: {mode: standalone, embed_kernel_binary: false}
          - aoti: {archs: gfx90a, emit_multi_arch_kernel: false}
          - aoti: {archs: mi300}
    """)
    assert outcome.code == 2
    for said in ("cannot be false", "`archs` needs `emit_multi_arch_kernel`", "'mi300' is not the name"):
        assert said in outcome.text


def verify(samples, backend, files, archs, embedded=False):
    step = SimpleNamespace(backend=backend, outputs={})
    settings = {"emit_multi_arch_kernel": True, "embed_kernel_binary": embedded}
    return verify_kernels(step, settings, [samples[name] for name in files.split()], archs.split())


@pytest.mark.parametrize(
    ("backend", "files", "archs", "embedded", "said"),
    [
        ("rocm", "plain.so two.hsaco zstd3.hsaco", "gfx90a gfx1100", False, "2 .hsaco files with gfx90a, gfx1100"),
        ("rocm", "hip.so", "gfx1100", True, "1 embedded kernel with gfx90a, gfx1100"),
        ("cuda", "plain.so cuda.fatbin", "sm_90", False, "1 .fatbin file with compute_90, sm_80, sm_90"),
        ("xpu", "plain.so kernel.spv", "spirv", False, "1 .spv file with spirv"),
    ],
)
def test_kernels_that_are_right(samples, backend, files, archs, embedded, said):
    assert verify(samples, backend, files, archs, embedded) == said


@pytest.mark.parametrize(
    ("backend", "files", "archs", "embedded", "said"),
    [
        ("rocm", "plain.so six.hsaco two.hsaco", "gfx90a gfx942", False, "two.hsaco: no code for gfx942"),
        ("rocm", "uneven.so", "gfx90a gfx1100", True, "lacks gfx1100"),
        ("rocm", "plain.so object.hsaco", "gfx1151", False, "holds a bare AMD code object"),
        ("cuda", "plain.so sm80.cubin", "sm_80", False, "holds sm80.cubin, not a .fatbin"),
        ("cuda", "plain.so", "sm_90", True, "plain.so holds no device code"),
        ("cuda", "cuda.so", "sm_90", False, "the package holds no kernel files"),
        ("cuda", "cuda.so cuda.fatbin", "sm_90", True, "cuda.fatbin ships as a file"),
    ],
)
def test_kernels_that_are_wrong(samples, backend, files, archs, embedded, said):
    with pytest.raises(StepFailed, match=said):
        verify(samples, backend, files, archs, embedded)


def generate_project(folder):
    from torch.export.experimental import _utils

    (folder / "CMakeLists.txt").write_text(_utils._get_make_file("model", ["m"], "cuda"))
    (folder / "main.cpp").write_text(_utils._get_main_cpp_file("model", ["m"], {"m": 1}, "cuda"))


def test_on_rocm_the_generated_project_must_not_need_cuda(tmp_path, monkeypatch):
    import torch

    require_no_cuda = aoti_task().require_no_cuda
    generate_project(tmp_path)
    with pytest.raises(TaskFailed, match=r"CMakeLists.txt needs CUDA: find_package\(CUDA REQUIRED\)"):
        require_no_cuda(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text("# not find_package(CUDA)\n")
    with pytest.raises(TaskFailed, match=r"main.cpp needs CUDA: #include <cuda.h>"):
        require_no_cuda(tmp_path)
    monkeypatch.setattr(torch.version, "hip", "7.1.0")
    generate_project(tmp_path)
    require_no_cuda(tmp_path)
    assert "hip::host" in (tmp_path / "CMakeLists.txt").read_text()


def task_for(backend, folder="", **settings):
    defaults = {"mode": "package", "emit_multi_arch_kernel": True, "embed_kernel_binary": False, "archs": []}
    return make_task("aoti", {**defaults, **settings}, backend, folder)


def test_what_a_release_lacks_is_named(monkeypatch):
    import torch
    from torch.export import experimental

    aoti = aoti_task()

    def lack(backend, **settings):
        task = task_for(backend, **settings)
        return aoti._why_unsupported(task, aoti._configs(task))

    monkeypatch.setattr(torch.version, "cuda", "12.4")
    assert "need CUDA 12.6" in lack("cuda")
    assert lack("cuda", emit_multi_arch_kernel=False) is None
    assert "only with multi-arch" in lack("cuda", mode="standalone", emit_multi_arch_kernel=False)
    assert lack("rocm") is None
    assert lack("cpu", mode="standalone") is None
    monkeypatch.delattr(experimental, "_ExportPackage")
    assert "has no standalone exporter" in lack("cpu", mode="standalone")
    assert "has no aot_inductor.later" in aoti._why_unsupported(task_for("cpu"), {"aot_inductor.later": True})
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "has no multi-arch kernels for ROCm" in lack("rocm")


def test_torch_is_asked_for_the_gpus_own_architecture_and_the_others(monkeypatch):
    from torch._inductor.rocm_multiarch_utils import get_rocm_target_archs
    from torch.utils.cpp_extension import _get_cuda_arch_flags

    for name in ("PYTORCH_ROCM_ARCH", "TORCH_CUDA_ARCH_LIST"):
        monkeypatch.setenv(name, "stale")
    ask = aoti_task()._ask_for_archs
    assert (
        ask(task_for("rocm", archs=["gfx90a", "gfx942"]), "gfx942") == get_rocm_target_archs() == ["gfx942", "gfx90a"]
    )
    assert ask(task_for("cuda", archs=["compute_120"]), "sm_90") == ["sm_90", "compute_120"]
    assert ask(task_for("xpu"), "") == ["spirv"]
    assert ask(task_for("xpu", emit_multi_arch_kernel=False), "") == ask(task_for("cpu"), "") == []
    assert {"-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_120,code=compute_120"} <= {
        *_get_cuda_arch_flags()
    }


def test_no_comparison_passes_on_nothing():
    import torch

    compare, one = aoti_task().compare, torch.ones(3)
    assert compare([one + 1e-5], [one], None, None) == pytest.approx(1e-5, rel=0.01)
    assert compare([one + 0.5], [one], 0, 0.6) == 0.5
    assert compare([one[:0], one * 1j], [one[:0], one * 1j], None, None) == 0
    large = torch.tensor([2**60, 2**60 + 1]).to(torch.uint64)
    for built, eager, said in [
        ([one.half()], [one], "is float16, not float32"),
        ([one, one], [one, one[:0]], "shape"),
        ([one + 3e-4], [one], "differs"),
        ([large[:1]], [large[1:]], "differs"),
        ([one], [one, one], "returns 1 tensors"),
        ([one[:0]], [one[:0]], "empty"),
        ([one / 0], [one / 0], "not finite"),
        ([one * torch.nan], [one], "is not finite in 3"),
        ([one[:1]], [one], "shape"),
        ([one.long() + 1], [one.long()], "differs"),
    ]:
        with pytest.raises(TaskFailed, match=said):
            compare(built, eager, None, None)


def test_a_missing_old_or_failing_cmake_is_named(project, monkeypatch):
    need_cmake()
    build = aoti_task().build_with_cmake
    task = task_for("cpu", project.folder)
    with pytest.raises(TaskFailed, match="CMake's configuration exited with code 1: CMake Error: The source directory"):
        build(task, project.folder)
    old = project.write("cmake", "#!/bin/sh\necho cmake version 3.25.1\n", executable=True)
    for found, said in ((str(old), "is version 3.25, and"), (None, "cmake was not found")):
        monkeypatch.setattr(shutil, "which", lambda name, path=None, found=found: found)
        with pytest.raises(TaskError, match=said):
            build(task, project.folder)
