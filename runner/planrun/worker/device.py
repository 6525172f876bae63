"""The device under test, as torch sees it."""

from __future__ import annotations

import os
import re
from typing import Any

import torch

from .protocol import BackendFields, Task, TaskFailed, describe

XPU_FALLBACK = "Aten Op fallback from XPU to CPU"  # a warning, and the only sign of a copy that torch makes in C++
_ROOM_ON_THE_CPU = 128 << 20
_SHARE_OF_AN_APU = 0.5
_FREE_SHARE_IF_UNKNOWN = 0.75


def open_device(task: Task) -> torch.device:
    """Return the backend's first device. It never falls back to another kind."""
    _record_versions(task)
    _ignore_tf32_overrides()
    backend = task.backend
    if backend.emulated:
        # Hide any real GPU from a setup.py that asks torch for one.
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")
        return torch.device(backend.torch_device)
    wanted, found = backend.title, _build_title(backend)
    if found != wanted:
        raise TaskFailed(
            f"torch {torch.__version__} is a {found} build, and this backend needs a {wanted} build",
            details=f"It was imported from {os.path.dirname(torch.__file__)}.",
            remedy=f"Install torch from an index of {wanted} builds, and see that no later install replaces it.",
        )
    task.stage("looking for the GPU")
    device = torch.device(backend.torch_device, 0)
    if not api(device).is_available():
        raise TaskFailed(f"torch {torch.__version__} sees no GPU{_why_unavailable(device)}", details=_masks(backend))
    # The runtime may list the step's cards in any order, and may show more cards than the mask names.
    for each in visible_devices(device)[: len(task.cards)]:
        if not _is_under_test(task, each):
            raise _another_card(task, each)
    return device


def _ignore_tf32_overrides() -> None:
    """Undo the variables that force TF32, under which a sound card gets only three digits of float32 right."""
    if os.environ.pop("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", ""):  # removed for children; this torch has read it
        torch.backends.cuda.matmul.allow_tf32 = False
    if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0":
        del os.environ["NVIDIA_TF32_OVERRIDE"]


def visible_devices(first: torch.device) -> list[torch.device]:
    return [torch.device(first.type, index) for index in range(api(first).device_count())]


def cards_under_test(task: Task, first: torch.device) -> list[torch.device]:
    """Return the devices of all the step's GPUs. `first` is the result of `open_device`."""
    if task.backend.emulated:
        return [first]
    return [first, *(device for device in visible_devices(first)[1:] if _is_under_test(task, device))]


def _is_under_test(task: Task, device: torch.device) -> bool:
    """Return whether the device is one of the cards that the step was given."""
    if not task.cards:
        return True
    seen = _identity(device)
    return any(_is_same(card, seen) for card in task.cards)


def _identity(device: torch.device) -> dict[str, Any]:
    """Describe a device in the form of `Task.cards`. A field that this torch does not report is empty."""
    properties = api(device).get_device_properties(device.index)
    seen = {"name": device_name(device), "arch": architecture(device), "uuid": "", "pci": ""}
    # HIP's UUID differs from the Linux driver's, and a MIG instance may report its own or its card's.
    if hasattr(properties, "uuid") and torch.version.cuda and "MIG" not in seen["name"]:
        seen["uuid"] = f"GPU-{properties.uuid}"
    domain = 0 if os.name == "nt" else getattr(properties, "pci_domain_id", 0)  # Windows' tools report no domain
    if (bus := getattr(properties, "pci_bus_id", 0)) or domain:
        seen["pci"] = f"{domain:04x}:{bus & 0xFF:02x}:{properties.pci_device_id:02x}"
    return {**seen, "device_id": getattr(properties, "device_id", 0)}


def _is_same(card: dict[str, Any], seen: dict[str, Any]) -> bool:
    if seen["uuid"] and card["uuid"].startswith("GPU-") and not _was_chosen_by_cudas_order():
        return bool(seen["uuid"] == card["uuid"])
    for key in ("pci", "device_id"):
        if seen[key] and card[key]:
            return bool(seen[key] == card[key])
    is_overridden = torch.version.hip and any(name.startswith("HSA_OVERRIDE_GFX_VERSION") for name in os.environ)
    if seen["arch"] and card["arch"] and seen["arch"] != card["arch"] and not is_overridden:
        return False
    # The driver and the runtime may name a card differently, so reject only the name of another card.
    return seen["name"] not in card["other_names"]


