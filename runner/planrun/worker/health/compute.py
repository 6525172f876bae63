"""Task: time matrix products in each type, and check that every repeat gives the same bits."""

from __future__ import annotations

import math
import time
from statistics import median

import torch

from ..arguments import bits, dtype_name, poisoned_allocations
from ..device import api, open_device, usable_bytes
from ..protocol import Passed, Task, TaskFailed
from .rates import SUSPECT_THE_CARD, best_seconds, record_rate, seconds_of

_SIZE_ON_THE_CPU, _FIRST_SIZE, _LARGEST_SIZE = 128, 1024, 8192
_LONG_ENOUGH_SECONDS = 0.01  # the next size takes eight times as long, and Windows resets a card after two seconds
_SAMPLED = 64  # rows and columns; the CPU recomputes the values where they cross
_REPEAT_SECONDS, _WINDOW_SECONDS = 0.1, 1.0
_FEWEST_WINDOWS, _MOST_SAG = 10, 0.15
# rocBLAS has given a sound Radeon 7% of the peak in float32. A stuck clock gives 3%.
_LEAST_SHARE_OF_PEAK = 0.05 if torch.version.hip else 0.1


def run(task: Task) -> Passed:
    device = open_device(task)
    torch.manual_seed(0)
    rates = []
    for dtype in _types(task, device):
        product = _Product(task, device, dtype)
        product.compare_with_the_cpu()
        task.stage(f"timing {product.title}")
        tflops = product.tflop / best_seconds(device, product.compute)
        record_rate(task, f"{dtype_name(product.a)}_tflops", tflops)
        rates.append(f"{dtype_name(product.a)} {tflops:.3g}")
        product.repeat(_REPEAT_SECONDS)
        del product  # free its memory for the next
    _require_a_running_clock(task, device)
    message = f"TFLOP/s: {', '.join(rates)}; every repeat gave the same bits"
    if task.settings["burn"]:
        message += f"; {_burn(task, _Product(task, device, _types(task, device)[0]))}, comparisons included"
    return Passed(message)


def _types(task: Task, device: torch.device) -> list[torch.dtype]:
    """Return the types that the device computes in, the fastest first."""
    types = [torch.bfloat16, torch.float16, torch.float32, torch.float64]
    if not task.backend.emulated:
        properties = api(device).get_device_properties(device.index)
        if torch.version.cuda and properties.major < 8:  # before Ampere, torch only emulates it
            types.remove(torch.bfloat16)
        if not getattr(properties, "has_fp64", True):
            types.remove(torch.float64)
    return types


class _Product:
    """Two random square matrices, large enough to keep the device busy. Zeros would give too high a rate."""

    def __init__(self, task: Task, device: torch.device, dtype: torch.dtype) -> None:
        self._task, self._device = task, device
        size, room = _SIZE_ON_THE_CPU if task.backend.emulated else _FIRST_SIZE, usable_bytes(task, device)
        while True:
            self.title = f"a {str(dtype).removeprefix('torch.')} product of size {size}"
            task.stage(f"computing {self.title}")
            self.a, self.b = (torch.randn(size, size, dtype=dtype, device=device) for _ in range(2))
            self.tflop = 2 * size**3 / 1e12
            self.compute()
            is_last = task.backend.emulated or size == _LARGEST_SIZE or 8 * 4 * self.a.nbytes > room
            if is_last or min(seconds_of(device, self.compute) for _ in range(3)) > _LONG_ENOUGH_SECONDS:
                break
            size *= 2
        self._first: torch.Tensor | None = None
        self._repeats = 0

    def compute(self) -> torch.Tensor:
        return torch.mm(self.a, self.b)

    def compare_with_the_cpu(self) -> None:
        """Check a sample of the values. `repeat` cannot catch a product that is always wrong in the same way."""
        size = len(self.a)
        picked = torch.linspace(0, size - 1, _SAMPLED).long().to(self._device)
        expected = self.a[picked].cpu().double() @ self.b[:, picked].cpu().double()
        errors = (self.compute()[picked][:, picked].cpu().double() - expected).abs()
        if wrong := int((~(errors < 0.05 * math.sqrt(size))).sum()):
            raise TaskFailed(
                f"{self.title} is wrong in {wrong} of {errors.numel()} values that the CPU computed too",
                remedy="The `libraries` plan tells whether it is the BLAS library. If it passes, suspect the card.",
            )

    def repeat(self, seconds: float) -> float:
        """Repeat the product, and fail if a bit changes. Return the TFLOP/s, with the comparisons' time included."""
        self._task.stage(f"repeating {self.title}")
        with poisoned_allocations():  # deterministic mode also keeps rocBLAS from atomic sums, whose order varies
            if self._first is None:
                self._first = bits(self.compute())
            began, count = time.perf_counter(), 0
            while count < 2 or time.perf_counter() - began < seconds:
                count, self._repeats = count + 1, self._repeats + 1
                if not torch.equal(again := bits(self.compute()), self._first):
                    raise TaskFailed(
                        f"silent corruption: repeat {self._repeats} of {self.title} differs from the first "
                        f"in {int((again != self._first).sum())} of {again.numel()} values",
                        remedy=SUSPECT_THE_CARD,
                    )
        return count * self.tflop / (time.perf_counter() - began)


def _burn(task: Task, product: _Product) -> str:
    """Keep the device busy, and fail if its rate drops as it gets hot."""
    seconds = task.settings["burn"]
    count = max(1, round(seconds / _WINDOW_SECONDS))
    rates = [product.repeat(seconds / count) for _ in range(count)]
    if count < _FEWEST_WINDOWS:
        record_rate(task, "sustained_tflops", median(rates))
        return f"{median(rates):.3g} over {seconds:g} s"
    # Skip the first second, when a sound card exceeds its power cap. Medians ignore a brief disturbance.
    start, span = median(rates[1:4]), max(3, count // 20)
    worst, when = min((median(rates[index : index + span]), index) for index in range(4, count - span + 1))
    record_rate(task, "sustained_tflops", worst)
    if worst < start * (1 - _MOST_SAG):
        raise TaskFailed(
            f"its rate sagged by {1 - worst / start:.0%}: from {start:.3g} TFLOP/s to {worst:.3g} after {when} s",
            remedy="Look at its cooling, and at its power supply.",
        )
    return f"at least {worst:.3g} over {seconds:g} s"


def _require_a_running_clock(task: Task, device: torch.device) -> None:
    """Fail if float32 is far below its peak, counted at 64 lanes a multiprocessor, the fewest of any card."""
    if device.type != "cuda":
        return
    properties = torch.cuda.get_device_properties(device.index)
    peak = getattr(properties, "multi_processor_count", 0) * 64 * 2 * getattr(properties, "clock_rate", 0) / 1e9
    if (rate := task.metrics["float32_tflops"]) < peak * _LEAST_SHARE_OF_PEAK:
        raise TaskFailed(
            f"float32 runs at {rate:.3g} TFLOP/s, and the card's clock and size allow at least {peak:.3g}",
            remedy="Its clock may be stuck, or another process may use it. The test `state` reads both.",
        )
