"""Finds a NaN or an infinity in a call's results, and says whether its inputs explain it."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from .calls import Call, Tensors

FINITE, INFINITY, NAN = 0, 1, 2
NAMES = ("", "infinity", "NaN")
# torch cannot sum fp8.
WATCHED = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128})


def sums_of(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Start the quickest test. Large values may overflow a sum too, so one that is not finite is only a doubt."""
    if len(tensors) > 4 and len({each.device for each in tensors}) == 1:
        tensors = [torch.stack(torch._foreach_norm([each for each in tensors if each.numel()] or tensors[:1]))]
    return [each.sum(dtype=torch.float32) if each.dtype is torch.float16 else each.sum() for each in tensors]


def are_finite(sums: Sequence[torch.Tensor]) -> bool:
    return all(map(cmath.isfinite, map(torch.Tensor.item, sums)))


def worst(values: Iterable[Any]) -> int:
    """Return the least finite kind of number in these tensors and numbers."""
    numbers: list[float] = []
    for each in values:
        if isinstance(each, torch.Tensor) and each.is_complex():
            each = torch.view_as_real(each.resolve_conj())
        if isinstance(each, torch.Tensor) and each.is_floating_point() and each.numel():
            numbers += map(float, (each if each.dtype in WATCHED else each.float()).aminmax())
        elif isinstance(each, float):
            numbers.append(each)
    return NAN if any(map(math.isnan, numbers)) else INFINITY if any(map(math.isinf, numbers)) else FINITE


def worst_result(results: Tensors) -> tuple[str, int]:
    """Return the label of the least finite result, and its kind."""
    kinds = ((label, worst([each])) for label, each in results.items() if each.dtype in WATCHED)
    return max(kinds, key=lambda each: each[1], default=("", FINITE))


def first_index(tensor: torch.Tensor) -> list[int]:
    """Find the first NaN, or failing that, the first infinity."""
    marks = tensor.isnan() if worst([tensor]) == NAN else tensor.isinf()
    flat, index = int(marks.contiguous().view(torch.uint8).argmax()), list[int]()
    for size in reversed(tensor.shape):
        flat, place = divmod(flat, size)
        index.insert(0, place)
    return index


def has_plain_limits(call: Call) -> bool:
    """Return whether every kernel of the operator makes the same of an infinity, and none overflows on the way."""
    return call.operator.is_elementwise or "softmax" in call.operator.name


def explains(call: Call, kind: int) -> bool:
    """Return whether the inputs account for a result of this kind. A mask, with its -inf, accounts for nothing."""
    names = [name for name in call.operator.read if name != "attn_bias"]
    numbers = [call.arguments.get(name) for name in names if name not in ("ord", "p")]
    given = worst([*call.tensors(names).values(), *(each for each in numbers if isinstance(each, float))])
    return given >= kind or (given > FINITE and not has_plain_limits(call))
