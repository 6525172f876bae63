"""NVIDIA GPUs, as nvidia-smi lists them, and the builds of torch that run on them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from planrun.backends import nvml, pci, sysfs, visibility
from planrun.backends.base import Aoti, Archs, Backend, Card, DoctorFacts, PciGpu, Survey, Wheels, no_gpu
from planrun.backends.toolkit import Toolkit
from planrun.backends.tools import Answer, ask, number
from planrun.devicecode.archs import NVIDIA
from planrun.finding import Finding
from planrun.host import WINDOWS
from planrun.host.environment import EnvChange, Environment

TOOLKIT = Toolkit("nvcc", ("CUDA_HOME", "CUDA_PATH"), "usr/local/cuda", "CUDA_PATH_V*", r"release (\d+)")
_PCI_VENDOR = 0x10DE
_INDEX = "https://download.pytorch.org/whl/{build}"
_MASK = "CUDA_VISIBLE_DEVICES"
_QUERY = ("--query-gpu=uuid,compute_cap,memory.free,driver_version,name", "--format=csv,noheader,nounits")
_ROW = re.compile(r"(?m)^(GPU-[^,\s]+), *([^,\n]*), *([^,\n]*), *([^,\n]*), *(.+)$")
_LISTED = re.compile(r"(?m)^ *(?:GPU \d+:|(MIG \S+)) *(.*?) *\(UUID: (\S+)\)")
# By CUDA's major version: the first driver that runs all of its releases, and the oldest GPU that it has code for.
_FIRST_DRIVER = {12: 525, 13: 580}
_OLDEST_GPU = {12: 50, 13: 75}
_BLACKWELL, _FIRST_CUDA_FOR_BLACKWELL = 100, (12, 8)
# What torch 2.13 is published for, best first. Its CUDA 13.2 build runs on no machine that these do not.
_PUBLISHED = {"linux": ("cu130", "cu126", "cu129"), "windows": ("cu130", "cu126")}
_CONTAINER_OPTIONS = "`--gpus all`, through the NVIDIA Container Toolkit"
_INSTALL = "Install NVIDIA's driver, then reboot."


def survey(env: Environment) -> Survey:
    tool = env.which("nvidia-smi") or (not WINDOWS and env.which(str(sysfs.at("usr/lib/wsl/lib/nvidia-smi"))))
    if not tool:
        return _unusable(None)
    answer = ask(tool, _QUERY, env, [_MASK])
    rows = _ROW.findall(answer.text)
    # A card that has fallen off the bus is left out of the rows, with an error beside them.
    if answer.trouble or not rows or "Unable to determine the device handle" in answer.text:
        return _unusable(answer)
    versions = _driver_versions(tool, rows[0][3], env)
    # nvidia-smi does not open the second, which CUDA needs; the driver may make it on first use.
    nodes = [] if WINDOWS else [node for node in ("dev/nvidiactl", "dev/nvidia-uvm") if sysfs.exists(node)]
    if obstacle := sysfs.first_unopenable(nodes, _CONTAINER_OPTIONS):
        return Survey(obstacle=obstacle, versions=versions)
    cards = [Card(name.strip(), _arch(capability), number(free), uuid=uuid) for uuid, capability, free, _, name in rows]
    if "MIG-" in env.get(_MASK, ""):
        cards += _mig_instances(ask(tool, ["-L"], env, [_MASK]).text, cards)
    if not (visible := visible_cards(cards, env)):
        return Survey(obstacle=visibility.all_hidden(NVIDIA, len(rows), env, [_MASK]), versions=versions)
    return Survey(visible, versions=versions)


def _driver_versions(tool: str, driver: str, env: Environment) -> dict[str, str]:
    versions = {"driver.nvidia": driver}
    # With NVIDIA's compatibility package, as in its containers, an old driver runs a newer CUDA. The banner tells.
    if number(driver.partition(".")[0]) < max(_FIRST_DRIVER.values()) and (
        stated := re.search(r"CUDA Version: ([0-9]+\.[0-9]+)", ask(tool, [], env, [_MASK]).text)
    ):
        versions["driver.cuda"] = stated[1]
    return versions


def _arch(capability: str) -> str:
    return "sm_" + capability.replace(".", "") if re.fullmatch(r"[0-9]+\.[0-9]", capability) else ""


def visible_cards(cards: Sequence[Card], env: Mapping[str, str]) -> list[Card]:
    """Return the cards that the inherited mask leaves."""
    visible = visibility.listed_in(env.get(_MASK), visibility.numbered(cards))
    names, archs = sorted({card.name for card in cards}), {card.arch for card in cards}
    if _MASK not in env or len(names) == 1 or env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        return visible
    # Among unlike cards, CUDA's indices start from the one that it takes to be fastest, and nvidia-smi's do not.
    if len(visible) == len(cards):
        return [replace(card, address=card.uuid) for card in visible]
    unknown = Card(" or ".join(names), archs.pop() if len(archs) == 1 else "")
    return [replace(unknown, address=card.address) if card.address.isdigit() else card for card in visible]


def narrow(cards: Sequence[Card], env: Mapping[str, str]) -> EnvChange:
    """Leave just these cards visible."""
    # Indices suit more programs than UUIDs do. Ours are nvidia-smi's, in PCI order; inherited ones keep their order.
    order = {} if _MASK in env else {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    return EnvChange(set={_MASK: visibility.addresses(cards), **order})


def _mig_instances(listing: str, cards: Sequence[Card]) -> list[Card]:
    by_uuid, parent, instances = {card.uuid: card for card in cards}, None, []
    for profile, _, uuid in _LISTED.findall(listing):
        if not profile:
            parent = by_uuid.get(uuid)
        elif parent:
            size = re.search(r"\.([0-9]{1,4})gb", profile)
            instances.append(
                Card(f"{parent.name} {profile}", parent.arch, int(size[1]) * 950 if size else 0, uuid=uuid)
            )
    return instances


def _unusable(answer: Answer | None) -> Survey:
    """Say why nvidia-smi gave no list. `answer` is None if it was not found."""
    text = answer.text if answer else ""
    on_bus = pci.gpus_of(_PCI_VENDOR)
    loaded = not WINDOWS and any(map(sysfs.exists, ("sys/module/nvidia", "proc/driver/nvidia", "dev/nvidiactl")))
    # Images and drivers' packages bring nvidia-smi to machines that never had a card.
    present = bool(on_bus) or loaded or bool(_ROW.search(text)) or bool(answer and answer.timed_out)
    details = "\n".join([text[:4000], *(f"{gpu}: driver {gpu.driver or 'none'}" for gpu in on_bus)]).strip()
    obstacle = _why_unusable(answer, on_bus, loaded) if present else no_gpu(NVIDIA)
    return Survey(obstacle=obstacle._replace(evidence=obstacle.evidence or details), present=present)


def _why_unusable(answer: Answer | None, on_bus: Sequence[PciGpu], loaded: bool) -> Finding:
    if WINDOWS and (driverless := [gpu for gpu in on_bus if not gpu.driver]):
        return Finding(f"no NVIDIA driver is installed for {driverless[0]}", _INSTALL)
    if not WINDOWS and on_bus and not loaded:
        nouveau = " Blacklist nouveau, which holds the card." if any(gpu.driver == "nouveau" for gpu in on_bus) else ""
        return Finding("there is an NVIDIA GPU, but the nvidia driver is not loaded", _INSTALL + nouveau)
    if loaded and (obstacle := sysfs.first_unopenable(["dev/nvidiactl"], _CONTAINER_OPTIONS)):
        return obstacle
    if answer is None:
        return Finding("nvidia-smi was not found on PATH", "Install the utilities of NVIDIA's driver.")
    if "version mismatch" in answer.text:
        return Finding("the NVIDIA driver was updated, and the old one is still loaded", "Reboot.")
    if "is not a valid field" in answer.text:  # compute_cap came with driver 510
        return Finding("the NVIDIA driver is too old for torch", _update_to(max(_FIRST_DRIVER)))
    said = next((line for line in answer.text.splitlines() if not _ROW.match(line)), "")[:200]
    return Finding(
        f"nvidia-smi {answer.trouble or 'cannot list the GPUs'}" + (f": {said}" if said else ""),
        "Look for Xid errors in the system's log. A card that has fallen off the bus needs a reboot.",
    )


def build_for(archs: Sequence[str], versions: Mapping[str, str], os_name: str) -> str:
    """Return the best published build of torch that runs on this driver and all these GPUs, or "" if none does."""
    published = _PUBLISHED[os_name]
    return next((build for build in published if not any(why_not_build(build, arch, versions) for arch in archs)), "")


def why_not_build(build: str, arch: str, versions: Mapping[str, str]) -> Finding | None:
    """Say why a build such as cu130 cannot run here. A GPU or a driver that is not known is no obstacle."""
    major, minor = cuda_of(build)
    title, gpu = f"torch's CUDA {major}.{minor} build", number(arch.removeprefix("sm_").rstrip("af"))
    if gpu and gpu < min(_OLDEST_GPU.values()):
        return Finding(f"{arch} is too old for torch", "torch needs a Maxwell card (sm_50) or a later one.")
    if gpu and gpu < _OLDEST_GPU.get(major, 0):
        remedy = f"Only a CUDA 12 build has. {_update_to(12)}"
        return Finding(f"{title} has no code for {arch}, which is too old", remedy)
    if gpu >= _BLACKWELL and (major, minor) < _FIRST_CUDA_FOR_BLACKWELL:
        return Finding(f"{title} has no code for {arch}, which is too new", _update_to(max(_FIRST_DRIVER)))
    driver = versions.get("driver.nvidia", "")
    is_old = 0 < number(driver.partition(".")[0]) < _FIRST_DRIVER.get(major, 0)
    if is_old and number(versions.get("driver.cuda", "").partition(".")[0]) < major:
        return Finding(f"NVIDIA's driver {driver} is too old for {title}", _update_to(major))
    return None


def _driver_obstacle(cuda: str, versions: Mapping[str, str]) -> Finding | None:
    release = re.match(r"(\d+)\.(\d)", cuda)
    return why_not_build(f"cu{release[1]}{release[2]}", "", versions) if release else None


def cuda_of(build: str) -> tuple[int, int]:
    """Read cu126 as CUDA 12.6."""
    return int(build[2:-1]), int(build[-1])


def _update_to(cuda_major: int) -> str:
    return f"Update NVIDIA's driver to {_FIRST_DRIVER[cuda_major]} or later, then reboot."


def _parse_arch(text: str) -> str:
    """Read sm_90, sm90 or 9.0."""
    name = re.sub(r"^(?:sm_?([0-9]+)|([0-9]+)\.([0-9]))", r"sm_\1\2\3", text)
    return name if re.fullmatch(r"sm_[0-9]{2,3}[af]?", name) else ""


BACKEND = Backend(
    name="cuda",
    title="CUDA",
    survey=survey,
    torch_device="cuda",
    torch_build="cuda",
    survey_preview=dict.fromkeys(("linux", "windows"), "ask nvidia-smi for the GPUs"),
    read_state=nvml.read_state,
    mask_variables=(_MASK,),
    narrow=narrow,
    toolkit=TOOLKIT,
    arch_variable="TORCH_CUDA_ARCH_LIST",
    fork_safe=True,
    kernel_launcher="torch",
    compute_sanitizer=True,
    aoti=Aoti(
        suffix=".fatbin",
        needs_version=(12, 6),
        needed_by_standalone=True,
        why_missing="Before 2.14, torch builds machine code and PTX for this GPU alone, whatever is asked for.",
    ),
    archs=Archs(NVIDIA, example="sm_90", parse=_parse_arch),
    wheels=Wheels(_INDEX, label=r"cu\d+", build_for=build_for, driver_obstacle=_driver_obstacle, install_gib=4),
    doctor=DoctorFacts(
        torch_libraries=("torch_cuda", "c10_cuda"),
        runtime_libraries=("cudart", "cublas"),
        driver_libraries=("cuda", "nvcuda", "nvidia-ml"),
        triton_backend="nvidia",
    ),
)
