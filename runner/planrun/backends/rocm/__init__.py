"""AMD GPUs and their gfx targets, found before any of ROCm is installed."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from planrun.backends import pci, sysfs, visibility
from planrun.backends.base import Aoti, ArchOverride, Backend, Card, PciGpu, Survey, pytorch_index
from planrun.backends.rocm import apus, listings, state
from planrun.backends.rocm.tree import TOOLKIT
from planrun.backends.tools import ask
from planrun.devicecode.archs import AMD
from planrun.finding import Finding
from planrun.host import WINDOWS
from planrun.host.environment import EnvChange, Environment

_PCI_VENDOR = 0x1002
_HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_MASKS = ("ROCR_VISIBLE_DEVICES", *_HIP_MASKS)
_ALL_MASKS = (*_MASKS, "GPU_DEVICE_ORDINAL")  # the last is OpenCL's, which is kept in step but not read
_CONTAINER_OPTIONS = "`--device /dev/kfd --device /dev/dri --group-add render`"
_MOST_CARDS = 8
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
_INDEX = "https://{channel}.repo.amd.com/rocm/whl-next/"
_WSL_SETTINGS = {"HSA_ENABLE_DXG_DETECTION": "1"}  # before 7.13, ROCm does not look for /dev/dxg unasked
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
_NO_GPU = Finding(
    "this machine has no AMD GPU", "Check that the card is seated and powered, or name another backend with --backend."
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
    return replace(
        found,
        cards=visible,
        obstacle=None if visible else visibility.all_hidden(AMD, len(every), env, _MASKS),
        only_integrated=_all_integrated(every),
    )


def installed_cards(programs: str, env: Environment, inherited: Environment) -> list[Card]:
    """Ask the ROCm under test for the cards that the inherited masks leave, where its list need not be the survey's.

    `programs` is its bin folder, and `env` what it runs in. On Linux, both lists are the kernel's, so this gives none.
    """
    if WINDOWS and (hipinfo := env.which(os.path.join(programs, "hipInfo"))):
        # ROCR's mask stays: HIP obeys it if it runs on ROCr, and its indices are then into what that left.
        cards = listings.from_hipinfo(ask(hipinfo, [], env, _HIP_MASKS).text)
    elif _is_wsl() and (rocminfo := env.which(os.path.join(programs, "rocminfo"))):
        cards = listings.from_rocminfo(ask(rocminfo, [], env.updated(_WSL_SETTINGS), _ALL_MASKS).text)
    else:
        return []
    return visible_cards(cards, inherited)


def _all_integrated(cards: Sequence[Card]) -> bool:
    return bool(cards) and all(card.integrated for card in cards)


def _driverless(on_bus: Sequence[PciGpu]) -> list[PciGpu]:
    """Return the GPUs that lack a driver and need one. People disable an APU to make way for a discrete card."""
    needed = [gpu for gpu in on_bus if not apus.is_apu(gpu)] or on_bus
    return [gpu for gpu in needed if not gpu.driver]


def _overridden(card: Card, env: Environment) -> Card:
    """Apply HSA_OVERRIDE_GFX_VERSION. The runtime then loads another target's code, so that is the one to install."""
    arch = _parse_override(env.get(_OVERRIDE, ""))
    if arch in ("", card.arch):
        return card
    return replace(card, arch=arch, name=f"{card.name} [a {card.arch} under {_OVERRIDE}]")


def _parse_override(value: str) -> str:
    version = re.fullmatch(r"([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{1,2})", value)
    return listings.target_name(*map(int, version.groups())) if version else ""


