"""Task: keep the device and its link busy while the runner asks the driver about them."""

from __future__ import annotations

import torch

from ..device import is_integrated, open_device, synchronize
from ..protocol import Passed, Task

_SIZE, _PRODUCTS = 2048, 8
_COPIED_BYTES = 32 << 20


def run(task: Task) -> Passed:
    device = open_device(task)
    task.stage("putting the card under load")
    matrix = torch.randn(_SIZE, _SIZE, device=device)
    on_host = torch.zeros(_COPIED_BYTES, dtype=torch.uint8).pin_memory()
    on_device = on_host.to(device)

    def load() -> None:
        on_device.copy_(on_host, non_blocking=True)
        for _ in range(_PRODUCTS):
            torch.mm(matrix, matrix)
        on_host.copy_(on_device, non_blocking=True)
        synchronize(device)
        task.signal("loaded")

    task.await_signal("enough", meanwhile=load)
    return Passed("", data={"is_integrated": is_integrated(task, device)})
