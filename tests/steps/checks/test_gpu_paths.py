"""What only a GPU's torch does, on a CPU build that stands in for one. hipRTC and torch's launcher are real."""

import ctypes
import os
import struct
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
import yaml
from torch.cuda import _utils

from planrun.resources import WORKER_DIR
from planrun.worker.arguments import Geometry
from planrun.worker.checks import build_environment, gpu_kernel
from planrun.worker.checks import torch as torch_check
from planrun.worker.protocol import TaskError, TaskFailed
from planrun.worker.signature import with_signature_kernel
from tests.devicecode.toolchains import hiprtc
from tests.steps.checks.running import HERE, fields_of, make_task, only_on_cpu

pytestmark = [pytest.mark.slow, only_on_cpu]


@pytest.fixture
def task(tmp_path):
    return make_task("checks.torch", {}, "rocm", tmp_path, gpu_arch="gfx1151", cores=3)


@pytest.fixture
def rocm(monkeypatch):
    """Makes torch a ROCm build that sees a gfx1151, and gives the means to change torch.cuda further."""

    def change(**answers):
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    monkeypatch.setattr(torch.version, "hip", "7.13.26162")
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor)
    change(is_available=True, device_count=1, get_device_name="Radeon 8060S", get_arch_list=["gfx1100", "gfx1151"])
    change(get_device_properties=SimpleNamespace(gcnArchName="gfx1151:xnack-"))
    return change


def test_a_rocm_build_names_its_gpu_and_its_versions(task, rocm):
    passed = torch_check.run(task)
    assert passed.outputs == {"version": torch.__version__, "device": "Radeon 8060S", "arch": "gfx1151"}
    assert task.versions["torch.hip"] == "7.13.26162"


def test_a_gpu_that_the_runtime_cannot_name_computes_all_the_same(task, rocm):
    rocm(get_device_name=" ")
    assert torch_check.run(task).message.endswith("computes on an unnamed GPU (gfx1151)")


@pytest.mark.parametrize("built_for", ["gfx11-generic", "amdgcnspirv"])
def test_generic_code_serves_its_family_and_an_override_is_told(task, rocm, built_for):
    rocm(get_arch_list=[built_for])
    task.gpu_arch = "gfx1150"
    assert torch_check.run(task).message.endswith("(gfx1151), though the GPU under test is gfx1150")


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"is_available": False}, "sees no GPU: AssertionError: Torch not compiled"),
        ({"get_arch_list": ["gfx942", "gfx12-generic"]}, "no code for gfx1151; it was built for gfx942, gfx12-generic"),
    ],
)
def test_a_gpu_that_torch_cannot_use_fails(task, rocm, answers, message):
    rocm(**answers)
    with pytest.raises(TaskFailed, match=message):
        torch_check.run(task)


def test_wrong_arithmetic_on_the_second_gpu_fails(task, rocm, monkeypatch):
    rocm(device_count=2)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor.clamp(max=998) if device.index else tensor)
    with pytest.raises(TaskFailed, match=r"999 \* 2 \+ 1 gave 1997.0, and 1 of 1000"):
        torch_check.run(task)


@pytest.mark.parametrize(("backend", "title"), [("rocm", "ROCm"), ("cuda", "CUDA"), ("xpu", "XPU")])
def test_another_backends_build_fails(task, monkeypatch, backend, title):
    monkeypatch.setattr(torch.version, "cuda", None)
    task.backend = fields_of(backend)
    with pytest.raises(TaskFailed, match=f"is a CPU build, and this backend needs a {title} build"):
        torch_check.run(task)


def test_xpu_is_asked_through_its_own_module(task, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(torch.version, "xpu", "20250302")
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor)
    task.backend = fields_of("xpu")
    with pytest.raises(TaskFailed, match="sees no GPU"):
        torch_check.run(task)
    gpu = SimpleNamespace(is_available=lambda: True, device_count=lambda: 1, get_device_name=lambda index: "Arc B580")
    monkeypatch.setattr(torch, "xpu", gpu)
    assert torch_check.run(task).outputs["device"] == "Arc B580"


@pytest.mark.parametrize(("inherited", "expected"), [({}, "gfx1151"), ({"PYTORCH_ROCM_ARCH": "gfx942"}, "gfx942")])
def test_a_rocm_extension_is_built_for_the_gpu_present_unless_told_otherwise(
    task, monkeypatch, request, inherited, expected
):
    from torch.utils import cpp_extension  # before torch is changed, since it keeps what it finds

    request.getfixturevalue("rocm")
    monkeypatch.setattr(cpp_extension, "ROCM_HOME", "/sdk")
    monkeypatch.setattr(os, "environ", dict(inherited))
    build_environment.configure_build(task, torch.device("cuda", 0))
    assert os.environ == {"MAX_JOBS": "3", "PYTORCH_ROCM_ARCH": expected, "ROCM_HOME": "/sdk"}


@pytest.mark.parametrize(("built_for", "expected"), [("sm_120", "12.0"), ("sm_90", None)])
def test_a_cuda_extension_is_built_for_the_gpu_present_if_torch_knows_it(task, monkeypatch, built_for, expected):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(major=12, minor=0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: [built_for])
    monkeypatch.setattr(os, "environ", {"PYTORCH_NVCC": "ccache nvcc"})
    task.backend = fields_of("cuda")
    build_environment.configure_build(task, torch.device("cuda", 0))
    assert os.environ.get("TORCH_CUDA_ARCH_LIST") == expected