def _on_linux(env: Environment) -> Survey:
    on_bus, nodes = pci.gpus_of(_PCI_VENDOR), listings.kernel_nodes()
    if not (on_bus or nodes or sysfs.exists("dev/kfd")):
        return Survey(obstacle=_NO_GPU, present=False)
    bus_listing = "\n".join(f"{gpu}: driver {gpu.driver or 'none'}" for gpu in on_bus)
    only_apus = _all_integrated([*nodes.values(), *(apus.as_card(gpu) for gpu in on_bus if not (nodes and gpu.driver))])
    if not (nodes or sysfs.exists("sys/module/amdgpu")):
        remedy = "Run `sudo modprobe amdgpu`. If that fails, install amdgpu-dkms or a newer kernel, then reboot."
        not_loaded = Finding("there is an AMD GPU, but the amdgpu driver is not loaded", remedy, bus_listing)
        return Survey(obstacle=not_loaded, only_integrated=only_apus)
    errors = {node: sysfs.open_error(node) for node in nodes}
    cards = [card for node, card in nodes.items() if not errors[node]]
    # Unless a mask says which cards are meant, the one that works must not stand in for one that does not.
    unbound = [] if cards and _is_masked(env) else _driverless(on_bus)
    obstacle = _node_obstacle(errors) if sysfs.exists("sys/class/kfd") else _no_kfd()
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


def _no_kfd() -> Finding:
    return Finding(
        "the amdgpu driver is loaded, but without its compute interface: there is no /dev/kfd",
        "Use a kernel built with CONFIG_HSA_AMD, or install amdgpu-dkms; then reboot.",
    )


def _node_obstacle(errors: dict[str, int]) -> Finding | None:
    if obstacle := sysfs.first_unopenable(["dev/kfd"], _CONTAINER_OPTIONS):
        return obstacle
    # The runtime passes over a card that is withheld, so that is a fault only if all are.
    faults = {node: error for node, error in errors.items() if error and not sysfs.is_withheld(error)}
    if not faults and all(errors.values()):
        faults = errors or ({"dev/dri": errno.ENOENT} if sysfs.in_container() else {})
    return next((sysfs.cannot_open(node, error, _CONTAINER_OPTIONS) for node, error in faults.items()), None)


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
    answer = ask(rocminfo, [], env.updated(_WSL_SETTINGS), _ALL_MASKS) if rocminfo else None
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
        return Survey(obstacle=_NO_GPU, present=False)
    driver_versions = ", ".join(sorted({gpu.driver_version for gpu in on_bus} - {""}))
    versions = {"driver.amd": driver_versions} if driver_versions else {}
    if cards and (len(cards) >= len(on_bus) or _is_masked(env)):
        return Survey(cards, versions=versions)
    driverless = _driverless(on_bus)
    # An integrated GPU must not stand in for a dead discrete card.
    if any(not card.integrated for card in cards):
        doubt = f"{driverless[0]} is not tested: it is disabled, or has no driver" if driverless else ""
        return Survey(cards, versions=versions, doubt=doubt)
    if driverless:
        remedy = "Install AMD Software (Adrenalin or PRO Edition) from amd.com, then reboot."
        obstacle = Finding(f"no AMD driver is installed for {driverless[0]}", remedy)
        return Survey(obstacle=obstacle, only_integrated=all(map(apus.is_apu, on_bus)), versions=versions)
    if cards:
        obstacle = Finding(
            f"there are {len(on_bus)} AMD GPUs, but the driver runs only the integrated {cards[0].name}",
            "Device Manager says why. To test the integrated one, set HIP_VISIBLE_DEVICES=0.",
            "\n".join(map(str, on_bus)),
        )
        return Survey(obstacle=obstacle, versions=versions)
    # Windows knows the names, but not HIP's order.
    return Survey([apus.as_card(gpu) for gpu in on_bus if gpu.driver], unconfirmed=True, versions=versions)


def _listed_on_windows(env: Environment) -> list[Card]:
    """Ask clinfo, which the driver puts in System32, or else hipInfo, which comes with a HIP SDK."""
    for name, parse in (("clinfo", listings.from_clinfo), ("hipInfo", listings.from_hipinfo)):
        tool = env.which(name) or TOOLKIT.which(name, env)
        if tool and (cards := parse(ask(tool, [], env, _ALL_MASKS).text)):
            return cards
    return []


def _is_masked(env: Environment) -> bool:
    return any(name in env for name in _MASKS)


def visible_cards(cards: Sequence[Card], env: Mapping[str, str], *, has_rocr: bool = not WINDOWS) -> list[Card]:
    """Return the cards that the inherited masks leave.

    ROCR's mask filters first, and HIP's indexes what that left. Windows has no ROCR.
    """
    left = visibility.listed_in(env.get("ROCR_VISIBLE_DEVICES") if has_rocr else None, visibility.numbered(cards))
    return visibility.listed_in(
        env.get("HIP_VISIBLE_DEVICES", env.get("CUDA_VISIBLE_DEVICES")), left, outermost=not has_rocr
    )


