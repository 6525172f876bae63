"""What all the steps of one run share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from planrun.engine.baseline import Baseline
from planrun.host.environment import EnvChange, Environment
from planrun.host.interrupts import Interrupts
from planrun.host.process.base import Launcher
from planrun.host.process.fork_pool import ForkPool
from planrun.host.redaction import Redactor
from planrun.packages.pins import Pin, VersionQuery
from planrun.results import Gpu


class Placement(Protocol):
    """Where a runtime has the GPUs to test."""

    def mask(self, gpus: Sequence[Gpu]) -> EnvChange:
        """Give the change that leaves just these visible."""

    def identify(self, gpus: Sequence[Gpu]) -> list[dict[str, Any]]:
        """Give, as plain data, what tells each of these from the machine's other cards."""


@dataclass(frozen=True)
class Machine:
    """The machine under test, as far as the engine needs to know it."""

    os: str
    backend: str
    emulated: bool  # the backend is no real GPU
    placement: Placement  # as far as is known before anything is installed
    gpus: Sequence[Gpu] = ()  # those to test; the first is the GPU under test
    arch: str = ""  # of the GPU under test, or what the user says that it is
    emulated_arch: str = ""  # what the user named, on a backend that has no GPU
    family: str = ""  # of that architecture
    archs: Sequence[str] = ()  # of the GPUs that the plan's steps can get, `arch` first; "" for an unknown one
    build: str = ""  # of torch, for those architectures and this driver
    extras: str = ""  # of torch, which bring the code for them: device-gfx1100,device-gfx1201
    mask_variables: Sequence[str] = ()
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class RunEnvironment:
    """What is known of a run before any step starts. --dry-run has only this."""

    machine: Machine
    env: Environment
    python: str | None  # from --use-python
    reuse: bool
    work_dir: Path
    lasting_dir: Path
    redactor: Redactor


@dataclass(frozen=True)
class Runtime(RunEnvironment):
    """The same, with the means to run steps."""

    launcher: Launcher
    fork_servers: ForkPool
    interrupts: Interrupts
    will_build: bool  # the run has a step whose kind builds
    strict: bool  # a warning makes its step an error
    began: float
    first_file_time: int  # in nanoseconds; a file from before the run is older
    out_dir: Path
    # Makes a file in the output folder, under the name asked for or a free one like it, and gives that name.
    new_file: Callable[[str], tuple[BinaryIO, str]]
    bisection: Pin | VersionQuery | None = None  # what `planrun bisect` asks of the steps that install
    baseline: Baseline | None = None
