"""Finding AMD's GPUs before any of ROCm is installed, and hiding some of them."""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from planrun.backends import pci, sysfs, visibility
from planrun.backends.base import Card, PciGpu, Survey, no_gpu
from planrun.backends.rocm import listings, targets
from planrun.backends.rocm.tree import TOOLKIT
from planrun.backends.tools import ask
from planrun.devicecode.archs import AMD
from planrun.finding import Finding
from planrun.host import WINDOWS
from planrun.host.environment import EnvChange, Environment

_PCI_VENDOR = 0x1002
HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_MASKS = ("ROCR_VISIBLE_DEVICES", *HIP_MASKS)
ALL_MASKS = (*_MASKS, "GPU_DEVICE_ORDINAL")  # the last is OpenCL's, which is kept in step but not read
_CONTAINER_OPTIONS = "`--device /dev/kfd --device /dev/dri --group-add render`"
_MOST_CARDS = 8
_WSL_SETTINGS = {"HSA_ENABLE_DXG_DETECTION": "1"}  # before 7.13, ROCm does not look for /dev/dxg unasked
_NO_KFD = Finding(
    "the amdgpu driver is loaded, but without its compute interface: there is no /dev/kfd",
    "Use a kernel built with CONFIG_HSA_AMD, or install amdgpu-dkms; then reboot.",
)


def survey(env: Environment) -> Survey:
    if WINDOWS:
        found = _on_windows(env)
    elif _is_wsl():
        found = _on_wsl(env)
    else:
        found = _on_linux(env)
    if found.obstacle:
        return found
    every = found.cards if WINDOWS else [_overridden(card, env) for card in found.cards]
    visible = visible_cards(every, env)
    if found.unconfirmed and not WINDOWS:
        # WSL does not say how many cards there are, so any small index in a mask may be right.
        visible = visible_cards([*every] * _MOST_CARDS, env)[:1]
    obstacle = None if visible else visibility.all_hidden(AMD, len(every), env, _MASKS)
    return replace(found, cards=visible, obstacle=obstacle, only_integrated=_all_integrated(every))


def installed_cards(programs: str, env: Environment, inherited: Environment) -> list[Card]:
    """Return the visible cards as the installed ROCm lists them. On Windows and in WSL, the driver's list may differ.

    `programs` is that ROCm's bin folder, and `env` its environment. On Linux both lists are the kernel's: return none.
    """
    if WINDOWS and (hipinfo := env.which(os.path.join(programs, "hipInfo"))):
        # ROCR's mask stays: HIP obeys it if it runs on ROCr, and its indices are then into what that left.
        cards = listings.from_hipinfo(ask(hipinfo, [], env, HIP_MASKS).text)
    elif _is_wsl() and (rocminfo := env.which(os.path.join(programs, "rocminfo"))):
        cards = listings.from_rocminfo(ask(rocminfo, [], env.updated(_WSL_SETTINGS), ALL_MASKS).text)
    else:
        return []
    return visible_cards(cards, inherited)


def _all_integrated(cards: Sequence[Card]) -> bool:
    return bool(cards) and all(card.integrated for card in cards)


def _driverless(on_bus: Sequence[PciGpu]) -> list[PciGpu]:
    """Return the GPUs that lack a driver and need one. People disable an APU to make way for a discrete card."""
    needed = [gpu for gpu in on_bus if not targets.is_apu(gpu)] or on_bus
    return [gpu for gpu in needed if not gpu.driver]


def _overridden(card: Card, env: Environment) -> Card:
    """Apply HSA_OVERRIDE_GFX_VERSION. The runtime then loads another target's code, so that is the one to install."""
    arch = targets.OVERRIDE.parse(env.get(targets.OVERRIDE.variable, ""))
    if arch in ("", card.arch):
        return card
    return replace(card, arch=arch, name=f"{card.name} [a {card.arch} under {targets.OVERRIDE.variable}]")


