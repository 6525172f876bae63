"""Measures how long a call keeps the GPU busy."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

import torch

from ..device import api

# Twice the largest known last-level cache. L2_cache_size is too small: AMD's GPUs have a larger cache behind L2.
_FLUSH_BYTES = 512 << 20
_FLUSH_SHARE_OF_MEMORY = 8
_PHASE_MS = 200  # of the warm-up, and again of the samples. Clocks take over 100 ms to rise.
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 1000
# synchronize() returns a little after the work ends. A delay beyond both of these means work on another stream.
_LATE_MS, _LATE_SHARE = 0.05, 0.1

# Restores the arguments, without waiting for the device, and returns the call to time.
Prepare = Callable[[], Callable[[], object]]


class Timing(NamedTuple):
    ms: float
    uses_other_streams: bool = False


class _Probe(NamedTuple):
    """The milliseconds of one call on an idle device."""

    own: float  # on the current stream
    rest: float  # from then until the whole device was idle
    whole: float  # with the preparation


class Stopwatch:
    """Times calls with the device's events, each from a cold cache."""

    def __init__(self, device: torch.device) -> None:
        self._api = api(device)
        memory = self._api.get_device_properties(device.index).total_memory
        size = min(_FLUSH_BYTES, memory // _FLUSH_SHARE_OF_MEMORY)
        self._flush = torch.empty(size // 4, dtype=torch.int32, device=device)
        self._idle_ms = median(self._probe(lambda: lambda: None).rest for _ in range(_FEWEST_SAMPLES))

    def measure(self, prepare: Prepare) -> Timing:
        """Warm up, and return the median time."""
        probes = [self._probe(prepare) for _ in range(_FEWEST_SAMPLES)]
        own, rest, whole = (median(column) for column in zip(*probes, strict=True))
        warm_ups = min(math.ceil(_PHASE_MS / whole), _MOST_SAMPLES)
        count = warm_ups + max(warm_ups, _FEWEST_SAMPLES)
        if rest - self._idle_ms > max(_LATE_MS, 2 * self._idle_ms, _LATE_SHARE * own):
            # An event cannot wait for an unknown stream. Only the host can, which adds the launch overhead.
            probes = [self._probe(prepare) for _ in range(count)]
            ms = median(probe.own + probe.rest for probe in probes[warm_ups:]) - self._idle_ms
            return Timing(ms, uses_other_streams=True)
        samples = [self._enqueue(prepare) for _ in range(count)]
        self._api.synchronize()
        return Timing(median(start.elapsed_time(end) for start, end in samples[warm_ups:]))

    def _enqueue(self, prepare: Prepare) -> tuple[Any, Any]:
        """Queue one call between two events. The cache flush keeps the device busy while the host launches the call."""
        call = prepare()
        self._flush.zero_()
        start = self._event()
        call()
        return start, self._event()

    def _probe(self, prepare: Prepare) -> _Probe:
        began = self._event()
        call = prepare()
        self._flush.zero_()
        self._api.synchronize()
        start = self._event()
        call()
        end = self._event()
        self._api.synchronize()
        settled = self._event()
        self._api.synchronize()
        return _Probe(start.elapsed_time(end), end.elapsed_time(settled), began.elapsed_time(settled))

    def _event(self) -> Any:
        event = self._api.Event(enable_timing=True)
        event.record()
        return event
