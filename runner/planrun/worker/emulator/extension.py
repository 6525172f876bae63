"""Builds a CUDAExtension for the emulator in native/, and makes it accept CPU tensors as CUDA tensors."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..compiler_output import decode
from ..protocol import TaskError, TaskFailed
from .headers import included_headers, read_file, write_file, write_headers
from .host_source import NATIVE_DIR, Edit, apply_edits, translate, without_text
from .kernel import LEAVE_IT_OUT, feature_named_in, meaningful_flags
from .pruning import assembly_edits
from .translation_unit import AS_TORCH_COMPILES

_TRANSLATED = Path("build", "on_cpu")  # within the extension's folder
_DEVICE_SUFFIXES = (".cu", ".hip")
_GPU_LIBRARY = re.compile(r"cuda|cudart(_static)?|cudadevrt|amdhip64|(c10|torch)_(cuda|hip)")
# torch's headers that native/extension_torch.h replaces, keyed by the real header that they must also include.
_TORCH_HEADERS = {
    "": (
        "c10/cuda/CUDAStream.h c10/cuda/CUDAException.h c10/cuda/CUDAFunctions.h c10/cuda/CUDAMacros.h "
        "c10/hip/HIPStream.h c10/hip/HIPException.h ATen/cuda/Exceptions.h ATen/cuda/Atomic.cuh THC/THCAtomics.cuh"
    ),
    "c10/core/DeviceGuard.h": "c10/cuda/CUDAGuard.h c10/hip/HIPGuard.h ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h",
    "ATen/Context.h": "ATen/cuda/CUDAContext.h ATen/cuda/CUDAContextLight.h ATen/hip/HIPContext.h",
}
_IMPLEMENTS = r"(?:TORCH_LIBRARY_IMPL\s*\(\s*\w+\s*,\s*|\bDispatchKey\s*::\s*)(?:Autograd|Autocast)?"
_REGISTERS = r"(?:\bdispatch\s*\(|\bimpl\s*\(\s*,)\s*[\w:]*?"  # the operator's name has been blanked out
# Each pattern's group is replaced, and the first pattern to match a place wins. An extension's CPU and CUDA
# registrations are swapped, so that CPU tensors reach the CUDA code, which is the code under test.
_DEVICE_WORDS = {
    re.compile(pattern): text
    for pattern, text in {
        rf"{_IMPLEMENTS}(CUDA)\b": "CPU",
        rf"{_IMPLEMENTS}(CPU)\b": "CUDA",
        rf"{_REGISTERS}(?:\bk|\bDeviceType::)(CPU)\b": "CUDA",
        r"(?:\bk|\bDeviceType\s*::\s*)(CUDA)\b": "CPU",
        r"\b(type\s*\(\s*\)\s*\.\s*is_cuda)\b": "is_cpu",
        r"(?:\.|->)\s*(?:is_)?(cuda)\s*\(\s*\)": "cpu",
        r"\b(__CUDACC__)\b": "PLANRUN_DEVICE_COMPILER",
    }.items()
}
_DEVICE_BY_NAME = re.compile(r'\b(?:[dD]evice(?:\s+\w+)?|to)\s*\(\s*"(cuda(?::\d+)?)"')


def emulate_cuda_extensions(folder: Path, lanes: int) -> None:
    """Patch torch's CUDAExtension to build a CppExtension from translated copies of the sources in `folder`."""
    from torch.utils import cpp_extension

    def cuda_extension(name: str, sources: Sequence[Any], *arguments: Any, **options: Any) -> Any:
        for key in ("dlink", "dlink_libraries"):
            options.pop(key, None)
        extension = cpp_extension.CppExtension(name, list(map(os.fspath, sources)), *arguments, **options)
        _Translation(folder, folder / _TRANSLATED / name, extension).apply(lanes)
        extension.sources = list(map(os.path.relpath, extension.sources))
        return extension

    cpp_extension.CUDAExtension = cuda_extension


def emulate_jit_builds(cpp_extension: Any, lanes: int) -> None:
    """Patch the build behind torch's `load` and `load_inline` in the same way."""
    build = cpp_extension._write_ninja_file_and_build_library

    def build_for_the_emulator(**options: Any) -> None:
        if options["with_cuda"]:
            extension = SimpleNamespace(
                sources=options["sources"],
                include_dirs=options["extra_include_paths"],
                define_macros=[],
                libraries=[],
                extra_compile_args={"cxx": options["extra_cflags"], "nvcc": options["extra_cuda_cflags"]},
            )
            root = Path(Path(extension.sources[0]).absolute().anchor)  # its headers may be anywhere
            _Translation(root, Path(options["build_directory"]) / _TRANSLATED, extension).apply(lanes)
            options.update(
                sources=extension.sources,
                extra_include_paths=extension.include_dirs,
                extra_cflags=[*extension.extra_compile_args["cxx"], f"-DPLANRUN_LANES={lanes}"],
                extra_ldflags=[each for each in options["extra_ldflags"] if not _GPU_LIBRARY.fullmatch(each[2:])],
                with_cuda=False,
            )
        build(**options)

    cpp_extension._write_ninja_file_and_build_library = build_for_the_emulator