def _on_linux(env: Environment) -> Survey:
    on_bus, nodes = pci.gpus_of(_PCI_VENDOR), listings.kernel_nodes()
    if not (on_bus or nodes or sysfs.exists("dev/kfd")):
        return Survey(obstacle=no_gpu(AMD), present=False)
    bus_listing = "\n".join(f"{gpu}: driver {gpu.driver or 'none'}" for gpu in on_bus)
    without_node = [targets.as_card(gpu) for gpu in on_bus if not (nodes and gpu.driver)]
    only_apus = _all_integrated([*nodes.values(), *without_node])
    if not (nodes or sysfs.exists("sys/module/amdgpu")):
        remedy = "Run `sudo modprobe amdgpu`. If that fails, install amdgpu-dkms or a newer kernel, then reboot."
        not_loaded = Finding("there is an AMD GPU, but the amdgpu driver is not loaded", remedy, bus_listing)
        return Survey(obstacle=not_loaded, only_integrated=only_apus)
    cards = [card for node, card in nodes.items() if not sysfs.open_error(node)]
    # Unless a mask says which cards are meant, the one that works must not stand in for one that does not.
    unbound = [] if cards and _is_masked(env) else _driverless(on_bus)
    obstacle = _node_obstacle(list(nodes)) if sysfs.exists("sys/class/kfd") else _NO_KFD
    if not obstacle and (unbound or not cards):
        obstacle = Finding(
            f"the amdgpu driver did not start {unbound[0] if unbound else 'any GPU that this process may use'}",
            "`sudo dmesg | grep -e amdgpu -e kfd` says why; a new GPU needs a recent kernel and linux-firmware. "
            + ("To test the others, list them in ROCR_VISIBLE_DEVICES." if cards else "In a job, ask for a GPU."),
            bus_listing,
        )
    return Survey(
        () if obstacle else cards,
        obstacle,
        present=bool(on_bus or nodes),
        only_integrated=only_apus,
        versions={"driver.amdgpu": sysfs.module_version("amdgpu")},
    )


def _node_obstacle(render_nodes: Sequence[str]) -> Finding | None:
    if obstacle := sysfs.first_unopenable(["dev/kfd"], _CONTAINER_OPTIONS):
        return obstacle
    if not render_nodes and sysfs.in_container():
        return sysfs.cannot_open("dev/dri", errno.ENOENT, _CONTAINER_OPTIONS)
    return sysfs.render_node_obstacle(render_nodes, _CONTAINER_OPTIONS)


def _is_wsl() -> bool:
    return sysfs.is_wsl() and not sysfs.exists("dev/kfd")


def _on_wsl(env: Environment) -> Survey:
    """Survey WSL, which has no amdgpu driver: the runtime reaches Windows' driver through /dev/dxg and librocdxg.

    That library comes with ROCm's wheels, so here it is only a sign that the GPU is AMD's.
    """
    roots = [*(each.root for each in TOOLKIT.installations(env)), sysfs.at("usr/local"), sysfs.at("usr")]
    folders = [*(root / "lib" for root in roots), *env.get("LD_LIBRARY_PATH", "").split(":")]
    has_bridge = any(os.path.exists(f"{folder}/librocdxg.so") for folder in folders if folder)
    drivers = sysfs.at("usr/lib/wsl/drivers")
    present = has_bridge or any(any(drivers.glob(f"{depth}/amdxc64.*")) for depth in ("u*", "u*/B*", "amd*", "amd*/B*"))
    if sysfs.open_error("dev/dxg"):
        remedy = "Use WSL 2, and install AMD's driver on the Windows side. A container needs `--device /dev/dxg`."
        return Survey(obstacle=Finding("this is WSL, and /dev/dxg cannot be opened", remedy), present=present)
    rocminfo = env.which("rocminfo") or TOOLKIT.which("rocminfo", env)
    answer = ask(rocminfo, [], env.updated(_WSL_SETTINGS), ALL_MASKS) if rocminfo else None
    if answer and (cards := listings.from_rocminfo(answer.text)):
        return Survey(cards, settings=_WSL_SETTINGS)
    if present:
        return Survey([Card("AMD GPU under WSL")], unconfirmed=True, settings=_WSL_SETTINGS)
    obstacle = Finding(
        "this is WSL, and AMD's Windows driver is not in /usr/lib/wsl/drivers",
        "Install AMD Software on the Windows side, then run `wsl --shutdown`. "
        "A container needs /usr/lib/wsl mounted, or else librocdxg in /usr/lib.",
        answer.text if answer else "",
    )
    return Survey(obstacle=obstacle, present=False)


