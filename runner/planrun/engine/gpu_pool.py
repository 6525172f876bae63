"""Who may use which GPU, and how many at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from planrun.plan.model import EACH_ALONE, EACH_IF_SEVERAL, EACH_SHARED
from planrun.results import Gpu

_MIB_FOR_A_CONTEXT = 1536  # torch's context with its BLAS loaded, and some room to compute


class Demand(NamedTuple):
    gpus: int | str | None
    card: int | None
    opens_context: bool
    alone: bool = False  # it shares no card, whatever `gpus` says


class GpuPool:
    """Hands out the cards, under the caller's lock. A card is held by one step, or shared by several."""

    def __init__(self, gpus: Sequence[Gpu], addresses: Mapping[Gpu, str] | None = None) -> None:
        self._gpus = list(gpus)
        self._addresses = addresses or {}  # on the PCI bus, where that is known
        self._held: dict[str, Sequence[Gpu]] = {}
        self._sharing: dict[str, Gpu] = {}
        self._contexts: dict[str, Gpu] = {}

    def take(self, holder: str, demand: Demand, overlooked: Collection[str] = ()) -> Sequence[Gpu] | None:
        """Return the cards that the step's `gpus` gets, or None if it must wait. A hopeless demand gets no card."""
        if not self._gpus:
            return ()
        taken = [gpu for name, gpus in self._held.items() if name not in overlooked for gpu in gpus]
        if demand.gpus in (None, EACH_ALONE, EACH_SHARED, EACH_IF_SEVERAL):
            gpu = self._gpus[demand.card or 0]
            if not self._join(holder, demand, gpu, taken):
                return None
            return [gpu] if demand.gpus else ()
        candidates = self._gpus if demand.card is None else [self._gpus[demand.card]]
        count = demand.gpus if isinstance(demand.gpus, int) else len(candidates)
        if count > len(candidates):
            return ()
        free = [gpu for gpu in candidates if gpu not in taken and gpu not in self._sharing.values()]
        if len(free) < count:
            return None
        # From the far end, to leave the first card to the steps without `gpus`.
        self._held[holder] = free[-count:]
        return self._held[holder]

    def _join(self, holder: str, demand: Demand, gpu: Gpu, taken: Collection[Gpu]) -> bool:
        """Put a step on a card, if nobody holds it and there is room."""
        if demand.alone or demand.gpus == EACH_ALONE:
            # The partitions of one card share its memory and its power.
            address = self._addresses.get(gpu)
            whole = [other for other in self._gpus if other == gpu or (address and self._addresses[other] == address)]
            if any(other in taken or other in self._sharing.values() for other in whole):
                return False
            self._held[holder] = whole
            return True
        if gpu in taken:
            return False
        if demand.opens_context:
            if gpu.memory_mib and Counter(self._contexts.values())[gpu] >= max(1, gpu.memory_mib // _MIB_FOR_A_CONTEXT):
                return False
            self._contexts[holder] = gpu
        self._sharing[holder] = gpu
        return True

    def stop_sharing(self, holder: str) -> None:
        self._sharing.pop(holder, None)
        self._contexts.pop(holder, None)

    def release(self, holder: str) -> None:
        self.stop_sharing(holder)
        self._held.pop(holder, None)
