"""A call as it is kept for a judge: samples of its arguments and results on the CPU, and how to repeat it."""

from __future__ import annotations

import io
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .calls import Call, Tensors, operator_named
from .samples import Cut
from .spool import Stack

_MOST = 1 << 24  # elements of a sample
_MULTIPLIES = re.compile(r"mm|mv|dot|conv|rnn|linalg|cholesky|attention|transformer|cdist|trilinear|affine_grid|ormqr")
_ALIGNMENT = 256


class Sample(NamedTuple):
    call: Call
    results: Tensors
    is_whole: bool


class Record(NamedTuple):
    call: Call  # whole, with its tensors on the meta device
    on_the_host: Sequence[str]  # the labels of the tensors that were not on the device
    offsets: Mapping[str, int]  # by label, as far as they bear on alignment
    device: str  # such as cuda, or cuda:1
    samples: Sequence[Sample]
    inner: str  # what the program lets products round their factors to: tf32, bf16, fp16 or nothing
    settings: str  # Python that sets torch's flags as the program had them
    place: str = ""
    when: float = 0.0
    stack: Any = None

    def saved(self) -> memoryview:
        """Return it as plain data, since the reader has this package under another name."""

        def plain(call: Call) -> tuple[str, dict[str, Any]]:
            # Pickle would look for a memory format in any module of the program.
            return call.operator.full_name, _with_its_format(
                call.arguments, lambda each: str(each).removeprefix("torch.")
            )

        samples = [(plain(each.call), *each[1:]) for each in self.samples]
        torch.save(self._asdict() | {"call": plain(self.call), "samples": samples}, file := io.BytesIO())
        return file.getbuffer()

    @classmethod
    def load(cls, path: str | Path) -> Record:
        def call(name: str, arguments: dict[str, Any]) -> Call:
            return Call(operator_named(name), _with_its_format(arguments, lambda each: getattr(torch, each)))

        fields = torch.load(path, weights_only=False)
        samples = [Sample(call(*each[0]), *each[1:]) for each in fields["samples"]]
        return cls(**fields | {"call": call(*fields["call"]), "samples": samples})


class Draft:
    """A record in the making. It copies the arguments at once, since the call may overwrite them."""

    def __init__(self, call: Call, cuts: Sequence[Cut], device_type: str) -> None:
        self.call, self._device_type = _without_the_unneeded(call), device_type
        self._cuts = [(cut, _on_the_cpu(part)) for cut in cuts if _fits((part := cut.of_call(self.call)).tensors())]
        self.is_complete = len(self._cuts) == len(cuts)
        self._is_uncut = not any(cut.rows for cut in cuts)

    @property
    def is_whole(self) -> bool:
        return self._is_uncut and self.is_complete

    def finish(self, results: Tensors, place: str) -> Record:
        """Return the record. Its copies may be read once the device has been waited for."""
        samples = []
        for cut, call in self._cuts:
            if _fits(parts := cut.of_results(results)):
                samples.append(Sample(call, {label: _copied(each) for label, each in parts.items()}, not cut.rows))
        self.is_complete &= len(samples) == len(self._cuts)
        tensors, inner = self.call.tensors(), _inner_type(self.call, self._device_type)
        placed = (
            each.device for each in (*tensors.values(), *results.values()) if each.device.type == self._device_type
        )
        return Record(
            self.call.with_tensors({label: _outline(each) for label, each in tensors.items()}),
            [label for label, each in tensors.items() if each.device.type != self._device_type],
            {label: each.storage_offset() % _ALIGNMENT for label, each in tensors.items()},
            str(next(placed, self._device_type)).removesuffix(":0"),
            samples,
            inner,
            _settings(inner),
            place,
            time.time(),
            tuple(Stack.of_this_process()),
        )


def _with_its_format(arguments: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    given = arguments.get("memory_format")
    return arguments | {"memory_format": change(given)} if given and not isinstance(given, int) else arguments


def _without_the_unneeded(call: Call) -> Call:
    kept = {name: call.arguments[name] for name in call.operator.kept if name in call.arguments}
    return Call(call.operator, kept | {"generator": None} if "generator" in kept else kept)


def _fits(tensors: Tensors) -> bool:
    return sum(each.numel() for each in tensors.values()) <= _MOST


def _on_the_cpu(call: Call) -> Call:
    return call.with_tensors({label: _copied(each) for label, each in call.tensors().items()})


def _copied(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", non_blocking=True, copy=True, memory_format=torch.contiguous_format)


def _outline(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _inner_type(call: Call, device_type: str) -> str:
    name, backends = call.operator.name, torch.backends
    if not _MULTIPLIES.search(name):
        return ""
    if call.dtype == "float16" and device_type == "cuda":
        # On MI200, rocBLAS and MIOpen take the backward pass through bfloat16, since the card flushes denormals.
        if torch.version.hip and "gfx90a" in torch.cuda.get_device_properties().gcnArchName:
            return "bf16"
        return "fp16" if backends.cuda.matmul.allow_fp16_accumulation else ""
    if call.dtype not in ("float32", "complex64"):
        return ""
    library = backends.cudnn if device_type == "cuda" else backends.mkldnn
    owners = [backends.cuda.matmul if device_type == "cuda" else library.matmul]
    owners += [getattr(library, word) for word in ("conv", "rnn") if word in name]
    chosen = {each.fp32_precision for each in owners}
    is_forced = device_type == "cuda" and os.environ.get("NVIDIA_TF32_OVERRIDE") == "1"
    return "bf16" if "bf16" in chosen else "tf32" * (is_forced or "tf32" in chosen)


def _settings(inner: str) -> str:
    backends = torch.backends
    lines = {
        'torch.set_float32_matmul_precision("high"); torch.backends.cudnn.allow_tf32 = True': inner == "tf32",
        'torch.set_float32_matmul_precision("medium")': inner == "bf16",
        "torch.backends.cuda.matmul.allow_fp16_accumulation = True": inner == "fp16",
        "torch.backends.cudnn.enabled = False": not backends.cudnn.enabled,
        "torch.backends.mkldnn.enabled = False": not backends.mkldnn.enabled,
        "torch.backends.cudnn.benchmark = True": backends.cudnn.benchmark,
        "torch.backends.cudnn.deterministic = True": backends.cudnn.deterministic,
        "torch.use_deterministic_algorithms(True, warn_only=True)": torch.are_deterministic_algorithms_enabled(),
    }
    return "\n".join(line for line, holds in lines.items() if holds)
