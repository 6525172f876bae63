"""Compares a tensor with its reference: the default tolerances, and the message for each kind of difference."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from ..arguments import bits, dtype_name, is_fp8

_LISTED = 8
# rtol, and atol for values around 1.
_TOLERANCES = {
    torch.float64: (1e-10, 1e-9),
    torch.float32: (1e-5, 1e-4),
    torch.float16: (2e-3, 2e-3),
    torch.bfloat16: (1.6e-2, 1.6e-2),
}
_LARGEST_SCALE = 10.0  # atol grows with the values up to this factor
_NOISE_FACTOR, _NEGLIGIBLE_SHARE = 4, 0.01  # see find_unchanged
# The relative error that arithmetic itself may cause: in float64, where the reference has it too, and in float32.
_ROUNDOFF_FLOAT64, _ROUNDOFF_FLOAT32 = 1e-13, 2.0**-24


class Mismatch(NamedTuple):
    """One way in which a result is wrong."""

    summary: str
    details: str = ""


class Tolerance(NamedTuple):
    rtol: float
    atol: float

    @classmethod
    def usual(cls, dtype: torch.dtype, expected: torch.Tensor, name: str = "") -> Tolerance:
        """Return the default tolerance for a type. atol scales with the values, or zeros would pass for 1e-6."""
        if not dtype.is_floating_point and not dtype.is_complex:
            return cls(0.0, 0.0)
        if is_fp8(dtype):
            # One ulp is up to 25%, so allow just over half of one. Allow a whole one if the reference was itself
            # rounded to this type, since it may have broken a tie the other way.
            is_rounded = torch.equal(_wide(expected.to(dtype)), _wide(expected))
            rtol = _epsilon(dtype) * (1 if is_rounded else 0.55)
            return cls(rtol, max(cls.usual(torch.bfloat16, expected).atol, rtol * torch.finfo(dtype).tiny))
        rtol, atol = _TOLERANCES.get(dtype, _TOLERANCES[torch.float32])
        return cls(rtol, max(atol * min(_typical_size(expected), _LARGEST_SCALE), _underflow(dtype)))

    @classmethod
    def for_function(cls, dtype: torch.dtype, expected: torch.Tensor, name: str) -> Tolerance:
        """Return the default tolerance for a `function`, which has a larger atol in the 16-bit types.

        A function rounds after each operation, so when large terms cancel, the small result keeps their large error.
        That happens in attention's first rows, and all over a backward pass. So atol follows the largest value.
        """
        usual = cls.usual(dtype, expected)
        if dtype not in (torch.float16, torch.bfloat16) or not expected.numel():
            return usual
        size = float(_wide(expected).abs().max())
        if not name.endswith(".grad"):
            size = min(size / 8, 32 * _typical_size(expected))
        return cls(usual.rtol, max(usual.atol, usual.rtol * size))


# Takes a result's type, its reference and its name, such as `x.grad`.
ToleranceRule = Callable[[torch.dtype, torch.Tensor, str], Tolerance]


def errors(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Return each element's absolute error."""
    distance = (_wide(actual) - _wide(expected)).abs()
    if actual.dtype == expected.dtype and dtype_name(actual).endswith("int64"):
        # float64 cannot tell 2**60 from 2**60 + 1.
        return torch.where(distance < 2**32, (bits(actual) - bits(expected)).abs().double(), distance)
    return distance


