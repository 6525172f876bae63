"""Compares a tensor with its reference, and words each kind of difference."""

from __future__ import annotations

from typing import NamedTuple

import torch

from ..arguments import bits, dtype_name
from .precision import roundoff, typical_size, underflow, wide

_LISTED = 8
_NOISE_FACTOR, _NEGLIGIBLE_SHARE = 4, 0.01  # see find_unchanged
# The relative error that arithmetic itself may cause: in float64, where the reference has it too, and in float32.
_ROUNDOFF_FLOAT64, _ROUNDOFF_FLOAT32 = 1e-13, 2.0**-24


class Mismatch(NamedTuple):
    """One way in which a result is wrong."""

    summary: str
    details: str = ""


def errors(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Return each element's absolute error. Infinities that match have none."""
    ours, theirs = wide(actual), wide(expected)
    distance = (ours - theirs).abs().masked_fill_(ours == theirs, 0)
    if actual.dtype == expected.dtype and dtype_name(actual).endswith("int64"):
        # float64 cannot tell 2**60 from 2**60 + 1.
        return torch.where(distance < 2**32, (bits(actual) - bits(expected)).abs().double(), distance)
    return distance


def beyond(actual: torch.Tensor, expected: torch.Tensor, allowed: torch.Tensor | float) -> torch.Tensor:
    """Mark the elements whose error is more than is allowed. The nearest value of the type is always right."""
    wrong = ~(errors(actual, expected) <= allowed)
    if actual.is_floating_point() and not expected.is_complex() and wrong.any():
        wrong &= wide(actual) != wide(expected.to(actual.dtype))
    return wrong


def find_malformed(
    name: str, actual: torch.Tensor, expected: torch.Tensor, poison: torch.Tensor | None = None
) -> Mismatch | None:
    """Describe a fault that no tolerance excuses."""
    if actual.shape != expected.shape:
        return Mismatch(f"{name} has the shape {list(actual.shape)}, and its reference {list(expected.shape)}")
    if not actual.numel():
        return Mismatch(f"{name} is empty, so there is nothing to compare")
    if poison is not None and (unwritten := bits(actual) == bits(poison)).any():
        where = _place(name, unwritten, unwritten.nonzero()[0])
        return Mismatch(
            f"{name} still holds poison in {_share(unwritten)}, first {where}: never written, or read first"
        )
    is_finite = (actual.float() if actual.element_size() == 1 else actual).isfinite()
    if not is_finite.all() and (not_finite := ~is_finite & beyond(actual, expected, 0)).any():
        return _listing(name, "is not finite", not_finite, actual, expected)
    return None


def find_mismatch(name: str, actual: torch.Tensor, expected: torch.Tensor, allowed: torch.Tensor) -> Mismatch | None:
    """Describe how a well-formed tensor differs from its reference by more than each element is allowed."""
    if not (wrong := beyond(actual, expected, allowed)).any():
        return None
    error = torch.where(wrong, errors(actual, expected), 0)
    summary, details = _listing(name, "differs from its reference", wrong, actual, expected)
    worst = (error == error.max()).nonzero()[0]
    limit = float(allowed[tuple(worst)])
    return Mismatch(
        f"{summary}; off by up to {float(error.max()):.3g}",
        f"{details}\nThe worst is {_place(name, wrong, worst)}, which may be off by {limit:.3g}.",
    )


def find_unchanged(
    name: str, actual: torch.Tensor, expected: torch.Tensor, before: torch.Tensor, origin: str, exact_as: torch.dtype
) -> Mismatch | None:
    """Find elements that still equal `before`, the input named `origin`, though the reference changes them.

    For example, a kernel for `x += 1` skips its last element, which is 1e7: that is within any relative tolerance.
    An element is excused if its missing change is:
    - below one ulp, or within round-off;
    - at most 4 times the worst error among the changed elements, as when a long sum lands on its old value;
    - at most 1% of the median change, as when softplus returns its input above its threshold.
    """
    is_same = bits(actual) == bits(before)
    if not is_same.any():
        return None
    error = errors(actual, expected)
    beyond_rounding = error - errors(expected.to(actual.dtype), expected)
    noise = _NOISE_FACTOR * float(torch.where(is_same, 0, beyond_rounding).nan_to_num(0).max())
    changes = errors(before, expected)[~is_same]
    negligible = _NEGLIGIBLE_SHARE * float(changes.median()) if changes.numel() else 0.0
    relative = _ROUNDOFF_FLOAT64 if exact_as == torch.float64 else _ROUNDOFF_FLOAT32
    size = wide(before).abs()
    floor = (relative * size).clamp(min=max(noise, relative * typical_size(expected), underflow(exact_as)))
    ulp = size.clamp(min=torch.finfo(actual.dtype).tiny).log2().floor().exp2() * 2 * roundoff(actual.dtype)
    wrong = is_same & (error >= ulp) & (error > floor) & (error > negligible)
    if not wrong.any():
        return None
    fault = "did not change" if origin == name else f"is still a copy of {origin}"
    summary, details = _listing(name, fault, wrong, actual, expected)
    advice = "The default tolerance never excuses that. An `rtol` or `atol` of your own does."
    return Mismatch(summary, f"{details}\n{advice}")


def _listing(name: str, fault: str, wrong: torch.Tensor, actual: torch.Tensor, expected: torch.Tensor) -> Mismatch:
    indices = wrong.nonzero()
    lines = [
        f"{_place(name, wrong, index)} is {_number(actual, index)}, expected {_number(expected, index)}"
        for index in indices[:_LISTED]
    ]
    if len(indices) > _LISTED:
        spans = zip(indices.amin(0).tolist(), indices.amax(0).tolist(), strict=True)
        lines.append(f"... all within {name}[{', '.join(f'{low}:{high + 1}' for low, high in spans)}]")
    return Mismatch(f"{name} {fault} in {_share(wrong)}: {lines[0]}", "\n".join(lines))


def _share(mask: torch.Tensor) -> str:
    return f"{int(mask.sum())} of {mask.numel()} elements"


def _place(name: str, tensor: torch.Tensor, index: torch.Tensor) -> str:
    return f"{name}{index.tolist()}" if tensor.dim() else name


def _number(tensor: torch.Tensor, index: torch.Tensor) -> str:
    value = tensor[tuple(index.tolist())].item()
    return str(value) if isinstance(value, int) else f"{value:.8g}"
