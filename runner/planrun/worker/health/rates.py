"""What the health tests share: timing, test data, and how much memory a test may use."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import torch

from ..device import api, synchronize
from ..protocol import Task

_BATCHES, _BATCH_SECONDS = 10, 0.025  # clocks take over 100 ms to rise
_ROOM_ON_THE_CPU = 128 << 20
_SHARE_OF_AN_APU = 0.5
_FREE_SHARE_IF_UNKNOWN = 0.75
SCATTERING = 0x9E3779B97F4A7C15  # its multiples fill all 64 bits
SUSPECT_THE_CARD = "Run it again after a reboot, with no overclock. If it fails again, have the card replaced."


def seconds_of(device: torch.device, work: Callable[[], object], count: int = 1) -> float:
    """Return the mean time of `count` calls in a row."""
    synchronize(device)
    began = time.perf_counter()
    for _ in range(count):
        work()
    synchronize(device)
    return (time.perf_counter() - began) / count


def best_seconds(device: torch.device, work: Callable[[], object]) -> float:
    """Return the time of one call in the fastest of several batches, since a disturbance only slows a batch."""
    work()
    count = math.ceil(_BATCH_SECONDS / seconds_of(device, work))
    return min(seconds_of(device, work, count) for _ in range(_BATCHES))


def record_rate(task: Task, name: str, value: float) -> None:
    task.metrics[name], task.better[name] = float(f"{value:.4g}"), "higher"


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


def as_int64(number: int) -> int:
    """Wrap a number around to a signed 64-bit integer, as overflow does."""
    return (number + 2**63) % 2**64 - 2**63


def scattered_words(size: int, device: torch.device | str, salt: int = 0) -> torch.Tensor:
    """Return `size` bytes of 64-bit words, no two alike, that look random."""
    return torch.arange(size // 8, device=device).mul_(as_int64(SCATTERING)).add_(salt)
