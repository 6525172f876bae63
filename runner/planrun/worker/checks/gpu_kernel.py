"""Compiles a kernel for the GPU, and launches it through torch. emulator/kernel.py does the same on the CPU.

The JIT compiler, NVRTC or hipRTC, comes first. A whole file with host code falls back to nvcc or hipcc.
"""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ..arguments import Geometry
from ..compiler_output import decode, first_error
from ..device import architecture
from ..emulator.defaults import reporting_defaults
from ..emulator.headers import headers_of, is_whole_file, read_file, texts_of, write_file
from ..emulator.host_source import last_name
from ..emulator.pruning import device_marks, without_host_functions
from ..emulator.torch_headers import INCLUDE_DIR, torch_headers, write_stubs
from ..protocol import Task, TaskError, TaskFailed
from ..signature import REPORT_LENGTH, Parameter, as_bytes, read_report, with_defaults, with_signature_kernel

_ECHO = 0x0123456789ABCDEF
_SIGNATURE = "planrun_signature"
_UNIT, _PRODUCT = "planrun_unit.cu", "planrun_unit.bin"
# nvcc has these names with no #include, and NVRTC has not.
_ONLY_OFFLINE = re.compile(r'not allowed in JIT mode|identifier "(INFINITY|NAN|M_[A-Z0-9_]+|u?int\d+_t)" is undefined')
_NAMES_AN_ARCH = re.compile(r"--?(arch|gpu-architecture|gencode|generate-code|offload-arch)\b")
# Taking the kernel's address instantiates a template, and puts the mangled name into the assembly.
_ADDRESS = 'extern "C" { __device__ __attribute__((used)) planrun_kernel_type planrun_address = &PLANRUN_KERNEL; }\n'
_SYMBOL = re.compile(r"\bplanrun_address(?: = |:\s+\.quad\s+)([\w$.]+)")


class _Bits(torch.Tensor):  # type: ignore[misc]
    """A scalar of up to eight bytes, disguised as a tensor's address.

    torch passes a Python int as 32 bits and a float as its release sees fit, whatever the parameter's type. It passes
    an address unchanged, and the driver then reads as many bytes as the parameter has.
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
        code, name = task.settings["code"], task.settings["name"]
        defaults = reporting_defaults(task.settings)
        torch.zeros(1, device=device)  # loading a module needs the context, which torch makes on first use
        with _naming_hip_errors():
            try:
                # Compiled apart, so that the kernel that reports the parameters cannot affect the one under test.
                self._kernel = self._compile(code, name)
                signature = self._compile(with_signature_kernel(code, name, defaults), _SIGNATURE)
            except TaskFailed as refusal:
                if not needs_offline_compiler(task.settings, str(refusal.__cause__)):
                    raise
                self._kernel, signature = self._compile_whole_file(task)
            self.parameters = self._read_parameters(signature)

    def launch(self, values: Sequence[torch.Tensor | int], geometry: Geometry) -> None:
        """Launch the kernel. An int among the values holds the bits of a scalar or a struct."""
        grid, block, shared_mem = geometry
        values = with_defaults(self.parameters, values)
        with _naming_hip_errors():
            if shared_mem and hasattr(self._kernel, "set_shared_memory_config"):
                self._kernel.set_shared_memory_config(shared_mem)
            if any(parameter.slots > 1 for parameter in self.parameters):
                _launch_by_the_driver(self._kernel, as_bytes(self.parameters, values), geometry)
            else:
                arguments = as_launch_arguments(values, self._device)
                self._kernel(grid=tuple(grid), block=tuple(block), args=arguments, shared_mem=shared_mem)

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

    def wrap(bits: int) -> torch.Tensor:
        tensor = torch.empty(0, device=device).as_subclass(_Bits)
        tensor.bits = bits
        return tensor

    return [wrap(value) if isinstance(value, int) else value for value in values]


def _launch_by_the_driver(kernel: Any, values: Iterable[bytes], geometry: Geometry) -> None:
    """Make the call that torch's launcher would. That cannot pass an argument of more than eight bytes."""
    utilities, packed = torch.cuda._utils, list(values)
    driver = getattr(utilities, "_get_gpu_runtime_library", None) or utilities._get_cuda_library  # as in torch 2.8
    sizes, stream = (*geometry.grid, *geometry.block, geometry.shared_mem), torch.cuda.current_stream()._as_parameter_
    addresses = (ctypes.c_char_p * len(packed))(*packed)
    utilities._check_cuda(driver().cuLaunchKernel(kernel.func, *sizes, stream, addresses, None))


@contextmanager
def _naming_hip_errors() -> Iterator[None]:
    """Replace torch's "Unknown CUDA error" with HIP's own text, which torch loses by misusing hipGetErrorString."""
    try:
        yield
    except (RuntimeError, AttributeError) as error:  # torch raises AttributeError if a kernel does not load
        if not torch.version.hip or "Unknown CUDA error" not in f"{error} {error.__cause__}":
            raise
        hip = torch.cuda._utils._get_gpu_runtime_library()
        if not (code := hip.hipGetLastError()):
            raise
        hip.hipGetErrorString.restype = hip.hipGetErrorName.restype = ctypes.c_char_p
        text, name = hip.hipGetErrorString(code).decode(), hip.hipGetErrorName(code).decode()
        raise RuntimeError(f"HIP error: {text} ({name})") from None


def _can_compile_hip() -> bool:
    """Return whether `_compile_kernel` supports hipRTC. It does from torch 2.10, and in AMD's backports."""
    release = tuple(int(part) for part in str(torch.__version__).split(".")[:2])
    return release >= (2, 10) or any("hiprtc" in name for name in dir(torch.cuda._utils))


