"""The Backend record, and the results of a backend's survey of the machine."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from planrun.backends.toolkit import Toolkit
from planrun.finding import Finding
from planrun.host.environment import EnvChange, Environment

# PCI classes: display controller; processing accelerator, which is what an Instinct MI300 is.
GPU_CLASSES = (0x03, 0x12)


class PciGpu(NamedTuple):
    """A GPU as the bus shows it, whether or not a driver works."""

    vendor: int
    device: int
    place: str  # 0000:03:00.0; on Windows, the hardware id
    driver: str = ""  # the driver that is bound to it, of any vendor; empty if none is
    name: str = ""
    driver_version: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.place})" if self.name else f"{self.place} [{self.vendor:04x}:{self.device:04x}]"


@dataclass(frozen=True)
class Card:
    """A GPU as its runtime would list it."""

    name: str
    arch: str = ""
    memory_mib: int = 0
    integrated: bool = False
    obsolete: bool = False  # the vendor publishes no torch for it
    uuid: str = ""
    address: str = ""  # the index or UUID that selects it in the vendor's outermost mask
    pci: str = ""  # its domain, bus and device, as 0000:03:00; a card's partitions share them
    device_id: int = 0  # its model, on the PCI bus
    simds: int = 0  # tells apart cards of one name and different sizes
    partition: int = 0  # its number among the partitions of one card
    driver_id: str = ""  # the number by which the kernel's driver knows it


@dataclass
class Survey:
    """What one vendor's driver says about this machine."""

    cards: Sequence[Card] = ()  # those that the masks leave, in the runtime's order; none if there is an obstacle
    obstacle: Finding | None = None  # why the GPUs cannot be used
    present: bool = True  # the vendor has hardware here, usable or not
    only_integrated: bool = False  # all that hardware is known to be part of the processor
    unconfirmed: bool = False  # no runtime listed the cards, so even their kind may be unknown
    warning: str = ""  # about a card that is missing from `cards`, perhaps on purpose
    versions: dict[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)  # variables without which the runtime misses the cards


@dataclass
class CardState:
    """What a driver says of a card's condition. What could not be read is None, which never means healthy."""

    uncorrected_errors: int | None = None  # those that ECC has found since the driver started
    deferred_errors: int | None = None  # uncorrected too, but marked as poison until something reads them
    retired: int | None = None  # rows of memory that were remapped, or pages that were retired
    failed_to_retire: bool = False
    waits_to_retire: bool = False  # bad memory stays in use until the card is reset
    throttling: list[str] | None = None  # causes that no sound card has; meaningful only under load
    link_width: int | None = None
    link_generation: int | None = None
    full_width: int | None = None  # the card's own
    full_generation: int | None = None  # the highest that the card and its slot share
    replays: int | None = None  # packets that the PCIe link had to send again
    processes: list[int] | None = None  # the ids of compute processes that hold memory on it
    trouble: str = ""  # why the driver cannot reach the card


class Aoti(NamedTuple):
    """How AOTInductor builds multi-arch kernels for a backend."""

    suffix: str = ""  # of the kernels' files
    portable_arch: str = ""  # what they are built for, if torch cannot be given architectures
    needs_module: str = ""  # a torch without this module cannot build them
    needs_version: tuple[int, ...] = ()  # nor can one built with an older toolkit
    needed_by_standalone: bool = False  # a standalone program cannot be built without them
    why_missing: str = ""  # the remedy, for a kernel that lacks an architecture


class ArchOverride(NamedTuple):
    """A variable that makes the runtime take a GPU for one of another architecture."""

    variable: str
    parse: Callable[[str], str]  # returns the architecture that a value names, or ""
    generation: Callable[[str], str]  # code of another generation cannot run at all


def no_gpu(vendor: str) -> Finding:
    remedy = "Check that the card is seated and powered, or name another backend with --backend."
    return Finding(f"this machine has no {vendor} GPU", remedy)


def pytorch_index(version: str) -> str:
    """Return the index that publishes the torch of this version. Return "" for PyPI's, which has no label."""
    release, _, label = version.partition("+")
    if not re.fullmatch(r"cpu|xpu|cu\d+|rocm[\d.]+", label):
        return ""
    return f"https://download.pytorch.org/whl/{'nightly/' if '.dev' in release else ''}{label}"


