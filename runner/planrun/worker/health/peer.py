"""Task: copy from each card to each other one, and check that the data arrives intact."""

from __future__ import annotations

from itertools import permutations

import torch

from ..device import cards_under_test, open_device, synchronize
from ..protocol import Passed, Task, TaskFailed, TaskSkipped
from .rates import record_rate, scattered_words, seconds_of

_BYTES, _COPIES = 64 << 20, 8


def run(task: Task) -> Passed:
    devices = cards_under_test(task, open_device(task))
    if len(devices) < 2:
        raise TaskSkipped("it takes two GPUs")
    rates = {}
    for salt, (sender, receiver) in enumerate(permutations(devices, 2)):
        pair = f"from {sender} to {receiver}"
        task.stage(f"copying {pair}")
        rates[pair] = _copy(sender, receiver, salt, pair)
        print(f"{pair}: {rates[pair]:.3g} GB/s")
    slowest = min(rates, key=lambda pair: rates[pair])
    record_rate(task, "peer_gbps", rates[slowest])
    return Passed(f"right in all {len(rates)} directions; the slowest, {slowest}, has {rates[slowest]:.3g} GB/s")


def _copy(sender: torch.device, receiver: torch.device, salt: int, pair: str) -> float:
    source = scattered_words(_BYTES, sender, salt)
    target = torch.zeros_like(source, device=receiver)
    target.copy_(source)
    synchronize(sender)
    seconds = seconds_of(receiver, lambda: target.copy_(source, non_blocking=True), _COPIES)
    # Compare on the host, since a second copy between the cards could be just as faulty.
    if wrong := int((target.cpu() != source.cpu()).sum()):
        raise TaskFailed(f"a copy {pair} changed {wrong} of {len(source)} words")
    return _BYTES / seconds / 1e9
