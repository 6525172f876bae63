"""Makes a program's calls, watches each for a NaN or an infinity, and records some for a judge."""

from __future__ import annotations

import contextlib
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

_MOST_SIGNATURES = 1 << 15  # then all are forgotten, and so checked again
_EVERY_NAN = 64  # of one signature, after which only ever fewer are compared
_LARGEST_BACKUP = 4 << 30  # bytes
_HAS_A_BETTER = (torch.float32, torch.float16, torch.bfloat16, torch.complex64)  # type, on the CPU
_TOO_LARGE = "with tensors too large to copy"
_UNCOMPARED = "with a NaN or an infinity that could not be compared"


@dataclass(slots=True)
class _Signature:
    """The calls of one operator that have the same types, shapes, strides and settings."""

    running: bytes
    dtype: str
    slot: int  # in the ledger
    is_compared: bool
    calls: int = 0
    not_finite: int = 0


class Watcher:
    def __init__(self, device_type: str, ledger: Callable[[], Ledger], send: Callable[[Record], None]) -> None:
        self._device_type, self._new_ledger, self._send = device_type, ledger, send
        self._places = Places()
        self.is_paused = False  # while a graph is captured, nothing runs
        self.start_again()

    def start_again(self) -> None:
        """Forget all signatures and take another ledger, as a forked child must."""
        self._signatures: dict[int, _Signature] = {}
        self._ledger: Ledger | None = None

    @property
    def ledger(self) -> Ledger:
        self._ledger = self._ledger or self._new_ledger()
        return self._ledger

    def passed(self, operator: Operator, why: str) -> None:
        self.ledger.add(Count(operator.name, "", why))

    def call(self, operator: Operator, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if self.is_paused:
            return operator.overload(*args, **kwargs)
        self._places.note()
        key, ledger = hash((operator, _features(args), _features(kwargs.values()))), self.ledger
        signature = self._signatures.get(key) or self._add(key, operator.bind(args, kwargs))
        signature.calls += 1
        is_due = signature.is_compared and _is_due(signature.calls)
        ledger.begin(signature.running)
        try:
            if is_due or operator.written:
                result = self._with_copies(operator.bind(args, kwargs), args, kwargs, signature, is_due=is_due)
            else:
                result = operator.overload(*args, **kwargs)
                if not self._seem_finite(results := operator.returned(result)):
                    self._look_into(operator.bind(args, kwargs), results, signature)
        except BaseException:
            if is_alive(self._device(())):  # else the call stays in the ledger, as the one that crashed
                ledger.end()
            signature.calls -= 1
            raise
        ledger.end()
        ledger.counts[signature.slot] += 1
        return result

    def _add(self, key: int, call: Call) -> _Signature:
        if len(self._signatures) >= _MOST_SIGNATURES:
            self._signatures.clear()
        name, why = call.operator.name, self._why_not_compared(call)
        running = Ledger.running(f"{name} ({call.title}), which was first called at {self._places.here()}")
        slot = self.ledger.slot(Count(name, call.dtype, why))
        return self._signatures.setdefault(key, _Signature(running, call.dtype, slot, not why))

    def _why_not_compared(self, call: Call) -> str:
        if call.why_inexact and not call.has_dropout:
            return call.why_inexact
        if call.operator.lacks_a_reference:
            return "with no kernel on the CPU"
        dtypes = [call.arguments.get("dtype"), *(each.dtype for each in call.tensors().values())]
        if self._device_type == "cpu" and dtypes != [None] and not any(each in _HAS_A_BETTER for each in dtypes):
            return NEEDLESS
        return ""

    def _with_copies(
        self, call: Call, args: Sequence[Any], kwargs: dict[str, Any], signature: _Signature, *, is_due: bool
    ) -> Any:
        """Make a call that is to be recorded, or that overwrites what a record would need."""
        if is_due and call.has_dropout:
            self._record_without_dropout(call, signature)
            is_due = False
        drafts: dict[int | None, Draft] = {}
        before: Call | None = None
        with self._harmlessly(call, signature):
            for place in _items(call, signature.calls) if is_due else ():
                item = call if place is None else samples.item_of(call, place)
                drafts[place] = Draft(item, samples.cuts(item, signature.calls), self._device_type)
            before = _backed_up(call)
        result = call.operator.overload(*args, **kwargs)
        results = call.results(result)
        with self._harmlessly(call, signature):
            for place, draft in drafts.items():
                if not self._record(draft, _results_of_item(results, place), signature):
                    self._give_up(call, signature, _TOO_LARGE)
        is_in_sight = None in drafts and drafts[None].is_whole
        if not is_in_sight and not self._seem_finite(results):
            self._look_into(before, results, signature)
        return result

    def _record_without_dropout(self, call: Call, signature: _Signature) -> None:
        """No reference can draw attention's dropout, so an extra call without it is compared. That draws nothing."""
        with self._harmlessly(call, signature):
            call = call.without_dropout()
            draft = Draft(call, samples.cuts(call, signature.calls), self._device_type)
            if not self._record(draft, call.results(call.run()), signature):
                self._give_up(call, signature, _TOO_LARGE)

    def _give_up(self, call: Call, signature: _Signature, why: str) -> None:
        """Count the signature's calls as unchecked from now on."""
        signature.slot = self.ledger.slot(Count(call.operator.name, signature.dtype, why))

    def _seem_finite(self, results: Tensors) -> bool:
        tensors = [each for each in results.values() if each.is_cpu == (self._device_type == "cpu")]
        if floats := list(filter(finiteness.can_hold_nan, tensors)):
            with contextlib.suppress(torch.OutOfMemoryError):
                return finiteness.seem_finite(floats)
        self._wait(tensors)  # so that a crash shows in the call that has caused it
        return True

    def _look_into(self, call: Call | None, results: Tensors, signature: _Signature) -> None:
        """Record the part of a call around its first NaN or infinity, unless its inputs explain that."""
        if call is None:
            self.ledger.add(Count("", "", _UNCOMPARED))
            return
        with self._harmlessly(call, signature):
            label, kind = finiteness.worst_result(results)
            if kind and call.operator.is_on_lists:
                place = int(re.findall(r"\d+", label)[-1])
                call, results = samples.item_of(call, place), _results_of_item(results, place)
            if not kind or finiteness.explains(call, kind):
                return
            signature.not_finite += 1
            if signature.not_finite <= _EVERY_NAN or _is_due(signature.not_finite):
                draft = Draft(call, samples.cuts_around_nan(call, results), self._device_type)
                if self._record(draft, results, signature):
                    return
            self.ledger.add(Count("", "", _UNCOMPARED))

    def _record(self, draft: Draft, results: Tensors, signature: _Signature) -> bool:
        """Send a record. Return False if a part was too large for it."""
        record = draft.finish(results, f"{self._places.here()}, at its {_ordinal(signature.calls)} call")
        self._wait([*draft.call.tensors().values(), *results.values()])
        if record.samples:
            self._send(record)
        return draft.is_complete

    def _device(self, tensors: Sequence[torch.Tensor]) -> torch.device:
        return next((each.device for each in tensors if not each.is_cpu), torch.device(self._device_type))

    def _wait(self, tensors: Sequence[torch.Tensor]) -> None:
        if self._device_type != "cpu":
            api(device := self._device(tensors)).current_stream(device).synchronize()

    @contextlib.contextmanager
    def _harmlessly(self, call: Call, signature: _Signature) -> Iterator[None]:
        """Keep an error of the watching, such as a lack of memory, from the program, unless the device is dead."""
        try:
            yield
        except Exception as error:
            if not is_alive(self._device(())):
                raise
            self._give_up(call, signature, f"with an error in the watching ({describe(error)[:100]})")


def _features(values: Any) -> tuple[Any, ...]:
    """Return what a signature goes by. A float, such as a learning rate, may change with each step."""
    features: list[Any] = []
    for each in values:
        if isinstance(each, torch.Tensor):
            features += each.dtype, each.shape, each.stride(), each.get_device()
        elif type(each) is list:
            features.append(_features(each))
        elif isinstance(each, (float, complex, torch.Generator)):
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
    floats = {label: each for label, each in both.items() if finiteness.can_hold_nan(each)}
    if sum(each.nbytes for each in floats.values()) > _LARGEST_BACKUP:
        return None
    tensors = list(floats.values())
    copies = torch._foreach_mul(tensors, 1) if len(tensors) > 2 else [each.clone() for each in tensors]
    return call.with_tensors(dict(zip(floats, copies, strict=True))) if floats else call


def _ordinal(number: int) -> str:
    endings = {1: "st", 2: "nd", 3: "rd"} if number % 100 // 10 != 1 else {}
    return f"{number:,}{endings.get(number % 10, 'th')}"
