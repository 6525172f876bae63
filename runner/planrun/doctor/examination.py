"""The environment of one step, as the subjects see it. What is costly to learn is learnt once in a run."""

from __future__ import annotations

import os
import re
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from planrun.backends import BACKENDS
from planrun.devicecode.binaries.links import needed_libraries
from planrun.doctor.finding import Subject
from planrun.engine.context import POLL_SECONDS, StepContext
from planrun.errors import StepError, UsageError
from planrun.finding import Finding
from planrun.host import interpreter
from planrun.host.output import Tail
from planrun.host.process.base import Command
from planrun.packages.installed import Distribution, on_search_path

T = TypeVar("T")

# The variables that decide what an interpreter imports and loads, and all that matter to a GPU stack.
_LOADER_VARIABLES = re.compile(r"PYTHON(PATH|HOME|NOUSERSITE|USERBASE)$|LD_|PATH$|PLANRUN_DLL_PATH")
STACK_VARIABLES = re.compile(
    r"(PY)?TORCH|PYTHON|LD_|HSA_|HIP|ROC[MRB]|MIOPEN|[NR]CCL|AMD_|GPU_|CUDA|CUDNN|CUBLAS|NVIDIA_|TRITON|ZE_|ONEAPI|SYCL"
    r"|OMP_|MKL_|KMP_|(PATH|CC|CXX|HOME|TMPDIR|TE?MP|HF_HOME|XDG_CACHE_HOME|VIRTUAL_ENV|CONDA_PREFIX)$"
)
_TORCH_LIBRARY = re.compile(r"(lib)?(c10|torch)(_\w+)?\.")
_COMMAND_SECONDS = 180.0


class Ran(NamedTuple):
    code: int | None  # None if it did not end in time
    output: str


class Memo:
    """What a run has learnt. Any thread may ask, and only the first works it out."""

    def __init__(self) -> None:
        self.by_card: dict[tuple[str, Hashable], list[Finding]] = {}  # of the `examine` steps, by subject and GPUs
        self.is_too_slow = False  # looking for hints has run out of time once
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @property
    def told(self) -> dict[str, list[Finding]]:
        """What the `examine` steps found on any card, by their subjects."""
        told: dict[str, list[Finding]] = {}
        for (subject, _), findings in list(self.by_card.items()):
            told[subject] = list(dict.fromkeys([*told.get(subject, ()), *findings]))
        return told

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            value: T = self._values[key]
            return value