def refuse_what_is_not_emulated(folder: Path, error: str) -> None:
    """Raise TaskError if a translated build failed only because the emulator lacks a GPU feature."""
    if (folder / _TRANSLATED).exists() and (feature := feature_named_in(error)):
        raise TaskError(f"the cpu backend cannot emulate {feature}", details=error, remedy=LEAVE_IT_OUT)


@contextlib.contextmanager
def posing_as_cuda(call: str, folder: Path, libraries: Sequence[Path]) -> Iterator[None]:
    """Let an emulated extension take CPU tensors for CUDA's, and require that it launches a kernel."""
    if emulated := emulated_among(libraries):
        pose_as_cuda(lambda file: Path(file).is_relative_to(folder))
    with naming_limits(emulated):
        yield
    if emulated:
        require_a_launch(call, emulated)


def emulated_among(libraries: Sequence[Path]) -> list[str]:
    return [str(library) for library in libraries if b"planrun_launches" in library.read_bytes()]


def pose_as_cuda(is_own: Callable[[str], bool]) -> None:
    """Make `is_cuda` true, but only to the Python files that are the user's own."""
    torch.Tensor.is_cuda = property(lambda tensor: is_own(sys._getframe(1).f_code.co_filename))


class CudaMeansCpu(TorchFunctionMode):  # type: ignore[misc]
    """Keeps on the CPU the tensors that Python code sends to "cuda", or makes there."""

    def __torch_function__(self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        def moved(value: Any) -> Any:
            is_cuda = isinstance(value, (str, torch.device)) and re.fullmatch(r"cuda(:\d+)?", str(value))
            return "cpu" if is_cuda else value

        if function is torch.Tensor.cuda:
            return args[0]
        return function(*map(moved, args), **{name: moved(value) for name, value in (kwargs or {}).items()})


@contextlib.contextmanager
def naming_limits(emulated: Sequence[str]) -> Iterator[None]:
    """Turn a failure into an error, if a launch in one of these libraries has met a limit of the emulator."""
    try:
        yield
    except TaskFailed:
        if limit := next(filter(None, map(_limit_met, emulated)), ""):
            raise TaskError(limit, remedy=LEAVE_IT_OUT) from None
        raise


def launches(emulated: Sequence[str]) -> int:
    return sum(ctypes.CDLL(library).planrun_launches() for library in emulated)


def require_a_launch(call: str, emulated: Sequence[str]) -> None:
    if not launches(emulated):
        raise TaskError(
            f"{call} gave the right answer, but launched no kernel, so the cpu backend has checked none",
            details="The extension may have a path of its own for tensors on the CPU.",
            remedy=LEAVE_IT_OUT,
        )


def _limit_met(library: str) -> str:
    try:
        limit = ctypes.CDLL(library).planrun_limit
    except OSError:  # the failure may be that the library does not load
        return ""
    limit.restype = ctypes.c_char_p
    return decode(limit() or b"")


class _Translation:
    """An extension's sources and headers, translated into a mirror of their folder.

    The originals stay as they are, since a CppExtension of the same setup.py may share them.
    """

    def __init__(self, folder: Path, home: Path, extension: Any) -> None:
        self._folder, self._home, self._extension = folder, home, extension
        self._included: set[str] = set()

    def apply(self, lanes: int) -> None:
        """Write the mirror, and point the extension at it."""
        extension = self._extension
        sources = [Path(os.path.abspath(source)) for source in extension.sources]
        host_flags, device_flags = _split_flags(extension.extra_compile_args, sources)
        device_options = list(meaningful_flags(device_flags))
        flagged = [value for option, value in (*meaningful_flags(host_flags), *device_options) if option == "-I"]
        include_dirs = [Path(os.path.abspath(each)) for each in (*extension.include_dirs, *flagged)]
        own_dirs = [each for each in include_dirs if each.is_relative_to(self._folder)]
        preamble = _device_preamble(host_flags, device_options)
        units = [self._unit(source, own_dirs, preamble) for source in sources]
        if any(source.suffix in _DEVICE_SUFFIXES for source in sources):
            units.append(write_file(self._home / "scheduler_unit.cpp", '#include "extension_scheduler.cpp"\n'))
        _write_headers(self._home / "include", self._included)
        extension.sources = list(map(str, units))
        # The sources' own folders come last, for an `#include MACRO`, which the translation cannot follow.
        searched = [self._home / "include", NATIVE_DIR, *map(self._mirrored, own_dirs), *include_dirs]
        extension.include_dirs = list(dict.fromkeys(map(str, [*searched, *(source.parent for source in sources)])))
        extension.define_macros = [*extension.define_macros, ("PLANRUN_LANES", str(lanes))]
        extension.libraries = [name for name in extension.libraries if not _GPU_LIBRARY.fullmatch(name)]
        extension.extra_compile_args = {"cxx": [*_own_flags(device_options), *host_flags]}

    def _unit(self, source: Path, include_dirs: Sequence[Path], preamble: str) -> Path:
        """Translate a source and the headers that it includes, and return the file to compile in its place."""
        if not source.is_file():
            raise TaskFailed(f"setup.py names the source {os.path.relpath(source)}, which is not there")
        headers = included_headers(read_file(source), source.parent, include_dirs)
        self._included.update(name for name, header in headers.items() if header is None)
        for header in headers.values():
            if header and Path(os.path.abspath(header)).is_relative_to(self._folder):
                self._mirror(Path(os.path.abspath(header)))
        mirror = self._mirror(source)
        if source.suffix not in _DEVICE_SUFFIXES:
            return mirror
        return write_file(mirror.with_name(f"{mirror.name}.cpp"), f'{preamble}#include "{mirror.name}"\n')

    def _mirror(self, path: Path) -> Path:
        code = read_file(path)
        if path.suffix in (*_DEVICE_SUFFIXES, ".cuh"):
            code = apply_edits(code, assembly_edits(code, without_text(code)))
        code = translate(apply_edits(code, _device_words(code)))
        return write_file(self._mirrored(path), f'#line 1 "{path.as_posix()}"\n{code}')

    def _mirrored(self, path: Path) -> Path:
        if path.is_relative_to(self._folder):
            return self._home / "own" / path.relative_to(self._folder)
        return self._home / "other" / path.relative_to(path.anchor)


def _device_words(code: str) -> list[Edit]:
    """Return the edits that turn a tensor's CUDA into CPU, such as `x.is_cuda()` into `x.is_cpu()`."""
    bare = without_text(code)
    edits = {found.end(1): (*found.span(1), "cpu") for found in _DEVICE_BY_NAME.finditer(code)}
    for pattern, text in _DEVICE_WORDS.items():
        for found in pattern.finditer(bare):
            edits.setdefault(found.end(1), (*found.span(1), text))
    return list(edits.values())


def _split_flags(flags: Mapping[str, list[str]] | list[str], sources: Sequence[Path]) -> tuple[list[str], list[str]]:
    """Return the host compiler's flags and nvcc's. A plain list applies to each compiler that has a source to build."""
    if isinstance(flags, Mapping):
        host, device = flags.get("cxx", []), flags.get("nvcc", [])
    else:
        host = device = flags
    if all(source.suffix in _DEVICE_SUFFIXES for source in sources):
        host = []
    # The host compiler warns of things in device code that nvcc does not.
    return [flag for flag in host if not flag.startswith(("-Werror", "/WX"))], list(device)


def _own_flags(device_options: Sequence[tuple[str, str]]) -> list[str]:
    is_new = any(option == "-std" and "++2" in value for option, value in device_options)  # else torch's choice holds
    if sys.platform == "win32":
        return ["/utf-8", *(["/std:c++20"] if is_new else [])]
    # Debug information for torch's headers is slow to make. Kernels reinterpret memory, and nvcc lets values narrow.
    return ["-g0", "-fno-strict-aliasing", "-Wno-narrowing", *(["-std=c++20"] if is_new else [])]


def _device_preamble(host_flags: Sequence[str], device_options: Sequence[tuple[str, str]]) -> str:
    """Return the lines that give a .cu file nvcc's macros, and undefine the host compiler's."""
    lines = [f"#undef {value.partition('=')[0]}" for option, value in meaningful_flags(host_flags) if option == "-D"]
    lines += [f"#define {macro}" for macro in AS_TORCH_COMPILES]
    for option, value in device_options:
        name, has_text, text = value.partition("=")
        if option in ("-D", "-U"):
            lines.append(f"#undef {name.partition('(')[0]}")
        if option == "-D":
            lines.append(f"#define {name} {text if has_text else 1}")
    return "".join(f"{line}\n" for line in [*lines, '#include "extension_source.h"'])


def _write_headers(folder: Path, included: Iterable[str]) -> None:
    write_headers(folder, set(included) - {"omp.h"})  # an extension's host code runs, and may use the real one
    for brought, names in _TORCH_HEADERS.items():
        also = f"#include <{brought}>\n" if brought else ""
        for name in names.split():
            write_file(folder / name, f'{also}#include "extension_torch.h"\n')
