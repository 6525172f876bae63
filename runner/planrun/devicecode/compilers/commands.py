"""What to build, and the commands with which each compiler builds it."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from planrun.devicecode.archs import AMD, INTEL, NVIDIA, SPIRV, processor_of, vendor_of
from planrun.devicecode.compilers.search import Compiler
from planrun.finding import Finding
from planrun.resources import WORKER_DIR

OUTPUTS = ("device", "object", "shared", "executable")
# Without this, hipcc hands the work to nvcc if it finds one.
HIPCC_ENVIRONMENT = {"HIP_PLATFORM": "amd"}
# An architecture that every release of the vendor's compilers builds.
SURE_ARCH = {AMD: "gfx90a", NVIDIA: "sm_80", INTEL: SPIRV}

_DEVICE_SUFFIXES = {AMD: ".hsaco", NVIDIA: ".fatbin", INTEL: ".spv"}
_HOST_SUFFIXES = {
    "linux": {"object": ".o", "shared": ".so", "executable": ""},
    "windows": {"object": ".obj", "shared": ".dll", "executable": ".exe"},
}
_EMPTY_KERNELS = {
    ".cl": "kernel void empty(void) {}\n",
    ".cpp": "[[intel::device_indirectly_callable]] SYCL_EXTERNAL void empty() {}\n",
    ".cu": 'extern "C" __attribute__((global)) void empty() {}\n',
}
_EMPTY_NVCC_KERNEL = 'extern "C" __global__ void empty() {}\n'
# nvcc splits a -D at commas and hands it to a shell, so any other goes in a header.
_PLAIN_DEFINE = re.compile(r"\w+(=[\w.+-]*)?", re.ASCII)


@dataclass(frozen=True)
class Build:
    """What to compile, for which architectures, and how."""

    compiler: Compiler
    sources: Sequence[Path]
    archs: Sequence[str]
    output: str  # one of OUTPUTS
    folder: Path  # receives all that is made
    os: str
    flags: Sequence[str] = ()
    include_dirs: Sequence[Path] = ()
    library_dirs: Sequence[Path] = ()
    libraries: Sequence[str | Path] = ()  # names, and files
    bitcode: Sequence[Path] = ()
    defines: Sequence[str] = ()
    arch_defines: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def vendor(self) -> str:
        return vendor_of(self.archs[0])

    @property
    def product(self) -> Path:
        suffix = _DEVICE_SUFFIXES[self.vendor] if self.output == "device" else _HOST_SUFFIXES[self.os][self.output]
        prefix = "lib" if suffix == ".so" else ""
        return self.folder / f"{prefix}{self.sources[0].stem}{suffix}"

    @property
    def header(self) -> Path:
        return self.folder / "planrun_defines.h"

    def only(self, arch: str) -> Build:
        """Return the same build for one architecture, in a folder of its own."""
        return replace(self, archs=[arch], folder=self.folder / re.sub(r"\W", "_", arch.replace("+", "-on")))

    def runs(self) -> list[Build]:
        """Split the build into runs of the compiler.

        hipRTC builds one architecture at a time; the others, all at once.
        """
        return [self.only(arch) for arch in self.archs] if self.compiler.family == "hiprtc" else [self]


def source_suffix(compiler: Compiler, vendor: str) -> str:
    """Return the suffix of the language that a compiler takes for this vendor: SYCL, OpenCL C, or CUDA and HIP."""
    if compiler.family == "icpx":
        return ".cpp"
    return ".cl" if vendor == INTEL else ".cu"


def empty_kernel(build: Build) -> tuple[str, str]:
    """Return the name and text of a source that needs no header, to tell a compiler's fault from a source's."""
    suffix = source_suffix(build.compiler, build.vendor)
    return f"empty{suffix}", _EMPTY_NVCC_KERNEL if build.compiler.family == "nvcc" else _EMPTY_KERNELS[suffix]


def command(build: Build) -> list[str]:
    """Return the command line of one run."""
    plain, header = split_defines(build)
    common = [f"-D{define}" for define in plain] + [f"-I{folder}" for folder in build.include_dirs]
    if header:
        common += ["-include", str(build.header)]
    for file in build.bitcode:
        common += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(file)]
    return _COMMANDS[build.compiler.family](build, [*common, *build.flags])


def shell_hazard(family: str, os: str, paths: Iterable[str | Path], flags: Sequence[str]) -> Finding | None:
    """Name the first path or flag that a shell would interpret. nvcc hands them to one, at best in double quotes."""
    unsafe = [path for path in map(str, paths) if re.search(r'[$`"]', path)]
    unsafe += [flag for flag in flags if re.search(r"\$\(|`", flag)]
    if not unsafe or (family, os) != ("nvcc", "linux"):
        return None
    remedy = "Use a path without $, ` or a double quote. A macro's text is safe in `defines`."
    return Finding(f"nvcc would have a shell interpret {unsafe[0]}", remedy)


def split_defines(build: Build) -> tuple[list[str], str]:
    """Return the defines for the command line, and the text of a header with the rest.

    No compiler takes a -D for one architecture of several, so the header asks which one is being compiled.
    """
    own = {arch: build.arch_defines.get(processor_of(arch), ()) for arch in build.archs}
    everywhere = list(build.defines)
    if len(own) == 1:
        everywhere += own.pop(build.archs[0])
    lines = [_define_line(define) for define in everywhere if not _PLAIN_DEFINE.fullmatch(define)]
    for arch, defines in own.items():
        if defines:
            lines += [f"#if {_is_being_compiled(arch)}", *map(_define_line, defines), "#endif"]
    plain = [define for define in everywhere if _PLAIN_DEFINE.fullmatch(define)]
    return plain, "".join(f"{line}\n" for line in lines)


def _define_line(define: str) -> str:
    name, has_value, value = define.partition("=")
    return f"#define {name} {value if has_value else 1}"


def _is_being_compiled(arch: str) -> str:
    if vendor_of(arch) == NVIDIA:
        return f"defined(__CUDA_ARCH__) && __CUDA_ARCH__ == {arch.partition('_')[2].rstrip('af')}0"
    return f"defined(__{processor_of(arch).replace('-', '_')}__)"


def _output_options(build: Build, device: Sequence[str], position_independent: Sequence[str]) -> Sequence[str]:
    shared = ["-shared", *position_independent] if build.os == "linux" else ["-shared"]
    return {"device": device, "object": ["-c"], "shared": shared, "executable": []}[build.output]


def _files(build: Build) -> list[str]:
    """Return the arguments that name the sources, the product and what it links to."""
    # -x applies to every file that the compiler is given, so a library's file is named like any other library.
    folders = dict.fromkeys([*build.library_dirs, *(file.parent for file in build.libraries if isinstance(file, Path))])
    words = [*map(str, build.sources), "-o", str(build.product), *(f"-L{folder}" for folder in folders)]
    words += [_library_option(build, library) for library in build.libraries]
    quote = '"' if build.compiler.family == "nvcc" else ""  # nvcc would split it at spaces and commas
    if build.os == "linux":
        for folder in folders:
            words += ["-Xlinker", f"{quote}-rpath={folder}{quote}"]
    return words


def _library_option(build: Build, library: str | Path) -> str:
    if isinstance(library, str):
        return f"-l{library}"
    if build.os == "windows":
        return f"-l{library.stem}"
    # Older hipccs unpack any argument that ends in .a, and mangle its path.
    return f"-Wl,-l:{library.name},--no-whole-archive" if build.compiler.family == "hipcc" else f"-l:{library.name}"


def _clang(build: Build, options: Sequence[str]) -> list[str]:
    if build.vendor == INTEL:
        # A later -O or -cl-std in the flags wins.
        return [build.compiler.path, "--target=spirv64", "-O2", "-c", *options, *_files(build)]
    targets = [f"--offload-arch={arch}" for arch in build.archs]
    device = ["--genco"] if build.compiler.family == "hipcc" else ["--cuda-device-only"]
    output = _output_options(build, device, ["-fPIC"])
    return [build.compiler.path, *targets, *output, *options, "-x", "hip", *_files(build)]


def _nvcc(build: Build, options: Sequence[str]) -> list[str]:
    targets = [f"-gencode=arch=compute_{arch.partition('_')[2]},code={arch}" for arch in build.archs]
    output = _output_options(build, ["-fatbin"], ["-Xcompiler", "-fPIC"])
    return [build.compiler.path, *targets, *output, *options, "-x", "cu", *_files(build)]


def _icpx(build: Build, options: Sequence[str]) -> list[str]:
    output = _output_options(build, ["-fsycl-device-only", "-fsycl-device-obj=spirv"], ["-fPIC"])
    return [build.compiler.path, "-fsycl", "-fsycl-targets=spir64", *output, *options, *_files(build)]


def _hiprtc(build: Build, options: Sequence[str]) -> list[str]:
    (source,), (arch,) = build.sources, build.archs
    script = [sys.executable, "-I", str(WORKER_DIR / "scripts" / "hiprtc_command.py")]
    files = [build.compiler.path, str(source), str(build.product)]
    return [*script, *files, f"--offload-arch={arch}", f"-I{source.parent}", *options]


_COMMANDS: dict[str, Callable[[Build, Sequence[str]], list[str]]] = {
    "hipcc": _clang,
    "clang": _clang,
    "nvcc": _nvcc,
    "icpx": _icpx,
    "hiprtc": _hiprtc,
}
