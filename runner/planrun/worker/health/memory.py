"""Task: fill most of the free memory with patterns that depend on the address, and read them back."""

from __future__ import annotations

from typing import NamedTuple

import torch

from ..device import api, is_integrated, open_device, usable_bytes
from ..protocol import Passed, Task, TaskError, TaskFailed
from .rates import SCATTERING, SUSPECT_THE_CARD, as_int64

_GIB = 1 << 30
_LARGEST_CHUNK, _FEWEST_CHUNKS = 256 << 20, 64
_SHARE_OF_FREE = 0.96
_LEAST_SHARE_OF_ALL = 0.5


class _Pattern(NamedTuple):
    """Word number `i` holds `i * factor + offset`, so a wrong address shows as well as a wrong bit."""

    name: str
    factor: int
    offset: int


_PATTERNS = (
    _Pattern("its own place", 1, 0),
    _Pattern("the complement of its place", -1, -1),
    _Pattern("a hash of its place", SCATTERING, 0),
    _Pattern("the complement of that hash", -SCATTERING, -1),
)


def run(task: Task) -> Passed:
    device = open_device(task)
    room = int(usable_bytes(task, device) * _SHARE_OF_FREE)
    words = max(1, min(_LARGEST_CHUNK, room // _FEWEST_CHUNKS) >> 21) << 18  # in whole blocks of torch's allocator
    task.stage("allocating the memory")
    start, expected, *chunks = _allocate(device, words, room)
    tested = len(chunks) * words * 8
    task.metrics["tested_gib"] = round(tested / _GIB, 2)
    extent = f"{tested / _GIB:.3g} GiB"
    if not task.backend.emulated:
        share = tested / api(device).get_device_properties(device.index).total_memory
        extent += f", {share:.0%} of the memory"
        if share < _LEAST_SHARE_OF_ALL and not is_integrated(task, device):
            raise TaskError(f"only {extent}, can be tested", remedy="End the other processes that use the card.")
    for pattern in _PATTERNS:
        task.stage(f"filling the memory, each word with {pattern.name}")
        torch.arange(words, out=start).mul_(as_int64(pattern.factor))
        offsets = [as_int64(number * words * pattern.factor + pattern.offset) for number in range(len(chunks))]
        # Write everything first. Otherwise a cache would answer the reads, and aliased addresses go unnoticed.
        for chunk, offset in zip(chunks, offsets, strict=True):
            torch.add(start, offset, out=chunk)
        for number, (chunk, offset) in enumerate(zip(chunks, offsets, strict=True)):
            if not torch.equal(chunk, torch.add(start, offset, out=expected)):
                raise _wrong_words(pattern, number, chunk.cpu(), expected.cpu())
    return Passed(f"{len(_PATTERNS)} patterns are right in {extent}")


def _allocate(device: torch.device, words: int, room: int) -> list[torch.Tensor]:
    """Return as many chunks as fit, and at least three. One chunk's worth of memory stays free for comparing."""
    chunks = [torch.empty(words, dtype=torch.int64, device=device) for _ in range(4)]
    try:
        while (len(chunks) + 1) * words * 8 <= room:
            chunks.append(torch.empty(words, dtype=torch.int64, device=device))
    except torch.OutOfMemoryError:
        pass  # the figure for free memory was too high, or is old
    return chunks[:-1]


def _wrong_words(pattern: _Pattern, number: int, actual: torch.Tensor, expected: torch.Tensor) -> TaskFailed:
    wrong = (actual != expected).nonzero().flatten().tolist()
    if not wrong:
        return TaskFailed(
            f"the memory gave other values at a second reading, with {pattern.name}", remedy=SUSPECT_THE_CARD
        )
    lines = []
    for index in wrong[:8]:
        read, written = (int(words[index]) % 2**64 for words in (actual, expected))
        place = (number * len(actual) + index) * 8
        lines.append(f"byte {place:#x} holds {read:#018x}, not {written:#018x}: bits {read ^ written:#x} differ")
    return TaskFailed(
        f"the memory is wrong where each word is {pattern.name}: {lines[0]}",
        details="\n".join([f"Wrong in this chunk: {len(wrong)} of {len(actual)} words.", *lines[1:]]),
        remedy=SUSPECT_THE_CARD,
    )