@pytest.fixture
def on_windows(monkeypatch):
    """Gives torch's build module, with the worker taking this system for Windows."""
    from torch.utils import cpp_extension  # before torch is changed, since it keeps what it finds

    monkeypatch.setattr(build_environment, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(cpp_extension, "shlex", cpp_extension.shlex)
    monkeypatch.setattr(os, "environ", {})
    return cpp_extension


@pytest.mark.parametrize(
    ("inherited", "expected"), [("", ""), ("C:/VC;", "C:/VC;C:/Program Files/Python/Include;/my venv/rocm/include")]
)
def test_hip_on_windows_finds_a_python_and_a_rocm_whose_paths_have_a_space(
    task, monkeypatch, on_windows, rocm, inherited, expected
):
    for name, value in {"ROCM_HOME": "/my venv/rocm", "IS_HIP_EXTENSION": True, "_TORCH_PATH": "/torch"}.items():
        monkeypatch.setattr(on_windows, name, value)
    monkeypatch.setattr(build_environment.sysconfig, "get_path", lambda name: "C:/Program Files/Python/Include")
    os.environ.update({"INCLUDE": inherited} if inherited else {})
    build_environment.configure_build(task, torch.device("cuda", 0))
    assert os.environ.get("INCLUDE", "") == expected


def test_a_torch_that_quotes_as_posix_does_gets_windows_quotes(task, monkeypatch, on_windows, rocm, tmp_path):
    monkeypatch.setattr(on_windows, "_shell_join", lambda words: on_windows.shlex.join(words))  # as before 2.13
    os.environ.update(CXX="C:\\Program Files\\LLVM\\clang-cl.exe", TORCH_NO_COMPILER_WRAPPER="1")
    build_environment.configure_build(task, torch.device("cuda", 0))
    on_windows._write_ninja_file(
        str(tmp_path / "build.ninja"), *[None] * 8, ["a.cpp"], ["a.o"], None, None, False, False
    )
    assert 'cxx = "C:\\Program Files\\LLVM\\clang-cl.exe"\n' in (tmp_path / "build.ninja").read_text()


def test_a_torch_with_no_jit_is_an_error(task, monkeypatch):
    monkeypatch.delattr(torch.cuda, "_compile_kernel")
    with pytest.raises(TaskError, match="cannot compile kernels"):
        gpu_kernel.GpuKernel(task, torch.device("cpu"))


def test_torchs_launcher_hands_the_driver_a_scalars_own_bytes(monkeypatch):
    scalars = [struct.pack("<f", 2.5), struct.pack("<q", -(2**40)), b"\x01", bytes(8)]
    seen = []

    def launch(*arguments):
        seen.extend(ctypes.string_at(address, len(sent)) for address, sent in zip(arguments[9], scalars, strict=True))
        return 0

    monkeypatch.setattr(_utils, "_get_gpu_runtime_library", lambda: SimpleNamespace(cuLaunchKernel=launch))
    monkeypatch.setattr(gpu_kernel._Bits, "is_cuda", True)
    values = gpu_kernel.as_launch_arguments([int.from_bytes(sent, "little") for sent in scalars], torch.device("cpu"))
    _utils._CudaKernel(None, None)(args=values, stream=SimpleNamespace(_as_parameter_=None))
    assert seen == scalars


def test_the_driver_gets_all_of_a_large_struct(monkeypatch):
    values, seen = [bytes(range(24)), bytes(8)], []

    def launch(*arguments):
        addresses = ctypes.cast(arguments[9], ctypes.POINTER(ctypes.c_void_p))
        seen.extend([arguments[:9], *(ctypes.string_at(addresses[i], len(sent)) for i, sent in enumerate(values))])
        return 0

    monkeypatch.setattr(_utils, "_get_gpu_runtime_library", lambda: SimpleNamespace(cuLaunchKernel=launch))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(_as_parameter_="stream"))
    gpu_kernel._launch_by_the_driver(SimpleNamespace(func="k"), values, Geometry([1, 2, 3], [4, 5, 6], 7))
    assert seen == [("k", 1, 2, 3, 4, 5, 6, 7, "stream"), *values]


@pytest.mark.parametrize("arch", ["gfx942", "gfx1151"])
def test_hiprtc_compiles_the_signature_kernel(tmp_path, arch):
    library = hiprtc()
    kernel = yaml.safe_load((HERE / "right.yaml").read_text(encoding="utf-8"))["checks"][0]["kernel"]
    source, product = tmp_path / "k.cu", tmp_path / "k.hsaco"
    source.write_text(with_signature_kernel(kernel["code"], kernel["name"]), encoding="utf-8")
    command = [
        sys.executable,
        WORKER_DIR / "scripts" / "hiprtc_command.py",
        library,
        source,
        product,
        f"--offload-arch={arch}",
    ]
    subprocess.run(command, check=True)
    assert b"planrun_signature" in product.read_bytes()
