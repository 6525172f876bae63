"""A CUDAExtension folder as its author left it, on any backend, and the limits of that on cpu."""

import pytest
import yaml

from planrun.worker.emulator.extension import _device_words
from planrun.worker.emulator.host_source import apply_edits
from tests.steps.checks.running import BACKEND, HERE, assert_ended, hasty_env, need_host_compiler, only_on_cpu, run_file
from tests.support import Project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    need_host_compiler(python_headers=True)
    env = hasty_env(tmp_path_factory.mktemp("compiler"))
    return run_file(tmp_path_factory.mktemp("a földer (x86)"), HERE / "unchanged_extension.yaml", env=env)


def test_its_kernels_are_checked_and_not_its_code_for_the_cpu(unchanged):
    for step in ("float", "half", "operator"):
        assert_ended(unchanged, step, "passed")
    assert_ended(unchanged, "misses-the-last", "failed", "result differs from its reference")
    assert_ended(unchanged, "block-too-large", "failed", "error: invalid")


def test_what_only_a_gpu_can_check_is_an_error_on_cpu(unchanged):
    if BACKEND == "cpu":
        assert_ended(unchanged, "own-path-for-the-cpu", "error", "the right answer, but launched no kernel")
        assert_ended(unchanged, "assembly", "error", "the cpu backend cannot emulate inline assembly")
    else:
        assert_ended(unchanged, "own-path-for-the-cpu", "passed")


SETUP = """
    from setuptools import setup
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension
    flags = ["--use_fast_math", "-D", "ANSWER=warpSize"]
    extension = CUDAExtension("m", ["m.cu"], extra_compile_args=flags, libraries=["cuda"])
    setup(name="m", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
MODULE = """#include <Python.h>
    %s
    __global__ void k(long* out) { *out = ANSWER; %s }
    static PyObject* lanes(PyObject*, PyObject*) {
      long out = 0;
      k<<<1, 1>>>(&out);
      return PyLong_FromLong(out);
    }
    PyMODINIT_FUNC PyInit_m() {
      static PyMethodDef methods[] = {{"lanes", lanes, METH_NOARGS, nullptr}, {}};
      static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "m", nullptr, -1, methods};
      return PyModule_Create(&definition);
    }
"""
STREAM = "#include <c10/cuda/CUDAStream.h>"
CASES = {
    "wide-warps-and-openmp": ("#include <hip/hip_runtime.h>\n#include <omp.h>", "omp_lock_t lock;", "passed", ""),
    "typo": ("", "__syncthread();", "failed", "m.cu:3:"),
    "cub": ("#include <cub/cub.cuh>", "cub::WarpReduce<int> sum;", "error", "cannot emulate CUB"),
    "header-of-torchs": ("#include <ATen/cuda/CUDADataType.h>", "", "error", "emulate what is in <ATen/cuda/"),
    "name-of-torchs": (STREAM, "at::cuda::getCurrentCUDABlasHandle();", "error", "torch's getCurrentCUDABlasHandle"),
    "typo-in-a-name-of-torchs": (STREAM, "at::cuda::getCurentCUDAStream();", "failed", "getCurentCUDAStream"),
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    need_host_compiler(python_headers=True)
    project = Project(tmp_path_factory.mktemp("small"))
    for name, (include, statement, _, _) in CASES.items():
        project.write(f"{name}/setup.py", SETUP)
        project.write(f"{name}/m.cu", MODULE % (include, statement))
    checks = [
        {"id": name, "extension": {"path": name, "call": "m.lanes", "equals": {"result": "64"}}} for name in CASES
    ]
    return project.run_with_torch(yaml.safe_dump({"checks": checks}), "--var", "gpu_arch=gfx942")


@only_on_cpu
@pytest.mark.parametrize("name", CASES)
def test_a_limit_of_the_emulator_is_told_from_a_typo(small, name):
    assert_ended(small, name, *CASES[name][2:])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x.is_cuda() && p->is_cuda() && x.type().is_cuda()", "x.is_cpu() && p->is_cpu() && x.is_cpu()"),
        ("x.cuda().to(torch::kCUDA).to(torch::kCPU)", "x.cpu().to(torch::kCPU).to(torch::kCPU)"),
        ('torch::Device d("cuda:0"); x.to("cuda")', 'torch::Device d("cpu"); x.to("cpu")'),
        ("TORCH_LIBRARY_IMPL(n, AutogradCUDA, m)", "TORCH_LIBRARY_IMPL(n, AutogradCPU, m)"),
        (
            'm.impl("f", at::kCPU, &a); m.impl("f", dispatch(DispatchKey::CUDA, &b));',
            'm.impl("f", at::kCUDA, &a); m.impl("f", dispatch(DispatchKey::CPU, &b));',
        ),
        ('bool is_cuda; puts("x.is_cuda()"); // kCUDA', None),
    ],
)
def test_the_gpu_s_tensors_become_the_cpu_s(code, expected):
    assert apply_edits(code, _device_words(code)) == (expected or code)
