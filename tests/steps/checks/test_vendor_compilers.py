"""Whole files through the real nvcc and hipcc. tests/rocm_runtime also runs what hipcc makes."""

import shutil
import sys

import pytest
import yaml

from planrun.backends import BACKENDS, sysfs
from planrun.host.environment import Environment
from planrun.steps.checks import kernel
from planrun.worker.checks import gpu_kernel
from planrun.worker.protocol import TaskError, TaskFailed
from tests.steps.checks.running import HERE, assert_ended, make_task, need_host_compiler, run_file
from tests.support import need

pytestmark = pytest.mark.slow

KERNEL = "__global__ void k(float* x) { *x = 1; }"
PROGRAM = yaml.safe_load((HERE / "wrong_whole_files.yaml").read_text(encoding="utf-8"))["checks"][0]["kernel"]
REAL = {each["id"]: each["kernel"] for each in yaml.safe_load((HERE / "real_source.yaml").read_bytes())["checks"]}
COMPILERS = {"cuda": ("nvcc", "sm_90"), "rocm": ("hipcc", "gfx90a")}


@pytest.mark.parametrize(
    ("code", "flags", "refusal", "expected"),
    [
        (KERNEL, [], "hiprtc: cannot open libhiprtc-builtins", False),
        (f"#include <cuda_fp16.h>\n#include <hip/hip_runtime.h>\n{KERNEL}", [], "cannot open cuda_fp16.h", False),
        (f'#include "plain.h"\n// main() calls k<<<1, 1>>>\n{KERNEL}', [], "", False),
        (f"{KERNEL} int main() {{}}", [], "", True),
        (f"{KERNEL} void go() {{ hipLaunchKernelGGL(k, 1, 1, 0, 0, nullptr); }}", [], "", True),
        (f'{KERNEL}\n#include "launches.h"', [], "", True),
        (f"#include <vector>\n{KERNEL}", [], "", True),
        (f"{KERNEL} int helper();", [], "host functions are not allowed in JIT mode", True),
        (KERNEL, [], 'identifier "INFINITY" is undefined', True),
        (KERNEL, [], 'identifier "INFINTY" is undefined', False),
        (KERNEL, ["-O3"], "unrecognized option -O3", True),
    ],
)
def test_only_a_source_that_needs_the_whole_compiler_gets_a_second_try(tmp_path, code, flags, refusal, expected):
    (tmp_path / "plain.h").write_text("#define TILE 16")
    (tmp_path / "launches.h").write_text("void go() { k<<<1, 1>>>(nullptr); }")
    settings = {"code": code, "flags": flags, "include_dirs": [str(tmp_path)]}
    assert gpu_kernel.needs_offline_compiler(settings, refusal) is expected


class Step:
    """As much of a step as the search for a compiler reads."""

    os, value = "linux", {"flags": []}

    def __init__(self, path):
        self.env = Environment({"PATH": path})


def compile_for(backend, folder, monkeypatch, path, **changes):
    monkeypatch.setattr(gpu_kernel, "architecture", lambda device: COMPILERS[backend][1])
    monkeypatch.setattr(sysfs, "ROOT", folder)
    compiler = kernel._device_compiler(Step(path), BACKENDS[backend], [str(folder)])
    settings = {**PROGRAM, "flags": [], "include_dirs": [str(folder)], "device_compiler": compiler, **changes}
    folder.mkdir()
    return gpu_kernel.compile_device_code(make_task("kernel", settings, backend, folder), None)


def folder_of(name):
    return need(shutil.which(name), name).rpartition("/")[0]


@pytest.mark.skipif(sys.platform == "win32", reason="the compilers are Linux's")
@pytest.mark.parametrize("backend", COMPILERS)
def test_the_module_holds_the_kernel_under_the_symbol_given(tmp_path, monkeypatch, backend):
    path = folder_of(COMPILERS[backend][0])
    module, symbol = compile_for(backend, tmp_path / "a földer (x86)", monkeypatch, path)
    assert "3addIfEEvPT_i" in symbol
    assert f"{symbol}\0".encode() in module
    assert b"planrun_signature\0" in module
    with pytest.raises(TaskFailed, match=r"code\.cu[(:]4\b.*onne"):
        compile_for(backend, tmp_path / "typo", monkeypatch, path, defines={"ONE": "onne"})


@pytest.mark.skipif(sys.platform == "win32", reason="the compilers are Linux's")
@pytest.mark.parametrize(
    ("backend", "check", "name"),
    [
        ("cuda", "torch-bfloat16", "8activateIN3c108BFloat16"),
        ("cuda", "torch-cub", "8row_sumsIN3c104Half"),
        ("cuda", "pairs-bfloat16", "5pairsI14__nv_bfloat162"),
        ("cuda", "launcher-of-the-same-name", "5scalePff"),
        *((backend, "by-value", "4lineIf") for backend in COMPILERS),
    ],
)
def test_real_source_compiles_at_the_first_try(tmp_path, monkeypatch, capsys, backend, check, name):
    settings = {"defines": {}, **REAL[check]}
    if "file" in settings:
        settings["code"] = (HERE / settings["file"]).read_text(encoding="utf-8")
    _, symbol = compile_for(backend, tmp_path / "build", monkeypatch, folder_of(COMPILERS[backend][0]), **settings)
    assert name in symbol
    assert "Now with them" not in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="the compilers are Linux's")
def test_a_kernel_that_needs_more_of_torch_gets_its_real_headers(tmp_path, monkeypatch):
    code = "#include <ATen/core/TensorAccessor.h>\n__global__ void k(at::DefaultPtrTraits<float>::PtrType x) {}"
    assert compile_for("cuda", tmp_path / "build", monkeypatch, folder_of("nvcc"), code=code, name="k")[1] == "_Z1kPf"


@pytest.mark.parametrize("backend", COMPILERS)
def test_a_missing_compiler_is_an_error(tmp_path, monkeypatch, backend):
    with pytest.raises(TaskError, match=f"{COMPILERS[backend][0]} was not found in .* or PATH"):
        compile_for(backend, tmp_path / "build", monkeypatch, str(tmp_path))


@pytest.mark.skipif(sys.platform == "win32", reason="the compilers are Linux's")
def test_nvcc_gets_no_folder_that_its_shell_would_interpret(tmp_path, monkeypatch):
    with pytest.raises(TaskError, match="nvcc would have a shell interpret"):
        compile_for("cuda", tmp_path / "$HOME", monkeypatch, folder_of("nvcc"))


def test_wrong_programs_go_red(tmp_path):
    need_host_compiler()
    outcome = run_file(tmp_path, HERE / "wrong_whole_files.yaml")
    assert_ended(outcome, "misses-the-last", "failed", "x[63] is")
    assert_ended(outcome, "misfit", "error", "is a pointer to float64, but x is a tensor of float32")
    assert_ended(outcome, "typo", "failed", "onne")
    assert_ended(outcome, "no-such-kernel", "failed", "subtract")
