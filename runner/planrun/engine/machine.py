"""What a step knows of the machine under test."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from planrun.host.environment import EnvChange
from planrun.results import Gpu


class Placement(Protocol):
    """Where a runtime has the GPUs to test."""

    def mask(self, gpus: Sequence[Gpu]) -> EnvChange:
        """Return the change that leaves just these visible."""

    def identify(self, gpus: Sequence[Gpu]) -> list[dict[str, Any]]:
        """Return, as plain data, what tells each of these from the machine's other cards."""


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