class Examination:
    """One step's interpreter, variables and GPU.

    Examinations share what they learn until a package is installed or removed, if they have the same `occasion`.
    """

    def __init__(self, step: StepContext, python: str, occasion: Hashable = None) -> None:
        self.step = step
        self.env = step.env
        self.executable = python
        self.machine = step.machine
        self.backend = BACKENDS[step.backend]
        self.archs = [arch for arch in [step.gpu_arch or self.machine.emulated_arch] if arch]
        self.folders = [step.cwd]  # where the user's code is started
        self.mentioned: frozenset[str] | None = None  # if given, only dependents with such a module are imported
        self.has_msvc: Callable[[], bool] = lambda: True
        self.memo = step.shared(Memo)
        self._interpreter_key = python, occasion, self._variables(_LOADER_VARIABLES)
        self._interrupts = step.interrupts
        self._is_abandoned = False

    def findings(self, subject: Subject) -> list[Finding]:
        """Return a subject's findings, each once."""

        def look() -> list[Finding]:
            return list(dict.fromkeys(subject.examine(self)))

        own = (self._variables(STACK_VARIABLES), *self.folders) if subject.per_step else ()
        if subject.of_machine:
            return self.memo.once((subject, self._interpreter_key, own), look)
        tried = () if subject.per_step else tuple(each.name for each in self.suspects)
        return self.once((subject, *self.archs, tried, own), look)

    def within(self, seconds: float, work: Callable[[], T]) -> T:
        """Do work that may block in a file system or a driver. Raise StepError on an interrupt, or TimeoutError."""
        future: Future[T] = Future()

        def attempt() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=attempt, daemon=True).start()
        deadline = time.monotonic() + seconds
        while not wait([future], POLL_SECONDS).done:
            self._stop_if_unwanted()
            if time.monotonic() > deadline:
                self._is_abandoned = True
                raise TimeoutError
        return future.result()

    def run(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Ran:
        """Run a command apart from the step's log. It writes no bytecode, and starts in an empty folder."""
        self._stop_if_unwanted()
        output = Tail(1 << 16)
        variables = self.env.updated({"PYTHONDONTWRITEBYTECODE": "1", **(env or {})})
        command = Command([self.env.which(argv[0]) or argv[0], *argv[1:]], variables, self.new_folder())
        try:
            child = self.step.launcher.start(command, output.write, output.write)
        except OSError as error:
            return Ran(127, f"cannot start {argv[0]}: {error.strerror}")
        deadline = time.monotonic() + _COMMAND_SECONDS
        try:
            while (code := child.wait(POLL_SECONDS)) is None and time.monotonic() < deadline:
                self._stop_if_unwanted()
        finally:
            child.kill()
        return Ran(code, output.text())

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=".examine-", dir=self.step.work_dir))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work something out about what is installed, unless that has been done."""
        return self.memo.once((key, self._interpreter_key, self._changed_at), compute)

    @cached_property
    def python(self) -> interpreter.Interpreter:
        def ask() -> interpreter.Interpreter | str:
            try:
                return interpreter.ask(self.executable, self.env, self.step.launcher)
            except UsageError as error:
                return str(error)

        answer = self.memo.once(self._interpreter_key, ask)
        if isinstance(answer, str):
            raise StepError(answer)
        return answer

    @property
    def search_path(self) -> list[str]:
        return list(filter(os.path.isdir, self.python.search_path))

    @property
    def distributions(self) -> list[Distribution]:
        """All that are on the search path, hidden ones too."""
        return self._listing[0]

    @property
    def unreadable(self) -> list[Path]:
        return self._listing[1]

    @cached_property
    def installed(self) -> dict[str, Distribution]:
        """The distributions by name. The first on the search path wins, as in an import."""
        return {each.name: each for each in reversed(self.distributions)}

    def requirements(self, distribution: Distribution, extra: str = "") -> list[Requirement]:
        """Return what a distribution requires under this interpreter."""
        return distribution.requirements(self.python.release, extra)

    def needs(self, roots: Sequence[Distribution]) -> Iterator[tuple[Distribution, Requirement]]:
        """Return the requirements of these distributions, and of what they require, extras included."""
        queue = [(root, "") for root in roots]
        for distribution, extra in queue:
            for requirement in self.requirements(distribution, extra):
                yield distribution, requirement
                if found := self.installed.get(canonicalize_name(requirement.name)):
                    queue += [(found, each) for each in ("", *requirement.extras) if (found, each) not in queue]

    @property
    def core(self) -> list[Distribution]:
        """torch, NumPy, Triton and all that they require."""

        def find() -> list[Distribution]:
            roots = [each for each in self.installed.values() if each.name in ("torch", "numpy") or is_triton(each)]
            names = (canonicalize_name(requirement.name) for _, requirement in self.needs(roots))
            return list(dict.fromkeys([*roots, *filter(None, map(self.installed.get, names))]))

        return self.once("core", find)

    @property
    def dependents(self) -> list[Distribution]:
        """The distributions that require torch, bear its name or an extra of it, link it or bring Triton."""

        def depends(each: Distribution) -> bool:
            if is_triton(each):
                return True
            if each in self.core:
                return False
            if each.name.startswith(("torch", "pytorch")):
                return True
            required = (need.name.lower() for extra in ("torch", "pytorch") for need in self.requirements(each, extra))
            return "torch" in required or any(links_torch(names) for names in self.links(each).values())

        return self.once("dependents", lambda: sorted(filter(depends, self.installed.values()), key=str))

    @property
    def suspects(self) -> list[Distribution]:
        """The dependents that are worth an import."""
        if self.mentioned is None:
            return self.dependents
        return [each for each in self.dependents if self.mentioned.intersection(".".join(each.modules).split("."))]

    def links(self, distribution: Distribution) -> dict[Path, list[str]]:
        """Return each native file of a distribution with the libraries that it links."""
        files = distribution.native_files
        return self.once(("links", distribution.info), lambda: {file: needed_libraries(file) for file in files})

    @property
    def shipped(self) -> Mapping[str, list[tuple[Distribution, Path]]]:
        """The native files of torch's core and its dependents, by their names in lower case."""

        def find() -> dict[str, list[tuple[Distribution, Path]]]:
            found = defaultdict(list)
            for each in dict.fromkeys([*self.core, *self.dependents]):
                for file in each.native_files:
                    found[file.name.lower()].append((each, file))
            return dict(found)

        return self.once("shipped", find)

    @cached_property
    def _listing(self) -> tuple[list[Distribution], list[Path]]:
        return self.once("distributions", lambda: on_search_path(self.search_path))

    @cached_property
    def _changed_at(self) -> tuple[int, ...]:
        # Not every folder: steps write files in one of the project's that is on the path.
        return tuple(os.stat(folder).st_mtime_ns for folder in self.search_path if folder.endswith("-packages"))

    def _variables(self, names: re.Pattern[str]) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in self.env.items() if names.match(item[0]))

    def _stop_if_unwanted(self) -> None:
        if self._is_abandoned or self.step.interrupts > self._interrupts:
            raise StepError("interrupted")


def is_triton(distribution: Distribution) -> bool:
    """Tell whether this is one of the several distributions that bring the module `triton`."""
    return "triton" in distribution.name and "triton" in distribution.modules


def links_torch(libraries: Sequence[str]) -> bool:
    return any(map(_TORCH_LIBRARY.match, libraries))
