"""Task: be one rank of an all-reduce, and check its sums."""

from __future__ import annotations

import os
import sys

import torch
import torch.distributed as distributed

from ..device import api, cards_under_test, open_device
from ..protocol import Passed, Task, TaskFailed, TaskSkipped
from .rates import record_rate, seconds_of

# A small message and a large one take different protocols.
_SMALL, _LARGE, _LARGE_ON_THE_CPU = 1001, 2**25, 2**20
_TIMED = 5


def run(task: Task) -> Passed:
    rank, ranks = task.settings["rank"], task.settings["ranks"]
    device = open_device(task)
    library = distributed.Backend.default_device_backend_map[device.type] if distributed.is_available() else ""
    if not library or not distributed.is_backend_available(library):
        raise TaskSkipped(f"this torch was built without {library or 'torch.distributed'}")
    if not task.backend.emulated:
        devices = cards_under_test(task, device)
        if len(devices) < ranks:
            raise TaskFailed(f"torch sees {len(devices)} of the {ranks} GPUs")
        device = devices[rank]
        api(device).set_device(device)
    if sys.platform == "linux":  # the ranks are on one host, whose name need not resolve
        os.environ.update({name: os.environ.get(name, "lo") for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")})
    task.stage("joining the others")
    store = distributed.FileStore(task.settings["store"], ranks)
    distributed.init_process_group(library, store=store, rank=rank, world_size=ranks)
    for count in (_SMALL, _LARGE_ON_THE_CPU if task.backend.emulated else _LARGE):
        task.stage(f"summing {count} values")
        values = _all_reduce(count, rank, ranks, device)
    task.stage("timing the sums")
    seconds = seconds_of(device, lambda: distributed.all_reduce(values), _TIMED)
    task.stage("leaving the others")
    distributed.destroy_process_group()
    if ranks == 1:
        return Passed(f"{library} starts and ends, but with one GPU nothing is sent")
    gbps = values.nbytes / seconds / 1e9 * 2 * (ranks - 1) / ranks
    if rank == 0:
        record_rate(task, "bus_gbps", gbps)
    return Passed(f"the sums of {ranks} ranks are right, over {library}, at {gbps:.3g} GB/s on the bus")


def _all_reduce(count: int, rank: int, ranks: int, device: torch.device) -> torch.Tensor:
    """Sum integers that are exact in float32, and that differ by index and by rank."""
    base = (torch.arange(count, device=device) % 1021 + 1).float()
    values = base * (rank + 1)
    distributed.all_reduce(values)
    if wrong := int((values != base * (ranks * (ranks + 1) // 2)).sum()):
        raise TaskFailed(f"an all-reduce gave wrong sums in {wrong} of {count} values")
    return values