def _was_chosen_by_cudas_order() -> bool:
    """Return whether an inherited mask uses CUDA's own numbering, which planrun cannot map to cards for certain."""
    mask = os.environ.get("CUDA_VISIBLE_DEVICES", "").strip()
    return mask[:1].isdigit() and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"


def _another_card(task: Task, device: torch.device) -> TaskFailed:
    wanted = " or ".join(dict.fromkeys(map(_label, task.cards)))
    return TaskFailed(
        f"torch would compute on {_label(_identity(device))}, but the GPU under test is {wanted}",
        details=_masks(task.backend),
        remedy="The runtime numbers the cards otherwise than the driver does, or has left one out. "
        "To choose by the runtime's own numbers, set the visibility mask in the plan's `env`.",
    )


def _label(card: dict[str, Any]) -> str:
    marks = ", ".join(filter(None, [card["arch"], card["uuid"] if torch.version.cuda else card["pci"]]))
    return f"{card['name']} ({marks})" if marks else str(card["name"])


def api(device: torch.device) -> Any:
    """Return the device's module: torch.cuda, which serves ROCm too, torch.xpu or torch.cpu."""
    return getattr(torch, device.type)


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        api(device).synchronize(device)


def is_alive(device: torch.device) -> bool:
    """Return whether the device can still be used. After some faults, it cannot in this process."""
    try:
        synchronize(device)
    except RuntimeError:
        return False
    return True


def is_integrated(task: Task, device: torch.device) -> bool:
    properties = api(device).get_device_properties(device.index)
    return bool(task.settings["is_integrated"] or getattr(properties, "is_integrated", False))


def usable_bytes(task: Task, device: torch.device) -> int:
    """Return the memory that a test may fill."""
    if task.backend.emulated:
        return _ROOM_ON_THE_CPU
    total = api(device).get_device_properties(device.index).total_memory
    try:
        free = min(total, api(device).mem_get_info(device.index)[0])
    except RuntimeError:  # some of Intel's drivers cannot tell
        free = total * _FREE_SHARE_IF_UNKNOWN
    if is_integrated(task, device):  # an APU can report more free memory than the host has
        return int(min(free, task.settings["free_on_host"]) * _SHARE_OF_AN_APU)
    return int(free)


def delay(device: torch.device) -> None:
    """Keep the current stream busy for some tens of milliseconds, while the host goes on."""
    api(device)._sleep(50_000_000)


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return "the CPU"
    return str(api(device).get_device_name(device.index)).strip() or "an unnamed GPU"  # ROCm's table may lack it


def architecture(device: torch.device) -> str:
    """Return the device's architecture, such as gfx1151 or sm_90, or "" if torch does not report one."""
    if device.type != "cuda":
        return ""
    properties = torch.cuda.get_device_properties(device.index)
    if torch.version.hip:
        return str(properties.gcnArchName).partition(":")[0]
    return f"sm_{properties.major}{properties.minor}"


def as_torch_spells(arch: str) -> str:
    """Return sm_90 as 9.0 and compute_90 as 9.0+PTX, for TORCH_CUDA_ARCH_LIST. Other names stay as they are."""
    spelt = re.sub(r"(?:sm|compute)_(\d+)(\d)", r"\1.\2", arch)
    return f"{spelt}+PTX" if arch.startswith("compute_") else spelt


def _build_title(backend: BackendFields) -> str:
    """Return the title of the backend that this torch was built for."""
    return next((title for name, title in backend.build_titles.items() if getattr(torch.version, name, None)), "CPU")


def _record_versions(task: Task) -> None:
    task.versions["package.torch"] = str(torch.__version__)
    for name in (*task.backend.build_titles, "rocm"):  # AMD's wheels give ROCm's version beside HIP's
        if version := getattr(torch.version, name, None):
            task.versions[f"torch.{name}"] = str(version)


def _why_unavailable(device: torch.device) -> str:
    """Return why there is no GPU. is_available() hides the reason, but init() raises it."""
    try:
        api(device).init()
    except Exception as error:
        return f": {describe(error)}"
    return ""


def _masks(backend: BackendFields) -> str:
    names = [name for name in os.environ if name.endswith("_VISIBLE_DEVICES") or name in backend.mask_variables]
    return "\n".join(f"{name}={os.environ[name]}" for name in sorted(names))
