"""Compiles a kernel with the host compiler, and runs it on the emulator in native/."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ..arguments import Geometry
from ..compiler_output import decode, first_error
from ..protocol import Task, TaskError, TaskFailed
from ..signature import REPORT_LENGTH, as_bytes, read_report, with_defaults
from .headers import included_headers, texts_of, write_headers
from .host_source import NATIVE_DIR
from .limits import lacking_feature
from .pruning import Pruning
from .torch_headers import INCLUDE_DIR, header_at_fault, lacking_of_torch, torch_headers, write_stubs
from .translation_unit import after_preprocessing, before_preprocessing, emulated_names, title_of

_SOURCE, UNIT = "planrun_source.cpp", "planrun_unit.cpp"
LIBRARY_FLAGS = ("-fPIC", "-fvisibility=hidden")
LEAVE_IT_OUT = "Leave this check out where there is no GPU, with `unless: {backend: cpu}`."
# The flags of nvcc and hipcc that change what a source means. The others tune code for a GPU.
_MEANINGFUL_FLAG = re.compile(r"(?s)(-[DUI]|--?std\b|--define-macro|--undefine-macro|--include-path)=?(.*)")
_SHORT_FLAGS = {"--define-macro": "-D", "--undefine-macro": "-U", "--include-path": "-I", "--std": "-std"}
# Half of a small kernel's compile time goes to std::cyl_bessel_j and its like, which libstdc++ has in <math.h>.
_WITHOUT_SPECIAL_FUNCTIONS = "-D_GLIBCXX_BITS_SPECFUN_H"
_MAY_USE_STD = re.compile(rb"\bstd\b|#\s*include\s+\w")  # a header that a macro names has not been read
_UNDECLARED = re.compile(
    r"not (been )?declared|undeclared|must be available|does not name|unknown type|(not a|no) member|not found"
)
_AN_ARCH = "-D__CUDA_ARCH__=800"
_EMULATOR_FAULT = 2  # as in native/scheduler.h


class CpuKernel:
    """A kernel compiled for the host, whose threads are emulated."""

    def __init__(self, task: Task) -> None:
        self._settings = task.settings
        try:
            self._library = ctypes.CDLL(str(self._build(task)))
        except TaskFailed:
            self._refuse_if_it_needs_an_arch(task)
            raise
        self._library.planrun_why.restype = ctypes.c_char_p
        report = (ctypes.c_int64 * REPORT_LENGTH)()
        self._library.planrun_report(report)
        self.parameters = read_report(list(report))

    def launch(self, values: Sequence[torch.Tensor | int], geometry: Geometry) -> None:
        """Launch the kernel. An int among the values holds the bits of a scalar or a struct."""
        fault = self._library.planrun_launch(
            (ctypes.c_uint * 6)(*geometry.grid, *geometry.block),
            ctypes.c_size_t(geometry.shared_mem),
            self._slots(values),
        )
        if fault == _EMULATOR_FAULT:
            raise TaskError(decode(self._library.planrun_why()), remedy=LEAVE_IT_OUT)
        if fault:
            raise TaskFailed(decode(self._library.planrun_why()))

    def _build(self, task: Task) -> Path:
        build = HostBuild(task)
        return build.compile([UNIT, build.scheduler()], "kernel.dll" if sys.platform == "win32" else "kernel.so")

    def _refuse_if_it_needs_an_arch(self, task: Task) -> None:
        """Raise TaskError if a source that has not compiled does so once __CUDA_ARCH__ is defined."""
        if not any("__CUDA_ARCH__" in text for text in texts_of(task.settings)):
            return
        print(f"The source tests __CUDA_ARCH__, so it is compiled again with {_AN_ARCH}.")
        with contextlib.suppress(TaskFailed):
            self._build(replace(task, settings={**task.settings, "flags": [_AN_ARCH, *task.settings["flags"]]}))
            raise TaskError(
                "the cpu backend does not define __CUDA_ARCH__, and this source compiles only with it",
                remedy=f"Give a check for the cpu backend `flags: [{_AN_ARCH}]`.",
            )

    def _slots(self, values: Sequence[torch.Tensor | int]) -> ctypes.Array[ctypes.c_uint64]:
        packed = b"".join(as_bytes(self.parameters, with_defaults(self.parameters, values)))
        return (ctypes.c_uint64 * (len(packed) // 8)).from_buffer_copy(packed)


class HostBuild:
    """A kernel's source as one file of host C++ in the task's folder, ready to be compiled."""

    def __init__(self, task: Task) -> None:
        settings = task.settings
        self._folder, self._compiler, self._cache = Path(task.scratch), settings["compiler"], Path(settings["cache"])
        self._is_msvc = any(Path(word).stem.lower() in ("cl", "clang-cl") for word in self._compiler)
        self._pruning = Pruning()
        flags = list(meaningful_flags(settings["flags"]))
        folders = [*map(Path, settings["include_dirs"]), *(Path(v).absolute() for flag, v in flags if flag == "-I")]
        headers = included_headers(settings["code"], folders[0], folders)
        self._has_torch = bool(torch_headers(headers))
        is_new = self._has_torch or any(flag == "-std" and re.search(r"\+\+2", value) for flag, value in flags)
        standard = "c++20" if is_new else "c++17"
        language = ["/nologo", f"/std:{standard}", "/utf-8", "/EHsc"] if self._is_msvc else [f"-std={standard}"]
        self._common = [*language, f"-DPLANRUN_LANES={settings['lanes']}"]

        write_headers(self._folder / "include", headers)
        if self._has_torch:
            write_stubs(self._folder / "include", headers, emulated=True)
            folders.append(INCLUDE_DIR)
        # Save the source under the name in its #line directive, so that the compiler can quote its lines.
        title = self._folder / title_of(settings)
        title.write_text(settings["code"], encoding="utf-8")
        self.own_files = [title, *(path for path in headers.values() if path)]
        source = self._folder / _SOURCE
        source.write_text(before_preprocessing(settings, flags, has_torch=self._has_torch), encoding="utf-8")
        options = [f"-I{path}" for path in (self._folder / "include", *folders, NATIVE_DIR)]
        if not self._has_torch and not any(
            _MAY_USE_STD.search(path.read_bytes()) for path in (source, *self.own_files)
        ):
            options.append(_WITHOUT_SPECIAL_FUNCTIONS)
        text = self.run(["-E", *options, _SOURCE]).decode("utf-8", "surrogateescape").replace("\r\n", "\n")

        unit, pruning = after_preprocessing(
            text, self._folder, self.own_files, settings["name"], has_torch=self._has_torch
        )
        (self._folder / UNIT).write_bytes(unit.encode("utf-8", "surrogateescape"))
        self._pruning = pruning
        if pruning.left_out:
            print("Left out, since the kernel needs none and the emulator lacks what they use:", *pruning.left_out)

    def scheduler(self) -> str:
        """Return the emulator's scheduler as an input for `compile`. A run compiles it once for each command line."""
        source = str(NATIVE_DIR / "scheduler.cpp")
        if sys.platform == "win32":  # there, an object that another check is linking cannot be replaced
            return source
        key = hashlib.sha256(repr([self._compiler, self._common]).encode()).hexdigest()[:16]
        shared = self._cache / f"scheduler-{key}.o"
        if not shared.exists():
            self._cache.mkdir(parents=True, exist_ok=True)
            self.compile([source], "scheduler.o", ["-c", "-O1", *LIBRARY_FLAGS]).replace(shared)
        return str(shared)

    def compile(self, inputs: Sequence[str], name: str, flags: Sequence[str] = ()) -> Path:
        """Compile these files into a shared library called `name`. `flags` replace those that make a library."""
        output = self._folder / name
        self.run([*inputs, *self._output_flags(name, flags)], makes=output)
        return output

    def _output_flags(self, name: str, flags: Sequence[str]) -> list[str]:
        if self._is_msvc:
            return [*(flags or ["/O1", "/LD"]), f"/Fe{name}"]
        # On Windows, -static keeps a MinGW library from needing its runtime's DLLs.
        system = ["-static"] if sys.platform == "win32" else [*LIBRARY_FLAGS, "-Wl,--no-undefined"]
        # Kernels reinterpret memory freely, and nvcc lets a value narrow in braces.
        return ["-fno-strict-aliasing", "-Wno-narrowing", *(flags or ["-O1", "-shared", *system]), "-o", name]

    def run(self, arguments: Sequence[str], makes: Path | None = None) -> bytes:
        """Run the compiler, and return its standard output. `makes` is a file that it must write."""
        command = [*self._compiler, *self._common, *arguments]
        errors = subprocess.STDOUT if makes else subprocess.PIPE
        done = subprocess.run(command, cwd=self._folder, stdout=subprocess.PIPE, stderr=errors, check=False)
        if done.returncode == 0 and (makes is None or makes.exists()):
            return done.stdout
        output = decode(done.stdout if makes else done.stderr)
        print(subprocess.list2cmdline(command), output, sep="\n")
        if not (error := first_error(output)):
            raise TaskFailed(f"{Path(command[0]).name} exited with code {done.returncode} and built nothing")
        if feature := self._missing_feature(error, output):
            raise TaskError(f"the cpu backend cannot emulate {feature}", details=error, remedy=LEAVE_IT_OUT)
        raise TaskFailed(error)

    def _missing_feature(self, error: str, output: str) -> str:
        if feature := _feature_at_fault(error, output, self._pruning.limits):
            return feature
        if self._pruning.opened and _UNDECLARED.search(error):
            return self._pruning.opened
        return feature_named_in(error) if self._has_torch else ""


