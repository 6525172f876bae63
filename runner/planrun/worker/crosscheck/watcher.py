"""Makes a program's calls, watches each for a NaN or an infinity, and records some for a judge.

It waits for each call. So a call's inputs are still there when its result is known, and a crash shows in its own call.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..device import api, is_alive
from ..protocol import describe
from . import finiteness, samples
from .calls import Call, Operator, Tensors
from .places import Places
from .records import Draft, Record
from .spool import NEEDLESS, Count, Ledger

_MOST_SIGNATURES = 1 << 14  # then all are forgotten, and so checked again
_EVERY_NAN = 64  # of one signature, after which only ever fewer are compared
_LARGEST_BACKUP = 4 << 30  # bytes
_NARROWER = (torch.float32, torch.float16, torch.bfloat16, torch.complex64)  # than a reference
_TOO_LARGE = "with tensors too large to copy"
_UNCOMPARED = "with a NaN or an infinity that could not be compared"

Drafts = dict[int | None, Draft]  # by the place in its lists, if the operator is on lists


@dataclass(slots=True)
class _Signature:
    """The calls of one operator that have the same types, shapes, strides, alignment and settings."""

    name: str
    dtype: str
    running: bytes  # this and the next are for the ledger
    slot: int
    is_compared: bool
    calls: int = 0
    not_finite: int = 0


class Watcher:
    def __init__(self, device_type: str, ledger: Callable[[], Ledger], send: Callable[[Record], None]) -> None:
        self._device, self._new_ledger, self._send = torch.device(device_type), ledger, send
        self._is_cpu, self._places = device_type == "cpu", Places()
        self.is_paused = False  # while a graph is captured, nothing runs
        self.start_again()

    def start_again(self) -> None:
        """Forget all signatures and take another ledger, as a forked child must."""
        self._signatures: dict[tuple[Any, ...], _Signature] = {}
        self._ledger: Ledger | None = None

    @property
    def ledger(self) -> Ledger:
        self._ledger = self._ledger or self._new_ledger()
        return self._ledger

    def passed(self, operator: Operator, why: str) -> None:
        self.ledger.add(Count(operator.name, "", why))

    def call(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self.is_paused:
            return operator.run(*args, **kwargs)
        ledger = self._ledger or self.ledger
        ledger.begin(operator.running)
        try:
            result = (self._overwriting if operator.written else self._plainly)(operator, args, kwargs)
        except BaseException:
            if is_alive(self._device):  # else the call stays in the ledger, as the one that crashed
                ledger.end()
            raise
        ledger.end()
        return result

    def _plainly(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Make the call first, so that the device works while the books are kept."""
        result = operator.run(*args, **kwargs)
        sums = self._sums(results := operator.returned(result))
        signature = self._signature(operator, args, kwargs)
        drafts = self._drafts(operator.bind(args, kwargs), signature) if _is_due(signature.calls) else None
        if not (drafts and self._record_each(drafts, results, signature)) and not self._are_finite(sums, results):
            self._look_into(operator.bind(args, kwargs), results, signature)
        self.ledger.counts[signature.slot] += 1
        return result

    def _overwriting(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """First copy what a record would need."""
        signature, call, before = self._signature(operator, args, kwargs), operator.bind(args, kwargs), None
        drafts = self._drafts(call, signature) if _is_due(signature.calls) else None
        with contextlib.suppress(torch.OutOfMemoryError):
            before = _backed_up(call)
        result = operator.run(*args, **kwargs)
        sums = self._sums(results := call.results(result))
        if not (drafts and self._record_each(drafts, results, signature)) and not self._are_finite(sums, results):
            self._look_into(before, results, signature)
        self.ledger.counts[signature.slot] += 1
        return result

    def _signature(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> _Signature:
        self._places.note()
        key = operator, _features(args), _features(kwargs.values()) if kwargs else ()
        if not (signature := self._signatures.get(key)):
            if len(self._signatures) >= _MOST_SIGNATURES:
                self._signatures.clear()
            call = operator.bind(args, kwargs)
            why, place = self._why_not_compared(call), self._places.here()
            running = Ledger.running(f"{operator.name} ({call.title}), which was first called at {place}")
            slot = self.ledger.slot(Count(operator.name, call.dtype, why))
            signature = self._signatures[key] = _Signature(operator.name, call.dtype, running, slot, not why)
        signature.calls += 1
        self.ledger.begin(signature.running)
        return signature

    def _why_not_compared(self, call: Call) -> str:
        if call.why_inexact and not call.has_dropout:
            return call.why_inexact
        if call.operator.lacks_a_reference:
            return "with no kernel on the CPU"
        dtypes = [call.arguments.get("dtype"), *(each.dtype for each in call.tensors().values())]
        return NEEDLESS * (self._is_cpu and dtypes != [None] and not any(each in _NARROWER for each in dtypes))

    def _drafts(self, call: Call, signature: _Signature) -> Drafts:
        drafts: Drafts = {}
        with self._harmlessly(signature):
            if call.has_dropout:  # no reference can draw it, so an extra call without it is compared
                call = call.without_dropout()
                self._record_each(self._drafts(call, signature), call.results(call.run()), signature)
                return {}
            for place in _items(call, signature.calls) if signature.is_compared else ():
                item = call if place is None else samples.item_of(call, place)
                drafts[place] = Draft(item, samples.cuts(item, signature.calls), self._device.type)
        return drafts

    def _record_each(self, drafts: Drafts, results: Tensors, signature: _Signature) -> bool:
        """Return whether the records hold the whole call, so that their judge sees any NaN."""
        with self._harmlessly(signature):
            for place, draft in drafts.items():
                if not self._record(draft, _results_of_item(results, place), signature):
                    self._give_up(signature, _TOO_LARGE)
            return None in drafts and drafts[None].is_whole
        return False

    def _record(self, draft: Draft, results: Tensors, signature: _Signature) -> bool:
        """Send a record. Return False if a part was too large for it."""
        record = draft.finish(results, f"{self._places.here()}, at its {_ordinal(signature.calls)} call")
        where = [f"on {record.device}"] * (":" in record.device) + [f"in rank {os.getenv('RANK')}"] * (
            "RANK" in os.environ
        )
        record = record._replace(place=" ".join([record.place, *where]))
        self._wait([*draft.call.tensors().values(), *results.values()])
        if record.samples:
            self._send(record)
        return draft.is_complete

    def _sums(self, results: Tensors) -> list[torch.Tensor]:
        floats = [each for each in results.values() if each.dtype in finiteness.WATCHED and each.is_cpu is self._is_cpu]
        try:
            return finiteness.sums_of(floats)
        except RuntimeError:  # as for lack of memory; that of a dead device comes again
            return []

    def _are_finite(self, sums: Sequence[torch.Tensor], results: Tensors) -> bool:
        if sums:
            try:
                return finiteness.are_finite(sums)
            except RuntimeError:
                pass
        self._wait(list(results.values()))
        return True

    def _look_into(self, call: Call | None, results: Tensors, signature: _Signature) -> None:
        """Record the part of a call around its first NaN or infinity, unless its inputs explain that."""
        with self._harmlessly(signature):
            label, kind = finiteness.worst_result(results)
            if call and kind and call.operator.is_on_lists:
                place = int(re.findall(r"\d+", label)[-1])
                call, results = samples.item_of(call, place), _results_of_item(results, place)
            if not kind or (call and finiteness.explains(call, kind)):
                return
            signature.not_finite += 1
            if call and (signature.not_finite <= _EVERY_NAN or _is_due(signature.not_finite)):
                draft = Draft(call, samples.cuts_around_nan(call, results), self._device.type)
                if self._record(draft, results, signature):
                    return
            self.ledger.add(Count(signature.name, "", _UNCOMPARED))

    def _wait(self, tensors: Sequence[torch.Tensor]) -> None:
        if not self._is_cpu:
            device = next((each.device for each in tensors if each.device.type == self._device.type), self._device)
            api(device).current_stream(device).synchronize()

    def _give_up(self, signature: _Signature, why: str) -> None:
        """Count the signature's calls as unchecked from now on."""
        signature.slot = self.ledger.slot(Count(signature.name, signature.dtype, why))

    @contextlib.contextmanager
    def _harmlessly(self, signature: _Signature) -> Iterator[None]:
        """Keep an error of the watching, such as a lack of memory, from the program, unless the device is dead."""
        try:
            yield
        except Exception as error:
            if not is_alive(self._device):
                raise
            self._give_up(signature, f"with an error in the watching ({describe(error)[:100]})")


def _features(values: Any) -> tuple[Any, ...]:
    """Return what a signature goes by. A float, such as a learning rate, may change with each step."""
    features: list[Any] = []
    for each in values:
        if isinstance(each, torch.Tensor):
            features += each.dtype, each.shape, each.stride(), each.get_device(), not each.data_ptr() % 16
        elif type(each) is list:
            features.append(_features(each))
        elif type(each) in (float, complex, torch.Generator):
            features.append(not each)
        else:
            features.append(each)
    return tuple(features)


def _is_due(number: int) -> bool:
    """Return whether this is call 1, 4, 16, or a later power of two."""
    return number & (number - 1) == 0 and number not in (2, 8)


def _items(call: Call, number: int) -> list[int | None]:
    """Choose from a call on lists its last item, and another."""
    if not call.operator.is_on_lists:
        return [None]
    count = len(next(iter(call.arguments.values())))
    return [*dict.fromkeys([(number - 1) * 7919 % count, count - 1])]


def _results_of_item(results: Tensors, place: int | None) -> Tensors:
    if place is None:
        return results
    ending = re.compile(rf"(?<=[_\[]){place}(?=\]?$)")
    return {ending.sub("0", label): each for label, each in results.items() if ending.search(label)}


def _backed_up(call: Call) -> Call | None:
    """Return the call with copies of the floats that it reads and writes, or None if they are too large."""
    both = call.tensors([name for name in call.operator.written if name in call.operator.read])
    floats = {label: each for label, each in both.items() if each.dtype in finiteness.WATCHED}
    if sum(each.nbytes for each in floats.values()) > _LARGEST_BACKUP:
        return None
    tensors = list(floats.values())
    copies = torch._foreach_mul(tensors, 1) if len(tensors) > 2 else [each.clone() for each in tensors]
    return call.with_tensors(dict(zip(floats, copies, strict=True))) if floats else call


def _ordinal(number: int) -> str:
    endings = {1: "st", 2: "nd", 3: "rd"} if number % 100 // 10 != 1 else {}
    return f"{number:,}{endings.get(number % 10, 'th')}"
