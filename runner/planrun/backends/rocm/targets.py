"""AMD's gfx targets: their names, their families, and which are APUs, that is, part of a processor."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from planrun.backends.base import ArchOverride, Card, PciGpu

# As AMD's per-family indexes name them. Any other architecture has an index of its own name.
_FAMILIES = {
    "gfx94?": "gfx94X-dcgpu",
    "gfx950": "gfx950-dcgpu",
    "gfx101?": "gfx101X-dgpu",
    "gfx103?": "gfx103X-all",
    "gfx110?": "gfx110X-all",
    "gfx120?": "gfx120X-all",
    "gfx125?": "gfx125X-dcgpu",
}
# The kernel presents recent APUs as it does discrete cards, so the target is what tells them apart.
_INTEGRATED = re.compile(r"gfx(90[29c]|1013|103[3567]|1103|115.)")
_APU_IDS = {
    "gfx90c": (0x1636, 0x1638, 0x164C, 0x15E7),  # Renoir, Cezanne, Lucienne, Barcelo
    "gfx1033": (0x163F, 0x1435),  # Van Gogh
    "gfx1035": (0x164D, 0x1681),  # Rembrandt
    "gfx1036": (0x164E, 0x13C0),  # Raphael, Granite Ridge
    "gfx1103": (0x15BF, 0x15C8, 0x164F, 0x1900, 0x1901),  # Phoenix, Hawk Point
    "gfx1150": (0x150E,),  # Strix Point
    "gfx1151": (0x1586,),  # Strix Halo
    "gfx1152": (0x1114,),  # Krackan Point
    "": (0x15DD, 0x15D8, 0x1506, 0x1902),  # Raven, Picasso, Mendocino, Krackan 2: the id does not settle the target
}
_APU_TARGETS = {device: target for target, devices in _APU_IDS.items() for device in devices}


def parse(text: str) -> str:
    """Return a target without its features: gfx90a for gfx90a:xnack-. Return "" for any other text."""
    match = re.fullmatch(r"(gfx[0-9]{1,2}[0-9a-f]{2})(?::(?:xnack|sramecc)[+-])*", text)
    return match[1] if match else ""


def family_of(arch: str) -> str:
    return next((family for pattern, family in _FAMILIES.items() if fnmatchcase(arch, pattern)), arch)


def lanes(arch: str) -> int:
    """Return 32 for RDNA, from gfx10 on, and 64 for GCN and CDNA."""
    return 32 if re.match(r"gfx1\d", arch) else 64


def macros(arch: str) -> dict[str, str]:
    flags = ["__HIPCC__", "__HIP_PLATFORM_AMD__", f"__{arch}__"]
    if generation := re.match(r"gfx(1\d|\d)", arch):
        flags.append(f"__GFX{generation[1]}__")
    sizes = ("__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__")
    return {**dict.fromkeys(flags, "1"), **dict.fromkeys(sizes, str(lanes(arch)))}


def name_of(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def _parse_override(value: str) -> str:
    version = re.fullmatch(r"([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{1,2})", value)
    return name_of(*map(int, version.groups())) if version else ""


OVERRIDE = ArchOverride("HSA_OVERRIDE_GFX_VERSION", _parse_override, generation=lambda arch: arch[:-2])


def is_apu_target(arch: str) -> bool:
    return bool(_INTEGRATED.fullmatch(arch))


def is_apu(gpu: PciGpu) -> bool:
    return gpu.device in _APU_TARGETS


def as_card(gpu: PciGpu) -> Card:
    """Describe a GPU from its PCI id alone. Only an APU gets a target."""
    return Card(gpu.name or "AMD GPU", _APU_TARGETS.get(gpu.device, ""), integrated=is_apu(gpu))
