"""What the health tests share: timing and test data."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import torch

from ..device import synchronize
from ..protocol import Task

_BATCHES, _BATCH_SECONDS = 10, 0.025  # clocks take over 100 ms to rise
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


def as_int64(number: int) -> int:
    """Wrap a number around to a signed 64-bit integer, as overflow does."""
    return (number + 2**63) % 2**64 - 2**63


def scattered_words(size: int, device: torch.device | str, salt: int = 0) -> torch.Tensor:
    """Return `size` bytes of 64-bit words, no two alike, that look random."""
    return torch.arange(size // 8, device=device).mul_(as_int64(SCATTERING)).add_(salt)