def _on_windows(env: Environment) -> Survey:
    on_bus, cards = pci.gpus_of(_PCI_VENDOR), _listed_on_windows(env)
    if not (on_bus or cards):
        return Survey(obstacle=no_gpu(AMD), present=False)
    driver_versions = ", ".join(sorted({gpu.driver_version for gpu in on_bus} - {""}))
    versions = {"driver.amd": driver_versions} if driver_versions else {}
    if cards and (len(cards) >= len(on_bus) or _is_masked(env)):
        return Survey(cards, versions=versions)
    driverless = _driverless(on_bus)
    # An integrated GPU must not stand in for a dead discrete card.
    if any(not card.integrated for card in cards):
        warning = f"{driverless[0]} is not tested: it is disabled, or has no driver" if driverless else ""
        return Survey(cards, versions=versions, warning=warning)
    if driverless:
        remedy = "Install AMD Software (Adrenalin or PRO Edition) from amd.com, then reboot."
        obstacle = Finding(f"no AMD driver is installed for {driverless[0]}", remedy)
        return Survey(obstacle=obstacle, only_integrated=all(map(targets.is_apu, on_bus)), versions=versions)
    if cards:
        obstacle = Finding(
            f"there are {len(on_bus)} AMD GPUs, but the driver runs only the integrated {cards[0].name}",
            "Device Manager says why. To test the integrated one, set HIP_VISIBLE_DEVICES=0.",
            "\n".join(map(str, on_bus)),
        )
        return Survey(obstacle=obstacle, versions=versions)
    # Windows knows the names, but not HIP's order.
    return Survey([targets.as_card(gpu) for gpu in on_bus if gpu.driver], unconfirmed=True, versions=versions)


def _listed_on_windows(env: Environment) -> list[Card]:
    """Ask clinfo, which the driver puts in System32, or else hipInfo, which comes with a HIP SDK."""
    for name, parse in (("clinfo", listings.from_clinfo), ("hipInfo", listings.from_hipinfo)):
        tool = env.which(name) or TOOLKIT.which(name, env)
        if tool and (cards := parse(ask(tool, [], env, ALL_MASKS).text)):
            return cards
    return []


def _is_masked(env: Environment) -> bool:
    return any(name in env for name in _MASKS)


def visible_cards(cards: Sequence[Card], env: Mapping[str, str]) -> list[Card]:
    """Return the cards that the inherited masks leave.

    ROCR's mask filters first, and HIP's indexes what that left. Windows has no ROCR.
    """
    left = visibility.listed_in(None if WINDOWS else env.get("ROCR_VISIBLE_DEVICES"), visibility.numbered(cards))
    inner = env.get("HIP_VISIBLE_DEVICES", env.get("CUDA_VISIBLE_DEVICES"))
    return visibility.listed_in(inner, left, outermost=WINDOWS)


def narrow(cards: Sequence[Card], env: Mapping[str, str]) -> EnvChange:
    """Leave just these cards visible."""
    masks = {} if WINDOWS else {"ROCR_VISIBLE_DEVICES": visibility.addresses(cards)}
    inner = visibility.addresses(cards if WINDOWS else visibility.numbered(cards))
    # An inherited inner mask would index the old list, and some programs insist that these agree.
    inherited = [name for name in ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL") if name in env]
    return EnvChange(set={**masks, **dict.fromkeys(["HIP_VISIBLE_DEVICES", *inherited], inner)})
