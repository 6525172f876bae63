"""An AMD card's condition, from amdgpu's files in sysfs. Windows and WSL have none."""

from __future__ import annotations

import os
import re
from pathlib import Path

from planrun.backends import sysfs
from planrun.backends.base import Card, CardState
from planrun.backends.tools import number
from planrun.host.environment import Environment

_GPU_VENDOR = "0x1002"
_GENERATIONS = {"2.5": 1, "5.0": 2, "8.0": 3, "16.0": 4, "32.0": 5, "64.0": 6}  # by GT/s
_STUCK_SHARE = 0.25  # of the top clock. At its power cap, a sound card keeps over half.


def read_state(card: Card, env: Environment) -> CardState | None:
    if not sysfs.exists("sys/class/kfd"):
        return None
    if not card.pci:
        return CardState()
    device = sysfs.at(f"sys/bus/pci/devices/{card.pci}.0").resolve()
    state = CardState()
    counts = "\n".join(map(sysfs.read, (*device.glob("ras/*_err_count"), *device.glob("ras/aca_*"))))  # MI300's
    state.uncorrected_errors, state.deferred_errors = _total(counts, "ue"), _total(counts, "de")
    if os.access(device / "ras/gpu_vram_bad_pages", os.R_OK):
        # A line for each page, which ends in R if it is reserved, P if that is pending, and F if it failed.
        marks = [line[-1] for line in sysfs.read(device / "ras/gpu_vram_bad_pages").splitlines()]
        state.retired, state.waits_to_retire, state.failed_to_retire = len(marks), "P" in marks, "F" in marks
    if replays := sysfs.read(device / "pcie_replay_count"):
        state.replays = number(replays)
    state.throttling = _throttling(device, card)
    _read_link(device, state)
    if state == CardState() and sysfs.read(device / "current_link_speed").startswith("Unknown"):
        return None  # a virtual function, whose host keeps all of this to itself
    state.processes = _processes(card)
    return state


def _total(counts: str, kind: str) -> int | None:
    found = re.findall(rf"^{kind}: (\d+)", counts, re.MULTILINE)
    return sum(map(int, found)) if found else None


def _throttling(device: Path, card: Card) -> list[str] | None:
    """Infer throttling from the clock and the temperatures. The firmware reports it too, in a format for each model."""
    if not (sensors := next(device.glob("hwmon/hwmon*"), None)):
        return None
    top = max(map(int, re.findall(r"(\d+)M[Hh]z", sysfs.read(device / "pp_dpm_sclk"))), default=0)
    # The clock is the first die's, which may idle while a later partition works. Old firmware gives 0.
    clock = 0 if card.partition else number(sysfs.read(sensors / "freq1_input")) // 10**6
    reasons = [f"a clock far below its {top} MHz"] if 0 < clock < top * _STUCK_SHARE else []
    for limit in sorted(sensors.glob("temp?_crit")):
        reading, label = (sysfs.read(limit.with_name(limit.name.replace("crit", end))) for end in ("input", "label"))
        if 0 < number(sysfs.read(limit)) <= number(reading):
            reasons.append(f"heat, at the {label or limit.name} sensor's limit")
    return reasons if reasons or (clock and top) else None


def _read_link(device: Path, state: CardState) -> None:
    # A card has bridges inside, whose links always run at full speed. The outermost is the one in the slot.
    while sysfs.read(device.parent / "vendor") == _GPU_VENDOR:
        device = device.parent

    def generation(file: Path) -> int | None:
        return _GENERATIONS.get(sysfs.read(file).partition(" ")[0])

    state.link_generation = generation(device / "current_link_speed")
    if state.link_generation:  # a virtual function has no link, and widths that mean nothing
        state.link_width = number(sysfs.read(device / "current_link_width"))
        state.full_width = number(sysfs.read(device / "max_link_width"))
        state.full_generation = min(generation(end / "max_link_speed") or 0 for end in (device, device.parent)) or None


def _processes(card: Card) -> list[int] | None:
    folder = sysfs.at("sys/class/kfd/kfd/proc")
    if not card.driver_id or not folder.is_dir():
        return None
    return [number(each.name) for each in sysfs.listing(folder) if number(sysfs.read(each / f"vram_{card.driver_id}"))]