class Archs(NamedTuple):
    """A backend's architectures, such as gfx1151 or sm_90. Detection and the compiling kinds read this."""

    vendor: str = ""  # as devicecode.archs names it
    example: str = ""
    parse: Callable[[str], str] = lambda text: ""  # returns the plain name, or "" for another backend's
    family_of: Callable[[str], str] = lambda arch: arch  # the name under which the vendor groups its builds
    lanes: Callable[[str], int] = lambda arch: 32  # the threads in a warp
    macros: Callable[[str], Mapping[str, str]] = lambda arch: {}  # what its compiler predefines


class Wheels(NamedTuple):
    """Where a backend's torch comes from, and what it needs. The set-up and the doctor's remedies read this."""

    torch_index: str = ""  # where its stable torch is; {build} is what `build_for` returns
    label: str = ""  # a pattern for what follows the + in its builds' versions
    index_of: Callable[[str], str] = pytorch_index  # where an installed torch of this version came from
    # Chooses a build such as cu130 for some architectures, given the survey's versions and the OS.
    build_for: Callable[[Sequence[str], Mapping[str, str], str], str] = lambda archs, versions, os: ""
    # Says why the driver cannot run a torch, given that torch's toolkit version and the survey's versions.
    driver_obstacle: Callable[[str, Mapping[str, str]], Finding | None] = lambda toolkit, versions: None
    device_extra: str = ""  # torch's extra that holds the code for {arch}, if that is a separate package
    install_gib: int = 1  # the least disk space that they take
    system_libraries: Mapping[str, tuple[str, ...]] = {}  # those that they link and do not include, by OS
    path_limit: Mapping[str, int] = {}  # the longest path that the venv may have, by OS
    splits_paths: bool = False  # their tools cannot run from a path with a space

    def extras_for(self, archs: Sequence[str]) -> str:
        """Return torch's extras with the code for these architectures, or for all if one is unknown."""
        names = archs if archs and all(archs) else ["all"]
        return ",".join(self.device_extra.format(arch=arch) for arch in names) if self.device_extra else ""


class Header(NamedTuple):
    """A C header that comes in a system package, and in no wheel."""

    name: str  # as in #include
    package: str  # Debian's
    variables: tuple[str, ...]  # the first that is set names a folder with it in `include`


class DoctorFacts(NamedTuple):
    """What only the doctor reads. A library is named without prefix or suffix: `cudart` is libcudart.so.13."""

    torch_libraries: tuple[str, ...] = ()  # only this backend's torch has them
    runtime_libraries: tuple[str, ...] = ()  # code that is built for it links them
    driver_libraries: tuple[str, ...] = ()  # they come with the driver, and in no wheel
    triton_backend: str = ""  # its folder in triton/backends
    triton_header: Header | None = None  # its Triton includes it on Linux, to build a launcher
    caches: Mapping[str, str] = {}  # folders that its libraries must write to, by the variable that moves each
    twin_masks: tuple[str, ...] = ()  # two names for one mask; the first wins
    arch_override: ArchOverride | None = None


class Backend(NamedTuple):
    """All that sets one kind of device apart. Code elsewhere reads these fields, and never compares `name`."""

    name: str  # as in --backend
    title: str  # as in "a ROCm build"
    survey: Callable[[Environment], Survey]  # asks the driver for the cards
    torch_device: str  # the type of its torch.device
    torch_build: str = ""  # the attribute of torch.version that its builds set; empty if any build will do
    emulated: bool = False  # it is no real GPU

    # The cards.
    survey_preview: Mapping[str, str] = {}  # what a dry run says that `survey` does, by OS
    read_state: Callable[[Card, Environment], CardState | None] | None = None  # None where the platform does not tell
    mask_variables: tuple[str, ...] = ()
    narrow: Callable[[Sequence[Card], Environment], EnvChange] = lambda cards, env: EnvChange()  # leaves just these

    # How checks are built and run.
    toolkit: Toolkit | None = None
    windows_compiler: str = ""  # the host compiler, if its torch was built with the toolkit's and not with MSVC
    arch_variable: str = ""  # tells torch which architectures to build for
    fork_safe: bool = False  # its runtime has been seen, on hardware, to survive a fork after `import torch`
    kernel_launcher: Literal["torch", "host", ""] = ""  # what compiles and launches a `kernel`; empty if nothing can
    compute_sanitizer: bool = False  # that tool watches its GPU; elsewhere only a `kernel` is sanitized, on the CPU
    extension_suffix: str = ""  # if it cannot build CUDA or HIP, an `extension` needs a source of this kind
    aoti: Aoti = Aoti()

    archs: Archs = Archs()
    wheels: Wheels = Wheels()
    doctor: DoctorFacts = DoctorFacts()
