"""AMD GPUs as the kernel's topology, rocminfo, hipInfo and clinfo list them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from planrun.backends import sysfs
from planrun.backends.base import Card
from planrun.backends.rocm import targets
from planrun.backends.tools import number

_TARGET = re.compile(r"gfx[0-9]{1,2}[0-9a-f]{2}\b")
_TOPOLOGY = re.compile(r"PCI\[ B#(-?[0-9]{1,3}), D#([0-9]{1,2})")  # the bus may be printed as a signed byte
_OBSOLETE = ("gfx6", "gfx7", "gfx8")  # up to Polaris, which many machines keep for their display
_MIB = 1 << 20


def kernel_nodes() -> dict[str, Card]:
    """Return the kernel's cards by render node, in the runtime's order.

    A card that a device cgroup withholds cannot be read, and is left out.
    """
    cards = {}
    folders = sysfs.listing(sysfs.at("sys/class/kfd/kfd/topology/nodes"))
    for folder in sorted(folders, key=lambda folder: number(folder.name)):
        lines = (line.partition(" ") for line in sysfs.read(folder / "properties").splitlines())
        properties = {key: number(value) for key, _, value in lines}
        if not (properties.get("simd_count") and (version := properties.get("gfx_target_version"))):
            continue
        arch = targets.name_of(version // 10000, version // 100 % 100, version % 100)
        node = f"renderD{properties.get('drm_render_minor', 0)}"
        device = sysfs.at(f"sys/class/drm/{node}/device")
        integrated = targets.is_apu_target(arch)
        uuid = f"GPU-{unique:016x}" if (unique := properties.get("unique_id")) else ""
        # The location is a PCI bus, device and function, and a partition's number stands in for the function.
        domain, location = properties.get("domain", 0), properties.get("location_id", 0)
        pci = _pci(domain, location >> 8, location >> 3) if domain or location else ""  # a VM's may be at bus 0
        cards[f"dev/dri/{node}"] = Card(
            _marketing_name(sysfs.at(f"sys/bus/pci/devices/{pci}.0") if _is_partition(device) else device),
            arch,
            _free_mib(device, integrated),
            integrated,
            obsolete=arch.startswith(_OBSOLETE),
            uuid=uuid,
            pci=pci,
            simds=properties["simd_count"],
            partition=location & 7,
            driver_id=sysfs.read(folder / "gpu_id"),
        )
    return cards


def _is_partition(device: Path) -> bool:
    """Return whether a render node is that of a later partition, which has none of its card's files."""
    return sysfs.link_name(device).startswith("amdgpu_xcp")


def _pci(domain: int, bus: int, device: int) -> str:
    return f"{domain:04x}:{bus & 0xFF:02x}:{device & 0x1F:02x}"


def _marketing_name(device: Path) -> str:
    if name := sysfs.read(device / "product_name"):
        return name
    model, revision = (number(sysfs.read(device / field), 16) for field in ("device", "revision"))
    known = sysfs.read(sysfs.at("usr/share/libdrm/amdgpu.ids"))
    match = re.search(rf"(?m)^{model:04X},\s*{revision:02X},\s*(.+)$", known)
    if match:
        return match[1]
    return f"AMD GPU [{model:04x}:{revision:02x}]" if model else "AMD GPU"  # so that two models never share a name


def _free_mib(device: Path, integrated: bool) -> int:
    # An APU's own memory can be a token 512 MiB; it computes in what it shares with the host.
    pools = ("vram", "gtt") if integrated else ("vram",)
    free = [
        number(sysfs.read(device / f"mem_info_{pool}_total")) - number(sysfs.read(device / f"mem_info_{pool}_used"))
        for pool in pools
    ]
    return max(0, *free) // _MIB


def from_rocminfo(text: str) -> list[Card]:
    agents = [agent for agent in _blocks(text, r"Agent \d+") if agent.get("Device Type") == "GPU"]
    return [
        _card(agent.get("Name", ""), agent.get("Marketing Name"), uuid=agent.get("Uuid", "").replace("GPU-XX", ""))
        for agent in agents
    ]


def from_hipinfo(text: str) -> list[Card]:
    cards = []
    for device in _blocks(text, r"device# +\d+"):
        if "gcnArchName" in device:
            bus = number(device.get("pciBusID", ""))
            pci = _pci(0, bus, number(device.get("pciDeviceID", ""))) if bus else ""  # clinfo gives no domain
            integrated = device.get("isIntegrated") == "1"
            cards.append(_card(device["gcnArchName"], device.get("Name"), integrated=integrated, pci=pci))
    return cards


def from_clinfo(text: str) -> list[Card]:
    """Pick AMD's cards, which are named by their gfx target, out of clinfo's list of every vendor's devices.

    Each of AMD's drivers is a platform, an integrated GPU may have its own, and each platform lists all the cards.
    """
    cards: list[Card] = []
    for platform in text.split("Number of devices:"):
        earlier = list(cards)
        for card in _platform_cards(platform):
            if card in earlier:
                earlier.remove(card)
            else:
                cards.append(card)
    return cards


def _platform_cards(text: str) -> Iterator[Card]:
    for device in _blocks(text, r"Device Type:"):
        if device["Device Type"] == "CL_DEVICE_TYPE_GPU" and _TARGET.match(device.get("Name", "")):
            place = _TOPOLOGY.match(device.get("Device Topology", ""))
            pci = _pci(0, int(place[1]), int(place[2])) if place and int(place[1]) else ""
            integrated = device.get("Unified memory for Host and Device") == "1"
            yield _card(device["Name"], device.get("Board name"), integrated=integrated, pci=pci)


def _blocks(text: str, heading: str) -> list[Mapping[str, str]]:
    """Read the `label: value` lines from each heading to the next. Of a repeated label, the first counts."""
    blocks: list[dict[str, str]] = []
    for line in map(str.strip, text.splitlines()):
        if re.match(heading, line):
            blocks.append({})
        if blocks:
            label, _, value = line.partition(":")
            blocks[-1].setdefault(label, value.strip())
    return list(blocks)


def _card(target: str, name: str | None, *, integrated: bool = False, uuid: str = "", pci: str = "") -> Card:
    arch = match[0] if (match := _TARGET.match(target)) else ""
    integrated, obsolete = integrated or targets.is_apu_target(arch), arch.startswith(_OBSOLETE)
    return Card(name or "AMD GPU", arch, integrated=integrated, obsolete=obsolete, uuid=uuid, pci=pci)
