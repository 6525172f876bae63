"""The environment of one step, as the subjects see it. Costly answers are cached for the run."""

from __future__ import annotations

import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from packaging.requirements import Requirement

from planrun.backends import BACKENDS
from planrun.devicecode.binaries.links import needed_libraries
from planrun.engine.context import POLL_SECONDS, StepContext
from planrun.errors import StepError, UsageError
from planrun.finding import Finding
from planrun.host import interpreter
from planrun.host.output import Tail
from planrun.host.process.base import Command
from planrun.packages.installed import Distribution, by_name, on_search_path

T = TypeVar("T")

# The variables that decide what an interpreter imports and loads, and all that matter to a GPU stack.
_LOADER_VARIABLES = re.compile(r"PYTHON(PATH|HOME|NOUSERSITE|USERBASE)$|LD_|PATH$|PLANRUN_DLL_PATH")
STACK_VARIABLES = re.compile(
    r"(PY)?TORCH|PYTHON|LD_|HSA_|HIP|ROC[MRB]|MIOPEN|[NR]CCL|AMD_|GPU_|CUDA|CUDNN|CUBLAS|NVIDIA_|TRITON|ZE_|ONEAPI|SYCL"
    r"|OMP_|MKL_|KMP_|(PATH|CC|CXX|HOME|TMPDIR|TE?MP|HF_HOME|XDG_CACHE_HOME|VIRTUAL_ENV|CONDA_PREFIX)$"
)
_TORCH_LIBRARY = re.compile(r"(lib)?(c10|torch)(_\w+)?\.")
_COMMAND_SECONDS = 180.0


class Subject(NamedTuple):
    """One aspect of an environment, such as its requirements or its caches."""

    examine: Callable[[Examination], Iterable[Finding]]  # it may raise StepSkipped
    summary: Callable[[Examination], str]  # the line to show if there is no fault
    symptoms: str = ""  # a pattern for the failures that it might explain; hints examine it for no other
    of_machine: bool = False  # it is not about what is installed
    per_step: bool = False  # it depends on a step's own folder or settings


class Ran(NamedTuple):
    code: int | None  # None if it did not end in time
    output: str


class Memo:
    """The run's cache. Any thread may ask for a value, and only the first computes it."""

    def __init__(self) -> None:
        self.reported: dict[tuple[str, Hashable], list[Finding]] = {}  # by `examine` steps, keyed by subject and GPUs
        self.is_too_slow = False  # looking for hints has run out of time once
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            value: T = self._values[key]
            return value


