"""Compiling and launching a kernel through torch: with NVRTC or hipRTC, or else with nvcc or hipcc."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..compiler_output import first_error
from ..emulator.signature import REPORT_LENGTH, Parameter, read_report, with_signature_kernel
from ..protocol import Task, TaskError, TaskFailed
from .whole_file import compile_device_code, is_beyond_the_jit

_ECHO = 0x0123456789ABCDEF
_SIGNATURE = "planrun_signature"


class _Bits(torch.Tensor):  # type: ignore[misc]
    """Up to eight bytes of a scalar, disguised as a tensor.

    torch passes a Python int as 32 bits, and a Python float as a float or a double according to its release, whatever
    the parameter is. A tensor's address it passes as it is, and the driver reads as many bytes as the parameter has.
    """

    bits: int

    def data_ptr(self) -> int:
        return self.bits


class GpuKernel:
    """A kernel compiled for the GPU, which torch launches."""

    compiled_with = ""  # the compiler's name, unless it was the JIT compiler

    def __init__(self, task: Task, device: torch.device) -> None:
        if not hasattr(torch.cuda, "_compile_kernel") or (torch.version.hip and not _can_compile_hip()):
            raise TaskError(
                f"torch {torch.__version__} cannot compile kernels for this backend",
                remedy="Install torch 2.10 or later.",
            )
        self._settings, self._device = task.settings, device
        torch.zeros(1, device=device)  # loading a module needs the context, which torch makes on first use
        with _naming_hip_errors():
            try:
                self._kernel, signature = self._compile_just_in_time()
            except TaskFailed as refusal:
                if not is_beyond_the_jit(task.settings, str(refusal.__cause__)):
                    raise
                self._kernel, signature = self._compile_whole_file(task)
            self.parameters = self._read_parameters(signature)

    def launch(self, values: Sequence[torch.Tensor | int]) -> None:
        """Launch the kernel. An int among the values holds the bits of a scalar."""
        grid, block, shared_mem = (self._settings[key] for key in ("grid", "block", "shared_mem"))
        arguments = as_launch_arguments(values, self._device)
        with _naming_hip_errors():
            if shared_mem and hasattr(self._kernel, "set_shared_memory_config"):
                self._kernel.set_shared_memory_config(shared_mem)
            self._kernel(grid=tuple(grid), block=tuple(block), args=arguments, shared_mem=shared_mem)

    def _compile_just_in_time(self) -> tuple[Any, Any]:
        """Return the kernel, and the one that reports its parameters.

        That takes a second compilation, so that the kernel under test is made of the plan's text alone.
        """
        code, name = self._settings["code"], self._settings["name"]
        return self._compile(code, name), self._compile(with_signature_kernel(code, name), _SIGNATURE)

    def _compile_whole_file(self, task: Task) -> tuple[Any, Any]:
        print("The source has more than the JIT compiler takes, so the vendor's whole compiler gets it.")
        module, symbol = compile_device_code(task, self._device)
        kernels = torch.cuda._utils._cuda_load_module(module, [symbol, _SIGNATURE])
        self.compiled_with = task.settings["device_compiler"]["name"]
        return kernels[symbol], kernels[_SIGNATURE]

    def _compile(self, code: str, name: str) -> Any:
        defines = [f"-D{macro}={text}" for macro, text in self._settings.get("defines", {}).items()]
        try:
            return torch.cuda._compile_kernel(
                code,
                name,
                cuda_include_dirs=self._settings["include_dirs"],
                nvcc_options=[*defines, *self._settings["flags"]],
            )
        except RuntimeError as error:
            if "compilation failed" not in str(error):
                raise
            print(error)
            raise TaskFailed(first_error(str(error)) or f"{name} does not compile") from error

    def _read_parameters(self, signature: Any) -> list[Parameter]:
        on_device = torch.zeros(REPORT_LENGTH, dtype=torch.int64).to(self._device)
        signature(grid=(1, 1, 1), block=(1, 1, 1), args=as_launch_arguments([on_device, _ECHO], self._device))
        report = on_device.tolist()
        if not any(report):
            raise TaskFailed("a compiled kernel was launched with no error, but it did not run")
        if report[1] != _ECHO:
            raise TaskError(f"torch {torch.__version__} does not pass a kernel's scalars on as they are given")
        return read_report(report)


def as_launch_arguments(values: Sequence[torch.Tensor | int], device: torch.device) -> list[torch.Tensor]:
    """Wrap each scalar's bits so that torch passes them on unchanged."""
    tensors = []
    for value in values:
        if isinstance(value, int):
            tensors.append(torch.empty(0, device=device).as_subclass(_Bits))
            tensors[-1].bits = value
        else:
            tensors.append(value)
    return tensors


@contextmanager
def _naming_hip_errors() -> Iterator[None]:
    """Raise HIP's own error in place of torch's "Unknown CUDA error".

    torch calls hipGetErrorString as if it were CUDA's, and so loses every text. HIP still has the code.
    """
    try:
        yield
    except (RuntimeError, AttributeError) as error:  # torch makes the second of the first when a kernel does not load
        if not torch.version.hip or "Unknown CUDA error" not in f"{error} {error.__cause__}":
            raise
        hip = torch.cuda._utils._get_gpu_runtime_library()
        if not (code := hip.hipGetLastError()):
            raise
        hip.hipGetErrorString.restype = hip.hipGetErrorName.restype = ctypes.c_char_p
        text, name = hip.hipGetErrorString(code).decode(), hip.hipGetErrorName(code).decode()
        raise RuntimeError(f"HIP error: {text} ({name})") from None


def _can_compile_hip() -> bool:
    """Say whether `_compile_kernel` knows hipRTC.

    Up to 2.9 it looks for NVRTC on ROCm too, but AMD's builds may have more than their number says.
    """
    release = tuple(int(part) for part in str(torch.__version__).split(".")[:2])
    return release >= (2, 10) or any("hiprtc" in name for name in dir(torch.cuda._utils))