def narrow(cards: Sequence[Card], env: Mapping[str, str], *, has_rocr: bool = not WINDOWS) -> EnvChange:
    """Leave just these cards visible."""
    masks = {"ROCR_VISIBLE_DEVICES": visibility.addresses(cards)} if has_rocr else {}
    inner = visibility.addresses(visibility.numbered(cards) if has_rocr else cards)
    # An inherited inner mask would index the old list, and some programs insist that these agree.
    inherited = [name for name in ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL") if name in env]
    return EnvChange(set={**masks, **dict.fromkeys(["HIP_VISIBLE_DEVICES", *inherited], inner)})


def _parse_arch(text: str) -> str:
    match = re.fullmatch(r"(gfx[0-9]{1,2}[0-9a-f]{2})(?::(?:xnack|sramecc)[+-])*", text)
    return match[1] if match else ""


def _family_of(arch: str) -> str:
    return next((family for pattern, family in _FAMILIES.items() if fnmatchcase(arch, pattern)), arch)


def _index_of(version: str) -> str:
    """Return the index of a torch. AMD's own builds name a ROCm from 7.9 on, in three numbers."""
    label = re.search(r"\+rocm(?:7\.9|7\.\d\d|[89]\.\d+|\d\d\.\d+)\.\d+(a|rc)?", version)
    if not label:
        return pytorch_index(version)
    return _INDEX.format(channel={"a": "nightly", "rc": "rc"}.get(label[1], "stable"))


def _lanes(arch: str) -> int:
    """Return 32 for RDNA, from gfx10 on, and 64 for GCN and CDNA."""
    return 32 if re.match(r"gfx1\d", arch) else 64


def _arch_macros(arch: str) -> dict[str, str]:
    flags = ["__HIPCC__", "__HIP_PLATFORM_AMD__", f"__{arch}__"]
    if generation := re.match(r"gfx(1\d|\d)", arch):
        flags.append(f"__GFX{generation[1]}__")
    sizes = ("__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__")
    return {**dict.fromkeys(flags, "1"), **dict.fromkeys(sizes, str(_lanes(arch)))}


BACKEND = Backend(
    name="rocm",
    title="ROCm",
    survey=survey,
    read_state=state.read_state,
    survey_preview={
        "linux": "open /dev/kfd and /dev/dri/renderD* for reading and writing",
        "windows": "look for the GPU's driver",
    },
    vendor=AMD,
    arch_example="gfx1151",
    parse_arch=_parse_arch,
    family_of=_family_of,
    lanes=_lanes,
    arch_macros=_arch_macros,
    arch_variable="PYTORCH_ROCM_ARCH",
    mask_variables=_ALL_MASKS,
    narrow=narrow,
    twin_masks=_HIP_MASKS,
    arch_override=ArchOverride(_OVERRIDE, _parse_override, generation=lambda arch: arch[:-2]),
    install_gib=5,
    system_libraries={"linux": ("libatomic.so.1", "libquadmath.so.0")},
    longest_venv_path={"windows": 78},  # beyond that, hipBLASLt's longest file names pass 259 characters
    splits_paths=True,
    torch_device="cuda",
    torch_build="hip",
    torch_index=_INDEX.format(channel="stable"),
    index_of=_index_of,
    device_extra="device-{arch}",
    build_label=r"rocm[\d.]*\d",
    torch_libraries=("torch_hip", "c10_hip"),
    runtime_libraries=("amdhip", "hipblas"),
    triton_backend="amd",
    toolkit=TOOLKIT,
    caches={"MIOPEN_USER_DB_PATH": "~/.config/miopen", "MIOPEN_CUSTOM_CACHE_DIR": "~/.cache/miopen"},
    kernel_launcher="torch",
    windows_compiler="clang-cl",
    aoti=Aoti(
        suffix=".hsaco",
        needs_module="torch._inductor.rocm_multiarch_utils",
        why_missing="torch leaves out, without a word, each target that the kernel's LLVM IR does not compile for. "
        "Keep to this GPU's close relatives, and build the others on a GPU of their own family.",
    ),
)