@dataclass(eq=False)
class Examination:
    """One step's interpreter, variables and GPU. Those of one `generation` share a cache until a package changes."""

    step: StepContext
    executable: str
    wait_for: Callable[[Callable[[], bool]], object]  # it asks until the condition holds, or raises when time is up
    folders: Sequence[Path] = ()  # where the user's code is started
    other_archs: Sequence[str] = ()  # to examine besides the step's own
    generation: Hashable = None
    mentioned: frozenset[str] | None = None  # if given, only dependents with such a module are imported
    has_msvc: Callable[[], bool] = lambda: True

    def __post_init__(self) -> None:
        self.env, self.machine, self.backend = self.step.env, self.step.machine, BACKENDS[self.step.backend]
        archs = (self.step.gpu_arch or self.machine.emulated_arch, *self.other_archs)
        self.archs = list(dict.fromkeys(filter(None, archs)))
        self.memo = self.step.shared(Memo)
        self._interpreter_key = self.executable, self.generation, self._variables(_LOADER_VARIABLES)
        self._ending: BaseException | None = None  # what `wait_for` raised

    def findings(self, subject: Subject) -> list[Finding]:
        """Return a subject's findings, each once."""

        def look() -> list[Finding]:
            return list(dict.fromkeys(subject.examine(self)))

        own = (self._variables(STACK_VARIABLES), *self.folders) if subject.per_step else ()
        if subject.of_machine:
            return self.memo.once((subject, self._interpreter_key, own), look)
        tried = () if subject.per_step else tuple(each.name for each in self.suspects)
        return self.once((subject, *self.archs, tried, own), look)

    def in_thread(self, work: Callable[[], T]) -> T:
        """Do work that may block in a file system or a driver, and abandon it if `wait_for` raises."""
        future: Future[T] = Future()

        def attempt() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=attempt, daemon=True).start()
        self._wait(lambda: bool(wait([future], POLL_SECONDS).done))
        return future.result()

    def run(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Ran:
        """Run a command apart from the step's log. It writes no bytecode, and starts in an empty folder."""
        if self._ending:
            raise self._ending
        output = Tail(1 << 16)
        variables = self.env.updated({"PYTHONDONTWRITEBYTECODE": "1", **(env or {})})
        command = Command([self.env.which(argv[0]) or argv[0], *argv[1:]], variables, self.new_folder())
        try:
            child = self.step.launcher.start(command, output.write, output.write)
        except OSError as error:
            return Ran(127, f"cannot start {argv[0]}: {error.strerror}")
        hung_at = time.monotonic() + _COMMAND_SECONDS
        try:
            self._wait(lambda: child.wait(POLL_SECONDS) is not None or time.monotonic() > hung_at)
            return Ran(child.wait(0), output.text())
        finally:
            child.kill()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=".examine-", dir=self.step.work_dir))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value once for what is installed now."""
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

    @cached_property
    def distributions(self) -> list[Distribution]:
        """All that are on the search path, hidden ones too."""
        return self.once("distributions", lambda: on_search_path(self.search_path)[0])

    @cached_property
    def installed(self) -> dict[str, Distribution]:
        return by_name(self.distributions)

    def requirements(self, distribution: Distribution, extra: str = "") -> list[Requirement]:
        """Return what a distribution requires under this interpreter."""
        return distribution.requirements(self.python.release, extra)

    def needs(self, roots: Sequence[Distribution]) -> Iterator[tuple[Distribution, Requirement]]:
        """Return the requirements of these distributions, and of what they require, extras included."""
        queue = [(root, "") for root in roots]
        seen = set(queue)
        for distribution, extra in queue:
            for requirement in self.requirements(distribution, extra):
                yield distribution, requirement
                if found := self.installed.get(requirement.name):
                    queue += (new := [(found, each) for each in ("", *requirement.extras) if (found, each) not in seen])
                    seen.update(new)

    @cached_property
    def core(self) -> list[Distribution]:
        """torch, NumPy, Triton and all that they require."""
        roots = [each for each in self.installed.values() if each.name in ("torch", "numpy") or is_triton(each)]
        required = (self.installed.get(requirement.name) for _, requirement in self.needs(roots))
        return list(dict.fromkeys([*roots, *filter(None, required)]))

    @property
    def dependents(self) -> list[Distribution]:
        """The distributions that require or link torch, are named like it, have a `torch` extra or bring Triton."""

        def depends(each: Distribution) -> bool:
            if is_triton(each):
                return True
            if each in self.core:
                return False
            if each.name.startswith(("torch", "pytorch")):
                return True
            required = (need.name for extra in ("torch", "pytorch") for need in self.requirements(each, extra))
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

    @cached_property
    def shipped(self) -> Mapping[str, list[tuple[Distribution, Path]]]:
        """The native files of torch's core and its dependents, by their names in lower case."""
        found: dict[str, list[tuple[Distribution, Path]]] = {}
        for each in dict.fromkeys([*self.core, *self.dependents]):
            for file in each.native_files:
                found.setdefault(file.name.lower(), []).append((each, file))
        return found

    @cached_property
    def _changed_at(self) -> tuple[int, ...]:
        # Not every folder: steps write files in one of the project's that is on the path.
        return tuple(os.stat(folder).st_mtime_ns for folder in self.search_path if folder.endswith("-packages"))

    def _variables(self, names: re.Pattern[str]) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in self.env.items() if names.match(item[0]))

    def _wait(self, condition: Callable[[], bool]) -> None:
        """Wait as `wait_for` does. Once it has raised in one thread, every thread ends with that error."""
        try:
            self.wait_for(lambda: bool(self._ending) or condition())
        except BaseException as error:
            self._ending = error
        if self._ending:
            raise self._ending


def is_triton(distribution: Distribution) -> bool:
    """Return whether this is one of the several distributions that bring the module `triton`."""
    return "triton" in distribution.name and "triton" in distribution.modules


def links_torch(libraries: Sequence[str]) -> bool:
    return any(map(_TORCH_LIBRARY.match, libraries))