def find_mismatch(
    name: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, poison: torch.Tensor | None = None
) -> Mismatch | None:
    """Describe how a tensor differs from its reference. Return None if it is within the tolerance."""
    if actual.shape != expected.shape:
        return Mismatch(f"{name} has the shape {list(actual.shape)}, and its reference {list(expected.shape)}")
    if not actual.numel():
        return Mismatch(f"{name} is empty, so there is nothing to compare")
    if poison is not None and (unwritten := bits(actual) == bits(poison)).any():
        where = _place(name, unwritten, unwritten.nonzero()[0])
        return Mismatch(
            f"{name} still holds poison in {_share(unwritten)}, first {where}: never written, or read first"
        )
    error = errors(actual, expected)
    if (not_finite := ~torch.isfinite(_wide(actual))).any():
        return _listing(name, "is not finite", not_finite, actual, expected)
    wrong = error > tolerance.atol + tolerance.rtol * _wide(expected).abs()
    if actual.is_floating_point():
        wrong &= _wide(actual) != _wide(expected.to(actual.dtype))  # the nearest value of the type is always right
    if not wrong.any():
        return None
    summary, details = _listing(name, "differs from its reference", wrong, actual, expected)
    worst = (torch.where(wrong, error, 0) == error[wrong].max()).nonzero()[0]
    return Mismatch(
        f"{summary}; off by up to {float(error[wrong].max()):.3g}",
        f"{details}\nThe worst is {_place(name, wrong, worst)}. "
        f"Allowed: atol {tolerance.atol:.3g} + rtol {tolerance.rtol:.3g} * |reference|.",
    )


def find_unchanged(
    name: str, actual: torch.Tensor, expected: torch.Tensor, before: torch.Tensor, origin: str, exact_as: torch.dtype
) -> Mismatch | None:
    """Find elements that still equal `before`, the input named `origin`, though the reference changes them.

    For example, a kernel for `x += 1` skips its last element, which is 1e6: that is within any relative tolerance.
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
    roundoff = _ROUNDOFF_FLOAT64 if exact_as == torch.float64 else _ROUNDOFF_FLOAT32
    floor = (roundoff * _wide(before).abs()).clamp(
        min=max(noise, roundoff * _typical_size(expected), _underflow(exact_as))
    )
    wrong = is_same & (error >= _ulp(before, actual.dtype)) & (error > floor) & (error > negligible)
    if not wrong.any():
        return None
    fault = "did not change" if origin == name else f"is still a copy of {origin}"
    summary, details = _listing(name, fault, wrong, actual, expected)
    advice = "The default tolerance never excuses that. An `rtol` or `atol` of your own does."
    return Mismatch(summary, f"{details}\n{advice}")


def typical_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """Return the root-mean-square error."""
    return float(errors(actual, expected).square().mean().sqrt())


def rounding_error(expected: torch.Tensor, dtype: torch.dtype) -> float:
    """Return the root-mean-square error of rounding these values to a type."""
    return float(_ulp(expected, dtype).square().mean().sqrt()) / math.sqrt(12)


def _ulp(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Return the gap between adjacent numbers of a type, at each value."""
    return _wide(values).abs().clamp(min=torch.finfo(dtype).tiny).log2().floor().exp2() * _epsilon(dtype)


def _epsilon(dtype: torch.dtype) -> float:
    """Return the ulp at 1. For float8_e5m2fnuz, torch.finfo reports only half of it."""
    after_one = (bits(torch.ones(1).to(dtype)) + 1).view(dtype)
    return float(after_one.double()) - 1


def _underflow(dtype: torch.dtype) -> float:
    """Return the magnitude below which a type loses precision, and a GPU may flush to zero."""
    return 0.0 if dtype in (torch.float64, torch.complex128) else float(torch.finfo(torch.float32).tiny)


def _typical_size(expected: torch.Tensor) -> float:
    sizes = _wide(expected).abs()
    sizes = sizes[sizes != 0]
    return float(sizes.median()) if sizes.numel() else 1.0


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


def _wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def _share(mask: torch.Tensor) -> str:
    return f"{int(mask.sum())} of {mask.numel()} elements"


def _place(name: str, tensor: torch.Tensor, index: torch.Tensor) -> str:
    return f"{name}{index.tolist()}" if tensor.dim() else name


def _number(tensor: torch.Tensor, index: torch.Tensor) -> str:
    value = tensor[tuple(index.tolist())].item()
    return str(value) if isinstance(value, int) else f"{value:.8g}"