def meaningful_flags(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Return each -D, -U, -I and -std with its value, however it was spelled."""
    words = iter(flags)
    for word in words:
        if found := _MEANINGFUL_FLAG.fullmatch(word):
            yield _SHORT_FLAGS.get(found[1], found[1]), found[2].strip() or next(words, "")


def feature_named_in(error: str) -> str:
    """Return the missing feature that an error in a source with torch's headers names, if any."""
    if (header := header_at_fault(error)) or not _UNDECLARED.search(error):
        return header
    names = re.findall(r"[\"'\u2018](\w+)[\"'\u2019]", error.partition("did you mean")[0])
    return next(filter(None, (lacking_feature(name, emulated_names()) or lacking_of_torch(name) for name in names)), "")


def _feature_at_fault(error: str, output: str, limits: Mapping[str, str]) -> str:
    """Return the missing feature that caused a compile error, if any error on the same source line names one."""
    if error.endswith("declared void"):  # GCC's first error for a parameter of unknown type; the next names the type
        error = first_error(output.partition(error)[2])
    place = re.match(r".*?(:\d+:|\(\d+[,)])", error)
    for line in output.splitlines():
        if place and line.startswith(place[0]) and first_error(line):
            for name in re.findall(r"\w+", line[place.end() :].partition("did you mean")[0]):
                if name in limits:
                    return limits[name]
    return ""
