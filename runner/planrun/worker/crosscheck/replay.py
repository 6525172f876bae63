"""Makes a recorded call again: at its own sizes or smaller ones, with the program's data or made-up data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..arguments import Layout, evaluate
from ..device import synchronize
from . import finiteness, samples
from .calls import Call
from .records import Draft, Record
from .verdict import Wrong, find_wrong

SEED = 0
# The arguments that repeat a tensor's size as a number.
_SIZES = re.compile(r"normalized_shape|N|C|groups?|size|(output|input|bias|self)_sizes?")
# Any index in the range will do for these. Others, such as a pool's, must fit the data.
_TAKES_ANY_INDEX = re.compile(r"embedding(_dense_backward)?|nll_loss\w+|gather|index(_select|_add_?)?|scatter_add_?")


class Trial(NamedTuple):
    """How a call differs from the program's."""

    lengths: Mapping[str, int] = {}  # by the length that each replaces, wherever that stands
    fills: Mapping[str, str] = {}  # by label: expressions over `shape`, in place of the program's data
    is_contiguous: bool = False
    is_widened: bool = False  # from 16 bits to float32


class Replay:
    """The program's data is known only from the sample that was wrong, so that is repeated to fill each tensor."""

    def __init__(self, record: Record, wrong: Wrong) -> None:
        self.record, self.device, self._label = record, torch.device(record.device), wrong.label
        self._data = wrong.sample.call.tensors()
        operator, arguments = record.call
        self._call = Call(operator, {name: each for name, each in arguments.items() if name != "out" or operator.outs})

    def lengths(self) -> dict[str, int]:
        """Return the lengths that may be shrunk. An index may point along any other than its own."""
        tensors = list(self._call.tensors().values())
        indices = [each for each in tensors if each.dtype in (torch.int32, torch.int64)]
        shapes = [each.shape for each in indices or tensors] + [self._call.arguments.get("size") or ()]
        return {str(length): length for shape in shapes for length in shape if length > 1}

    def made_up(self) -> Iterator[dict[str, str]]:
        """Yield data that says nothing of the program's, and then data with its means and spreads."""
        for is_alike in (False, True):
            fills = {label: self._fill(self._data[label], is_alike=is_alike) for label in self._call.tensors()}
            yield {label: fill for label, fill in fills.items() if fill}

    def on_the_cpu(self, trial: Trial) -> Call:
        torch.manual_seed(SEED)
        tensors = {}
        for label, outline in self._call.tensors().items():
            if label in trial.fills:
                data = evaluate(self.fill(trial, label), {})
            else:
                data = _tiled(self._data[label], self._stored_shape(trial, label))
            is_widened = trial.is_widened and outline.dtype in (torch.float16, torch.bfloat16)
            shape = self._shrunk(trial, outline.shape)
            tensors[label] = data.to(torch.float32 if is_widened else outline.dtype).expand(shape).contiguous()
        sizes = {
            name: self._shrunk(trial, each) for name, each in self._call.arguments.items() if _SIZES.fullmatch(name)
        }
        return self._call.with_tensors(tensors).with_arguments(**sizes)

    def fill(self, trial: Trial, label: str) -> str:
        return trial.fills[label].replace("shape", str(self._stored_shape(trial, label)))

    def layout(self, trial: Trial, label: str) -> Layout | None:
        """Return a tensor's strides, unless it is contiguous. A shrunk one keeps the order of its dimensions."""
        outline, offset = self._call.tensors()[label], self.record.offsets[label]
        if trial.is_contiguous or (outline.is_contiguous() and not offset):
            return None
        strides, stored, stride = list(outline.stride()), self._stored_shape(trial, label), 1
        if self._shrunk(trial, outline.shape) != list(outline.shape):
            for dim in sorted((dim for dim in range(len(strides)) if strides[dim]), key=strides.__getitem__):
                strides[dim], stride = stride, stride * stored[dim]
        return Layout(tuple(strides), offset)

    def find_wrong(self, trial: Trial) -> Wrong | None:
        """Make the call on the device, and judge the result that was wrong in the program."""
        given = self.on_the_cpu(trial)
        call = given.with_tensors({label: self._placed(trial, label, each) for label, each in given.tensors().items()})
        results = call.results(call.run(call.operator.reference if call.operator.is_public else None))
        cuts = samples.cuts(given, 1)
        if self._label in results and finiteness.worst_result(judged := {self._label: results[self._label]})[1]:
            cuts = samples.cuts_around_nan(given, judged) + cuts
        record = Draft(given, cuts, self.device.type).finish(results, "")
        synchronize(self.device)
        return find_wrong(record, self._label)

    def _placed(self, trial: Trial, label: str, data: torch.Tensor) -> torch.Tensor:
        device = "cpu" if label in self.record.on_the_host else self.device
        if not (layout := self.layout(trial, label)):
            return data.to(device, copy=True)
        memory = torch.zeros(layout.offset + layout.span(data.shape), dtype=data.dtype, device=device)
        view, once = (
            memory.as_strided(data.shape, *layout),
            tuple(slice(None if each else 1) for each in layout.strides),
        )
        view[once] = data[once].to(device)
        return view

    def _stored_shape(self, trial: Trial, label: str) -> list[int]:
        """Return a tensor's shape, with 1 where it is broadcast."""
        outline = self._call.tensors()[label]
        pairs = zip(self._shrunk(trial, outline.shape), outline.stride(), strict=True)
        return [length if stride else min(1, length) for length, stride in pairs]

    def _shrunk(self, trial: Trial, value: Any) -> Any:
        if isinstance(value, Sequence):
            return [self._shrunk(trial, each) for each in value]
        return trial.lengths.get(str(value), value)

    def _fill(self, data: torch.Tensor, *, is_alike: bool) -> str:
        """Return an expression for made-up data in place of this, or "" if there is none."""
        if data.is_complex():
            return "torch.randn(shape, dtype=torch.complex64)"
        numbers = data.double()[data.double().isfinite()]
        if not numbers.numel():
            return "torch.zeros(shape)"
        least, most, mean, spread = map(float, (*numbers.aminmax(), numbers.mean(), numbers.std(correction=0)))
        if data.dtype == torch.bool:
            return f"torch.rand(shape) < {mean:.2g}"
        if not data.is_floating_point():
            takes_any = self._call.operator.is_elementwise or _TAKES_ANY_INDEX.fullmatch(self._call.operator.name)
            return f"torch.randint({max(0, least):.0f}, {max(0, most) + 1:.0f}, shape)" if takes_any else ""
        noise = f"{mean:.3g} + {spread:.3g} * torch.randn(shape)"
        if least >= 0 and spread:  # such as a variance
            return f"({noise}).abs()" if is_alike else "0.5 + torch.rand(shape)"
        return noise if is_alike or not spread else "torch.randn(shape)"


def _tiled(data: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    for dim, length in enumerate(shape):
        if data.size(dim) != length:
            data = data.index_select(dim, torch.arange(length) % data.size(dim))
    return data
