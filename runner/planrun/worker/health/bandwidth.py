"""Task: time copies on the device, and to and from the host, and check that they arrive intact."""

from __future__ import annotations

import torch

from ..device import device_name, is_integrated, open_device, usable_bytes
from ..protocol import Passed, Task, TaskFailed
from .rates import best_seconds, record_rate, scattered_words

_ON_THE_DEVICE_BYTES, _WITH_THE_HOST_BYTES = 1 << 30, 128 << 20  # the first is far beyond any cache
_LEAST_SHARE_OF_PEAK = 1 / 3


def run(task: Task) -> Passed:
    device = open_device(task)
    source = scattered_words(min(_ON_THE_DEVICE_BYTES, usable_bytes(task, device) // 4), device)
    target = torch.zeros_like(source)
    rates = {"copy_gbps": 2 * _copy(task, device, "on the device", source, target)}  # each byte is read and written
    message = f"GB/s: {rates['copy_gbps']:.4g} on the device"
    if not task.backend.emulated:
        sent = scattered_words(min(_WITH_THE_HOST_BYTES, source.nbytes), "cpu", salt=1).pin_memory()
        there, back = target[: len(sent)], torch.zeros_like(sent).pin_memory()
        task.stage("waiting for the other cards' copies")
        task.signal("ready")
        task.await_signal("turn")  # the runner lets one card at a time copy to the host
        rates["to_device_gbps"] = _copy(task, device, "to the device", sent, there)
        rates["to_host_gbps"] = _copy(task, device, "to the host", there, back)
        message += f", {rates['to_device_gbps']:.3g} to it and {rates['to_host_gbps']:.3g} from it"
    for name, rate in rates.items():
        record_rate(task, name, rate)
    if rates["copy_gbps"] < (peak := _peak_gbps(task, device)) * _LEAST_SHARE_OF_PEAK:
        raise TaskFailed(
            f"it copies {rates['copy_gbps']:.4g} GB/s, and its memory's clock and bus allow {peak:.4g}",
            remedy="Its memory's clock may be stuck, or another process may use it. The test `state` tells more.",
        )
    return Passed(message)


def _copy(task: Task, device: torch.device, where: str, source: torch.Tensor, target: torch.Tensor) -> float:
    """Return the GB/s of a copy, or fail if it changes the data."""
    task.stage(f"copying {where}")
    seconds = best_seconds(device, lambda: target.copy_(source, non_blocking=True))
    if not torch.equal(target.to(source.device), source):
        raise TaskFailed(
            f"a copy {where} changed the data",
            remedy="Suspect the card's memory, the host's, or the link between them. `memory` and `state` test two.",
        )
    return float(source.nbytes / seconds / 1e9)


def _peak_gbps(task: Task, device: torch.device) -> float:
    """Return the memory's peak bandwidth, or 0 if unknown. The formula is reliable only for a whole NVIDIA card."""
    if task.backend.emulated or not torch.version.cuda or is_integrated(task, device) or "MIG" in device_name(device):
        return 0.0
    properties = torch.cuda.get_device_properties(device.index)
    return 2 * getattr(properties, "memory_clock_rate", 0) * getattr(properties, "memory_bus_width", 0) / 8 / 1e6
