"""Task: launch a kernel on the emulator, whatever the backend, while native/sanitizer.h checks each access."""

from __future__ import annotations

import ctypes
import mmap
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..arguments import Argument, Geometry
from ..compiler_output import decode
from ..emulator.kernel import LIBRARY_FLAGS, UNIT, CpuKernel, HostBuild
from ..protocol import Passed, Task, TaskError, TaskFailed
from ..search import sizes
from ..search.cases import Case
from ..signature import fit
from ..threads import use_one_thread
from .guards import GuardedTensor
from .harness import arguments_of, cases_to_sanitize
from .trials import labelling

_MARGIN_BYTES = 1 << 26  # around each tensor, so that a stray access hits no other one; it is only address space
# At any higher level, an access whose value goes unused would vanish.
_KERNEL_FLAGS = ("-c", "-O0", "-g1", "-gdwarf-4", "-fsanitize=thread,alignment", "-fno-builtin", "-U_FORTIFY_SOURCE")
_GCC_FLAGS = ("-fsanitize=bounds", "--param=tsan-distinguish-volatile=1")
_CLANG_FLAGS = (
    *("-fsanitize=array-bounds", "-mllvm", "-tsan-distinguish-volatile"),
    *("-mllvm", "-tsan-instrument-read-before-write"),
)
_WRAPPED = ("memcpy", "memmove", "memset", "malloc", "_Znwm", "_Znam", "__cxa_guard_acquire", "__cxa_guard_release")
_SYMBOLIZERS = ("addr2line", "llvm-addr2line")
_PLACE = re.compile(r"<@([ 0-9a-f]*)>")


def run(task: Task) -> Passed:
    name = task.settings["name"]
    use_one_thread()
    task.stage(f"compiling {name} with the sanitizers")
    kernel = SanitizedKernel(task)
    task.await_signal("go")
    findings: list[tuple[Case, TaskFailed]] = []

    def fails(case: Case, *, is_first: bool = False) -> bool:
        title = case.title(task.settings["args"])
        try:
            with labelling(task, title and f"with {title}"):
                arguments = arguments_of(task, case)
                task.stage(f"running {name} with the sanitizers")
                kernel.sanitize(
                    arguments, fit(name, kernel.parameters, arguments), Geometry(*case.launch(task.settings))
                )
        except TaskFailed as finding:
            findings.append((case, finding))
            return True
        except TaskError as reason:
            if is_first:
                raise
            print(f"Not sanitized: {reason}")
        return False

    if failing := next(
        (case for number, case in enumerate(cases_to_sanitize(task)) if fails(case, is_first=not number)), None
    ):
        ranges = sizes.ranges_of(task.settings.get("sizes", {}))
        sizes.shrink(failing.sizes, ranges, lambda smaller: fails(failing._replace(sizes=smaller)))
        task.note(case=findings[-1][0])
        raise findings[-1][1]
    return Passed("no finding")


class SanitizedKernel(CpuKernel):
    """An emulated kernel that fails at its first stray, misaligned or racing access, or unwritten shared read."""

    def __init__(self, task: Task) -> None:
        self._symbolizer = next(filter(None, map(shutil.which, _SYMBOLIZERS)), "")
        if not self._symbolizer:
            raise TaskError("there is no addr2line to find a fault's line with", remedy="Install binutils.")
        super().__init__(task)
        self._launches = 0

    def sanitize(self, arguments: Sequence[Argument], by_value: Mapping[str, Any], geometry: Geometry) -> None:
        """Launch the kernel once, with a wide margin around each tensor."""
        self._launches += 1  # each gets a copy of the library, which remembers every access
        self._library = ctypes.CDLL(shutil.copy(self._path, f"{self._path}.{self._launches}"))
        self._library.planrun_why.restype = ctypes.c_char_p
        if steps := self._settings.get("most_steps"):
            self._library.planrun_limit_steps(ctypes.c_uint64(steps))
        values = dict(by_value)
        for each in (each for each in arguments if each.name not in by_value):
            values[each.name] = values[each.alias_of] if each.alias_of else self._place(each)
        try:
            self.launch([values[each.name] for each in arguments], geometry)
        except TaskFailed as finding:
            message = _PLACE.sub(lambda place: self._line_of(place[1].split()), str(finding))
            raise TaskFailed(re.sub(r" at (\S+) and \1,", r" at \1,", message)) from None

    def _build(self, task: Task) -> Path:
        compiler = [*task.settings["compiler"], "-DPLANRUN_SANITIZE"]
        try:
            build = HostBuild(replace(task, settings={**task.settings, "compiler": compiler}))
            own_flags = _CLANG_FLAGS if b"clang" in build.run(["--version"]) else _GCC_FLAGS
            build.compile([UNIT], "kernel.o", [*_KERNEL_FLAGS, *own_flags, *LIBRARY_FLAGS])
            linking = ["-shared", "-Wl,--no-undefined,--gc-sections", *(f"-Wl,--wrap={name}" for name in _WRAPPED)]
            self._path = build.compile(["kernel.o", build.scheduler()], "sanitized.so", linking)
        except TaskFailed as failure:  # the ordinary check has compiled this source, so it is not at fault
            raise TaskError(
                f"{Path(compiler[0]).name} cannot build it with the sanitizers: {failure}",
                remedy="It takes g++ 11 or clang++ 11, or later. Name one in CXX.",
            ) from None
        self._own_names = {path.name for path in build.own_files}
        return self._path

    def _slots(self, values: Sequence[torch.Tensor | int]) -> ctypes.Array[ctypes.c_uint64]:
        slots = super()._slots(values)
        self._library.planrun_ignore_memory(slots, ctypes.c_size_t(ctypes.sizeof(slots)))
        return slots

    def _place(self, argument: Argument) -> torch.Tensor:
        alone = GuardedTensor(argument.value, torch.device("cpu"), 0, argument.layout, guard_bytes=0).tensor
        size = alone.untyped_storage().nbytes()
        memory = torch.frombuffer(mmap.mmap(-1, size + 2 * _MARGIN_BYTES), dtype=torch.uint8)
        memory[_MARGIN_BYTES : _MARGIN_BYTES + size] = torch.empty(0, dtype=torch.uint8).set_(alone.untyped_storage())
        skipped = alone.storage_offset() * alone.element_size()
        tensor = memory[_MARGIN_BYTES + skipped :]
        sizes = map(ctypes.c_size_t, (tensor.data_ptr(), size - skipped, alone.element_size()))
        self._library.planrun_watch_tensor(argument.name.encode(), *sizes)
        return tensor

    def _line_of(self, offsets: Sequence[str]) -> str:
        """Return the innermost line of a chain of calls that is in one of the user's files."""
        command = [self._symbolizer, "-i", "-e", str(self._path), *(f"0x{offset}" for offset in offsets)]
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
        lines = re.findall(r"(?m)([^/\n]+):(\d+)(?: \(.*)?$", decode(output))
        return next((f"{name}:{line}" for name, line in lines if name in self._own_names), "an unknown line")