def needs_offline_compiler(settings: Mapping[str, Any], refusal: str) -> bool:
    """Return whether a source that the JIT compiler refused needs nvcc or hipcc, as host code does.

    No other source gets a second try, since that would hide a broken JIT compiler.
    """
    return bool(_ONLY_OFFLINE.search(refusal)) or is_whole_file(settings)


def compile_device_code(task: Task, device: torch.device) -> tuple[bytes, str]:
    """Return a module that holds the kernel and `planrun_signature`, and the kernel's symbol in it."""
    settings, folder = task.settings, Path(task.scratch, "device-code")
    compiler = settings["device_compiler"]
    if "path" not in compiler:
        raise TaskError(compiler["problem"], remedy=compiler["remedy"])
    code, headers = settings["code"], headers_of(settings)
    marks = device_marks("\n".join([*_defining(settings), *texts_of(settings)]))
    lean, names = without_host_functions(code, marks)
    if not torch_headers(headers):  # the compiler could not tell the kernel from a launcher of the same name
        return _run_compiler(task, device, folder, lean if last_name(settings["name"]) in names else code)
    real = [INCLUDE_DIR, INCLUDE_DIR / "torch/csrc/api/include", Path(sysconfig.get_path("include"))]
    copies = _write_lean_headers(settings, folder.with_name("lean"), marks)
    try:  # torch's headers take a minute to compile, and seldom does any but the host's code need them
        return _run_compiler(task, device, folder, lean, [*copies, *real])
    except TaskFailed:
        print("That was without the host's functions and most of torch's headers. Now with them.")
    return _run_compiler(task, device, folder.with_name("with-torch"), code, real)


def _write_lean_headers(settings: Mapping[str, Any], folder: Path, marks: set[str]) -> list[Path]:
    """Write stubs of torch's headers, and the source's own without host functions. Return the folders to search."""

    def mirrored(path: Path | str) -> Path:
        return folder.joinpath("own", *Path(os.path.abspath(path)).parts[1:])

    headers = headers_of(settings)
    write_stubs(folder, headers, emulated=False)
    for path in filter(None, headers.values()):
        write_file(mirrored(path), without_host_functions(read_file(path), marks)[0])
    for each in settings["include_dirs"]:
        mirrored(each).mkdir(parents=True, exist_ok=True)  # an include may start with `..`
    return [folder, *map(mirrored, settings["include_dirs"])]


def _run_compiler(
    task: Task, device: torch.device, folder: Path, code: str, for_torch: Sequence[Path] = ()
) -> tuple[bytes, str]:
    """Compile in a new folder. `for_torch` are the folders of torch's headers, if the source has any."""
    settings, compiler = task.settings, task.settings["device_compiler"]
    folder.mkdir()
    (folder / _UNIT).write_text(_translation_unit(settings, code, is_hip=task.backend.is_hip), encoding="utf-8")
    command = _command(settings, architecture(device), for_torch, is_hip=task.backend.is_hip)
    print(subprocess.list2cmdline(command))
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **compiler["env"]},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    output = decode(done.stdout)
    print(output, end="")
    if done.returncode or not (folder / _PRODUCT).exists():
        error = first_error(output).replace(f"{Path(settings['include_dirs'][0]).as_posix()}/", "")
        raise TaskFailed(error or f"{compiler['name']} exited with code {done.returncode} and built nothing")
    for assembly in (*folder.glob("*.ptx"), *folder.glob("*.s")):
        if symbol := _SYMBOL.search(decode(assembly.read_bytes())):
            return (folder / _PRODUCT).read_bytes(), symbol[1]
    raise TaskError(f"{compiler['name']} left no assembly that names {settings['name']}")


def _defining(settings: Mapping[str, Any]) -> list[str]:
    return [f"#define {macro} {text}" for macro, text in settings.get("defines", {}).items()]


def _translation_unit(settings: Mapping[str, Any], code: str, *, is_hip: bool) -> str:
    lines = _defining(settings)
    if is_hip:
        lines.append("#include <hip/hip_runtime.h>")  # nvcc and the JIT compilers include their runtime's themselves
    title = Path(settings.get("file", "code.cu")).as_posix().replace('"', "_")
    source = "\n".join([*lines, f'#line 1 "{title}"', code])
    return with_signature_kernel(source, settings["name"], reporting_defaults(settings)) + _ADDRESS


def _command(settings: Mapping[str, Any], arch: str, for_torch: Sequence[Path], *, is_hip: bool) -> list[str]:
    if is_hip:
        options, target = ["--genco", "-save-temps", "-x", "hip"], f"--offload-arch={arch}"
    else:
        options, target = ["-cubin", "--keep"], f"-arch={arch}"
    if not any(map(_NAMES_AN_ARCH.match, settings["flags"])):
        options.append(target)
    if not any(flag.startswith(("-std", "--std")) for flag in settings["flags"]):
        options.append(
            "-std=c++20" if for_torch else "-std=c++17"
        )  # as on the cpu backend; an older hipcc's own is C++11
    if for_torch:
        options += ["-DUSE_ROCM=1"] if is_hip else ["--expt-relaxed-constexpr", "--extended-lambda"]
    includes = [f"-I{folder}" for folder in (*for_torch, *settings["include_dirs"])]
    return [
        settings["device_compiler"]["path"],
        *options,
        *includes,
        *settings["flags"],
        _UNIT,
        "-o",
        _PRODUCT,
    ]
