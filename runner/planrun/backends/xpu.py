"""Intel GPUs. They are found on the PCI bus, since Intel's tools arrive only with torch."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from planrun.backends import pci, sysfs, visibility
from planrun.backends.base import Aoti, Archs, Backend, Card, DoctorFacts, Header, PciGpu, Survey, Wheels, no_gpu
from planrun.backends.toolkit import Toolkit
from planrun.devicecode.archs import INTEL, SPIRV
from planrun.finding import Finding
from planrun.host import WINDOWS
from planrun.host.environment import EnvChange, Environment

_PCI_VENDOR = 0x8086
_TILE = re.compile(r"([0-9]{1,9})(\.[0-9]+){0,2}")
_MASKS = ("ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR")
_CONTAINER_OPTIONS = "`--device /dev/dri --group-add render`"
_INTEGRATED_PLACE = "0000:00:02.0"
# The families that torch supports, by PCI device id: the architecture, a name, and whether it is integrated.
_FAMILIES = (
    (r"0bd.|0b6[9e]", "pvc", "Intel Data Center GPU Max", False),
    (r"56[9abc].", "dg2", "Intel Arc A-series or Flex", False),
    (r"e2[012].", "bmg", "Intel Arc B-series", False),
    (r"7d[5d]5", "mtl-h", "Intel Arc (Meteor Lake)", True),
    (r"7d[5d]1", "arl-h", "Intel Arc (Arrow Lake)", True),
    (r"64[2ab]0", "lnl-m", "Intel Arc (Lunar Lake)", True),
    (r"b0[89ab].", "ptl", "Intel Arc (Panther Lake)", True),
)


def survey(env: Environment) -> Survey:
    # Intel's NPU shares a PCI class with GPUs. Level Zero lists discrete cards first.
    found = [(gpu, _card(gpu)) for gpu in pci.gpus_of(_PCI_VENDOR) if gpu.driver not in ("intel_vpu", "npu")]
    found.sort(key=lambda pair: pair[1].integrated)
    if not found:
        return Survey(obstacle=no_gpu(INTEL), present=False)
    # Nearly every Intel processor has graphics that torch cannot use, which must not make `auto` choose xpu.
    known = [card for _, card in found if card.arch]
    result = Survey(present=bool(known), only_integrated=all(card.integrated for card in known))
    if driverless := [gpu for gpu, card in found if not gpu.driver and (card.arch or not known)]:
        remedy = "Install Intel's GPU driver (on Linux, a kernel whose i915 or xe module knows the card), then reboot."
        result.obstacle = Finding(f"no driver is bound to the Intel GPU {driverless[0]}", remedy)
        return result
    driven = [(gpu, card) for gpu, card in found if gpu.driver]
    first = driven[0][0]
    version = first.driver_version if WINDOWS else sysfs.module_version(first.driver)
    result.versions = {f"driver.{'intel' if WINDOWS else first.driver}": version} if version else {}
    if WINDOWS:
        cards = [card for _, card in driven]
    else:
        cards, result.obstacle = _openable(driven, env)
    if not result.obstacle:
        result.cards = visible_cards(cards, env)
        result.obstacle = None if result.cards else visibility.all_hidden(INTEL, len(cards), env, _MASKS)
    return result


def _card(gpu: PciGpu) -> Card:
    for ids, arch, name, integrated in _FAMILIES:
        if re.fullmatch(ids, f"{gpu.device:04x}"):
            return Card(gpu.name or name, arch, integrated=integrated, device_id=gpu.device)
    integrated = WINDOWS or gpu.place == _INTEGRATED_PLACE
    return Card(gpu.name or f"Intel GPU {gpu.device:04x}", integrated=integrated, device_id=gpu.device)


def _openable(found: Sequence[tuple[PciGpu, Card]], env: Environment) -> tuple[list[Card], Finding | None]:
    """Return the devices whose render nodes open, and what keeps the cards from being used."""
    devices = {
        f"dev/dri/{node.name}": [card] * _devices_in(gpu, card, env)
        for gpu, card in found
        for node in sysfs.at(f"sys/bus/pci/devices/{gpu.place}/drm").glob("renderD*")
    }
    if not devices:
        return [], Finding("the Intel GPU has no render node", "`sudo dmesg` says why its driver did not start.")
    cards = [card for node, cards in devices.items() if not sysfs.open_error(node) for card in cards]
    return cards, sysfs.render_node_obstacle(list(devices), _CONTAINER_OPTIONS)


def _devices_in(gpu: PciGpu, card: Card, env: Environment) -> int:
    """Count a card's devices. By default, Level Zero makes one of each tile of a Max card."""
    if card.arch != "pvc" or env.get("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE":
        return 1
    folder = sysfs.at(f"sys/bus/pci/devices/{gpu.place}")
    return len([*folder.glob("tile[0-9]")] or [*folder.glob("drm/card*/gt/gt[0-9]")]) or 1


def visible_cards(cards: Sequence[Card], env: Mapping[str, str]) -> list[Card]:
    """Return the cards that the inherited masks leave.

    Level Zero's mask filters first, without reordering, and SYCL's selector indexes what that left.
    """
    left = visibility.numbered(cards)
    if mask := env.get("ZE_AFFINITY_MASK", "").strip():
        entries = [(int(match[1]), match[0]) for entry in mask.split(",") if (match := _TILE.fullmatch(entry.strip()))]
        left = [replace(left[index], address=entry) for index, entry in sorted(set(entries)) if index < len(left)]
    if not (selector := env.get("ONEAPI_DEVICE_SELECTOR", "").strip().lower()):
        return left
    terms = [term.strip() for term in selector.split(";")]
    accepting = [term for term in terms if not term.startswith("!")] or ["*:*"]
    discarding = [term[1:] for term in terms if term.startswith("!")]
    return [card for index, card in enumerate(left) if _selects(accepting, index) and not _selects(discarding, index)]


def _selects(terms: Sequence[str], index: int) -> bool:
    return any(
        backend in ("level_zero", "*") and device.strip().partition(".")[0] in ("*", "gpu", str(index))
        for backend, _, devices in (term.partition(":") for term in terms)
        for device in devices.split(",")
    )


def narrow(cards: Sequence[Card], env: Mapping[str, str]) -> EnvChange:
    """Leave just these cards visible."""
    # The selector's numbers would index the new, shorter list.
    selector = {"ONEAPI_DEVICE_SELECTOR": "level_zero:*"} if env.get("ONEAPI_DEVICE_SELECTOR") else {}
    return EnvChange(set={"ZE_AFFINITY_MASK": visibility.addresses(cards), **selector})


def _parse_arch(text: str) -> str:
    form = r"(?:pvc|dg[12]|acm|ats|bmg|mtl|arl|lnl|ptl|wcl|nvl|cri|xe[0-9]?)(?:[-_][a-z0-9]+)*"
    return text if re.fullmatch(form, text) else ""


BACKEND = Backend(
    name="xpu",
    title="XPU",
    survey=survey,
    torch_device="xpu",
    torch_build="xpu",
    survey_preview={"linux": "open /dev/dri/renderD* for reading and writing", "windows": "look for the GPU's driver"},
    mask_variables=_MASKS,
    narrow=narrow,
    toolkit=Toolkit("icpx", ("CMPLR_ROOT",), "opt/intel/oneapi/compiler/latest"),
    extension_suffix=".sycl",
    aoti=Aoti(suffix=".spv", portable_arch=SPIRV, needed_by_standalone=True),
    archs=Archs(INTEL, example="pvc", parse=_parse_arch),
    wheels=Wheels("https://download.pytorch.org/whl/xpu", label="xpu", install_gib=3),
    doctor=DoctorFacts(
        torch_libraries=("torch_xpu", "c10_xpu"),
        runtime_libraries=("sycl",),
        driver_libraries=("ze_loader",),
        triton_backend="intel",
        triton_header=Header("level_zero/ze_api.h", "libze-dev", ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH")),
    ),
)
