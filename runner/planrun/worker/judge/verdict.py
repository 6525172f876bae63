"""The judge: how much error each element of a result may have, and whether it has more."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch

from ..arguments import Argument, dtype_name, is_fp8
from ..protocol import TaskFailed, describe
from . import reference
from .mismatch import Mismatch, beyond, errors, find_malformed, find_mismatch, find_unchanged
from .noise import Noise
from .precision import coarsest, is_inexact, largest_size, pieces, roundoff, sizes_of, typical_size, underflow
from .reference import CPU, Reference, Tensors

# The roundoffs that any element may be off by. Wide types get more, for a GPU's fast exp and its kin.
_ROUNDOFFS_WIDE, _ROUNDOFFS_NARROW = 16, 6
_SLACK_WIDE, _SLACK_NARROW = 256, 8  # roundoffs; see Tolerance
_FINEST = 1e-9  # even float64's own functions, such as softplus, cut corners of this size
_CANCELLING_WIDE = 8  # times the typical size: what a small element of a wide type may be the difference of
# In 16 bits that hides a lost term, so the elements together may use only this share of what each is allowed.
_MEAN_SHARE, _FEWEST_FOR_A_MEAN = 0.2, 32
# Another formula may cancel where the reference does not. So one element in 50 may be off by this many times what the
# smallest is allowed; in a wide type by no more than the atol of torch.testing.assert_close.
_OUTLIERS, _OUTLIER_NARROW, _OUTLIER_WIDE, _OUTLIER_WIDE_AT_MOST = 50, 3, 32, 1e-5
_FEWEST_DRAWS, _MOST_DRAWS = 8, 32  # of noise, before a result is called wrong; the later ones look for rare ties
# A result may have 3 times the error of torch's own. Since torch may be what is wrong, that widens the allowance only
# so many times, and least where its result is the one being judged.
_TIMES_TORCH, _MOST_WIDE, _MOST_NARROW, _MOST_FOR_ITSELF = 3, 8, 4, 1.5
_CANCELLED = 1e-12  # of the largest tensor of a result
_NOT_ON_THE_DEVICE = re.compile(
    r"not implemented for|Could not run '|Expected all tensors|can't convert \w+:\d|indices should be|for generator"
    r"|needs to be greater than|divisible by 16"
)


class Tolerance(NamedTuple):
    """A plan's own tolerance. A part that it leaves out is the judge's to choose."""

    rtol: float | None = None
    atol: float | None = None
    # A library's algorithms, such as Winograd's, bound the error of a whole tensor only. Each element gets this many
    # times a few roundoffs of the tensor's root mean square, and up to three times its noise.
    slack: float = 0


class Judge:
    """Judges results of one set of arguments. The constructor computes the reference, and raises TaskError if it fails.

    `declared` is the judge of the check's own arguments, if these are others.
    """

    uses_tf32 = False  # set it if the code under test has asked for TF32 products
    trusts_torch = False  # set it to let any error of torch's own count, as in a variation of a case that has passed

    def __init__(
        self,
        references: Sequence[Reference],
        arguments: Sequence[Argument],
        device: torch.device,
        tolerance: Tolerance,
        declared: Judge | None = None,
    ) -> None:
        self._references, self._arguments, self._device = references, arguments, device
        self._tolerance, self._declared = tolerance, declared
        self._values = values = {each.name: each.value for each in arguments}
        self._inputs = {each.name: each.value for each in arguments if not each.is_output}
        self._is_rough = any(each.is_rough for each in arguments)
        parts = {name: tensors for each in references for name, tensors in reference.exactly(each, values).items()}
        self.names, self.expected = list(parts), reference.joined(parts.values())
        self._typical = {name: typical_size(tensor) for name, tensor in self.expected.items()}
        self._flat = {name: tensor.reshape(-1) for name, tensor in self.expected.items()}
        self._largest = {name: largest_size(tensor) for name, tensor in self._flat.items()}
        self._shapes = [each.value.shape for each in arguments if each.is_tensor]
        dtypes = [each.dtype for each in reference.floats_in(self._inputs)]
        self._narrowest = coarsest(dtypes + [dtype for each in references for dtype in each.state.dtypes])
        self._generator = torch.Generator()
        self._draws = 0
        self._spread: dict[str, float] = {}  # each tensor's root mean square
        self._noise: Tensors = {}  # the farthest that any draw has moved each element, flat
        self._for_torch: dict[str, float] = {}  # the factor by which torch's own error widens the allowance

    def find_fault(self, name: str, actual: torch.Tensor, poison: torch.Tensor | None = None) -> Mismatch | None:
        """Describe how one tensor of the result is wrong. Noise is drawn only for as long as it looks so."""
        if found := find_malformed(name, actual, self.expected[name], poison) or self._find_narrowed(name, actual):
            return found
        while not self._is_within(name, actual):
            if self._is_all_given or name in self._for_torch:
                return self._describe(name, actual)
            if self._draws < _FEWEST_DRAWS or (self._draws < _MOST_DRAWS and self._may_be_ties(name, actual)):
                self._draw()
            else:
                self._for_torch[name] = self._widening_by_torch(name, actual.dtype)
        return self._find_unchanged(name, actual)

    def would_pass(self, name: str, candidate: torch.Tensor) -> bool:
        """Return whether a made-up result is within what has been allowed so far."""
        return self._is_within(name, candidate) and not self._find_unchanged(name, candidate)

    def allowed(self, name: str, dtype: torch.dtype) -> torch.Tensor:
        """Return the error that each element may have, by what is known so far."""
        return self._allowed(name, dtype, slice(None)).view(self.expected[name].shape)

    def as_two_numbers(self, name: str, actual: torch.Tensor) -> dict[str, float]:
        """Return the rtol and atol that come nearest to the judge's verdict, for a reproducer."""
        expected = self.expected[name]
        if actual.shape != expected.shape or not actual.numel():
            return {"rtol": 0.0, "atol": 0.0}
        allowed, size = self.allowed(name, actual.dtype).nan_to_num(0, 0), sizes_of(expected)
        rtol = float((allowed / size)[size > 0].min()) if actual.is_floating_point() and size.any() else 0.0
        excess = float((errors(actual, expected).nan_to_num(torch.inf) - rtol * size).max())
        atol = float((allowed - rtol * size).max())
        return {"rtol": rtol, "atol": min(atol, excess / 2)} if excess > 0 else {"rtol": rtol / 4, "atol": 0.0}

    def torch_is_right(self, dtypes: Mapping[str, torch.dtype]) -> bool:
        """Return whether torch gets about half of the digits right in the arguments' types and these of the result."""
        sizes = (self._declared or self)._typical
        # What always cancels, as the gradient of a bias before a norm does, has no digits to get right.
        telling = {name for name, size in sizes.items() if not 0 < size < _CANCELLED * max(sizes.values())}
        return self._own.keys() == self.expected.keys() and all(
            self._is_near(name, self._own[name], dtypes.get(name, self._own[name].dtype)) for name in telling
        )

    def device_faults(self) -> list[Mismatch] | None:
        """Judge torch's own float32 result on the device. Return None if torch lacks an operation there."""
        faults: list[Mismatch] = []
        for each in (each for each in self._references if each.is_independent):
            try:
                tensors = reference.with_torch(each, self._values, self._device, torch.float32)
            except Exception as error:
                if _NOT_ON_THE_DEVICE.search(str(error)):
                    return None
                raise TaskFailed(
                    f"torch cannot compute {each.title} on the device: {describe(error)}", details=str(error)
                ) from None
            doubtful = {name: each for name, each in tensors.items() if not self._is_near(name, each, each.dtype)}
            faults += filter(None, (self._find_fault_of_torch(name, tensor) for name, tensor in doubtful.items()))
        return faults

    @property
    def _is_all_given(self) -> bool:
        return None not in self._tolerance and not self._is_rough

    def _allowed(self, name: str, dtype: torch.dtype, piece: slice) -> torch.Tensor:
        size, (rtol, atol, slack) = sizes_of(self._flat[name][piece]), self._tolerance
        noise = self._noise[name][piece] if name in self._noise else None
        if self._is_all_given:
            own = torch.zeros_like(size)
        elif not is_inexact(dtype):  # an index may be any of those that tie, and the draws have shown only some
            own = torch.zeros_like(size) if noise is None else 2 * noise
        else:
            own = self._rounding(name, dtype, size).clamp_(min=0 if noise is None else noise * (1 + min(slack, 2)))
            own *= self._for_torch.get(name, 1)
            if slack:
                own += slack * self._slack(name, dtype)
        return own.add_(size, alpha=(rtol or 0) * is_inexact(dtype)).add_((atol or 0) * self._growth(name))

    def _slack(self, name: str, dtype: torch.dtype) -> float:
        if name not in self._spread:
            squares = sum(float(sizes_of(self._flat[name][each]).square().sum()) for each in pieces(self._flat[name]))
            self._spread[name] = max(math.sqrt(squares / len(self._flat[name])), self._floor(name))
        dtype = coarsest([self._exact_as(dtype), *[self._narrowest] * (self._narrowest.itemsize == 2)])
        unit = roundoff(dtype) * (_SLACK_WIDE if dtype.itemsize > 2 else _SLACK_NARROW)
        return max(unit, self.uses_tf32 * roundoff(torch.float16) * _SLACK_NARROW) * self._spread[name]

    def _growth(self, name: str) -> float:
        """Return the factor by which rough data has made the reference larger, since a given atol must grow too."""
        usual = self._declared._largest.get(name) if self._declared and self._is_rough else None
        return max(1.0, self._largest[name] / usual) if usual else 1.0

    def _exact_as(self, dtype: torch.dtype) -> torch.dtype:
        """Return the type whose precision a result can have: a float64 made from narrower inputs counts as float32."""
        is_wide = roundoff(dtype) < roundoff(torch.float32)
        return torch.float32 if is_wide and self._narrowest != torch.float64 else dtype

    def _floor(self, name: str) -> float:
        """Return the least size by which an error is measured, since an element may be a difference of larger ones."""
        usual = self._declared._typical.get(name, 0) if self._declared and self._is_rough else 0
        return max(self._typical[name], usual)

    def _rounding(self, name: str, dtype: torch.dtype, size: torch.Tensor) -> torch.Tensor:
        """Return the error that a few roundings make in elements of these sizes."""
        dtype, scale = self._exact_as(dtype), size.clamp(min=self._floor(name))
        unit, tiny = roundoff(dtype), torch.finfo(dtype).tiny
        if is_fp8(dtype):  # an ulp is up to 25%, so it gets one rounding, from bfloat16
            return unit * size.clamp(min=tiny) + _ROUNDOFFS_NARROW * roundoff(torch.bfloat16) * scale
        usual = self._declared._typical.get(name, 0) if self._declared else 0
        if usual and self._largest[name] <= unit * usual:  # all has cancelled, as in the norm of one element
            return scale.fill_(math.sqrt(unit) * usual)
        is_narrow = dtype.itemsize == 2
        relative = max(unit * (_ROUNDOFFS_NARROW if is_narrow else _ROUNDOFFS_WIDE), _FINEST)
        least = tiny if is_narrow else _CANCELLING_WIDE * self._floor(name)
        return scale.mul_(relative).clamp_(min=max(relative * least, underflow(dtype)))

    def _pieces(self, name: str, actual: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
        """Yield a result, its reference and what is allowed, piece by piece."""
        flat = actual.reshape(-1)
        return ((flat[each], self._flat[name][each], self._allowed(name, flat.dtype, each)) for each in pieces(flat))

    def _is_within(self, name: str, actual: torch.Tensor) -> bool:
        outliers, room = actual.numel() // _OUTLIERS, self._room_for_outliers(name, actual.dtype)
        for ours, theirs, allowed in self._pieces(name, actual):
            if (wrong := beyond(ours, theirs, allowed)).any():
                outliers -= int(wrong.sum())
                if outliers < 0 or beyond(ours, theirs, allowed + room).any():
                    return False
        return self._share(name, actual) <= 1

    def _room_for_outliers(self, name: str, dtype: torch.dtype) -> float:
        if self._is_all_given or not is_inexact(dtype) or is_fp8(dtype):
            return 0.0
        least = float(self._rounding(name, dtype, torch.zeros(1, dtype=torch.float64)))
        return _OUTLIER_NARROW * least if dtype.itemsize == 2 else min(_OUTLIER_WIDE * least, _OUTLIER_WIDE_AT_MOST)

    def _share(self, name: str, actual: torch.Tensor) -> float:
        """Return a narrow result's mean error as a share of what it may be."""
        is_narrow = actual.is_floating_point() and actual.element_size() <= 2
        if not is_narrow or actual.numel() < _FEWEST_FOR_A_MEAN or self._tolerance != Tolerance():
            return 0.0
        # Once for each shape is enough. In the other cases equal values are common, and those all err alike.
        if self._is_rough or (self._declared and self._declared._shapes == self._shapes):
            return 0.0
        # In fp8 the one rounding is most of what is allowed, so it does not count.
        shares = (
            errors(ours, theirs.to(ours.dtype) if is_fp8(ours.dtype) else theirs) / allowed
            for ours, theirs, allowed in self._pieces(name, actual)
        )
        return float(sum(each.nan_to_num(0, 0).sum() for each in shares) / actual.numel() / _MEAN_SHARE)

    def _describe(self, name: str, actual: torch.Tensor) -> Mismatch:
        expected, allowed = self.expected[name], self.allowed(name, actual.dtype)
        if found := find_mismatch(name, actual, expected, allowed):
            return found
        mean = float(errors(actual, expected).nan_to_num(0, 0).mean())
        return Mismatch(
            f"{name} differs from its reference by {mean:.2g} on average, "
            f"{self._share(name, actual):.1f} times what {dtype_name(actual)} can explain",
            "No element is far off, but together they are: look for a lost term, or a sum in 16 bits. "
            "An `rtol` or `atol` of your own accepts it.",
        )

    def _may_be_ties(self, name: str, actual: torch.Tensor) -> bool:
        """Return whether only a few elements are wrong, and by no more than others have jumped."""
        expected, allowed = self.expected[name], self.allowed(name, actual.dtype)
        wrong = errors(actual, expected)[beyond(actual, expected, allowed)]
        return 0 < len(wrong) <= max(8, actual.numel() // 100) and bool(wrong.max() <= 2 * allowed.max())

    def _draw(self) -> None:
        self._draws += 1
        for each in self._references:
            noise = Noise(self._narrowest, self._generator, uses_tf32=self.uses_tf32)
            for name, tensor in reference.noisily(each, self._arguments, noise).items():
                if name in self.expected and tensor.shape == self.expected[name].shape:
                    moved, flat = tensor.reshape(-1), self._flat[name]
                    if name not in self._noise:
                        self._noise[name] = torch.zeros(len(flat), dtype=torch.float64)
                    for piece in pieces(flat):
                        self._noise[name][piece].clamp_(min=errors(moved[piece], flat[piece]).nan_to_num_(0, 0))

    @functools.cached_property
    def _own(self) -> Tensors:
        """Return torch's own result in the arguments' types, or else in float32, as far as it can compute them."""
        tensors: Tensors = {}
        for each in self._references:
            device = self._device if each.is_independent else CPU
            for place, least in ((device, None), (device, torch.float32), (CPU, torch.float32)):
                with contextlib.suppress(Exception):
                    tensors.update(reference.with_torch(each, self._values, place, least))
                    break
        return tensors

    def _widening_by_torch(self, name: str, dtype: torch.dtype) -> float:
        own, expected, allowed = self._own.get(name), self.expected[name], self.allowed(name, dtype)
        if own is None or not is_inexact(dtype) or find_malformed(name, own, expected):
            return 1.0
        worst = max(float((errors(own, expected) / allowed).nan_to_num(0, 0).max()), self._share(name, own))
        is_itself = self._device == CPU and not all(each.is_independent for each in self._references)
        most = _MOST_WIDE if dtype.itemsize > 2 else _MOST_FOR_ITSELF if is_itself else _MOST_NARROW
        return min(max(1.0, _TIMES_TORCH * worst), math.inf if self.trusts_torch else most)

    def _is_near(self, name: str, tensor: torch.Tensor, dtype: torch.dtype) -> bool:
        expected = self.expected[name]
        if tensor.shape != expected.shape:
            return False
        if not is_inexact(dtype) or not is_inexact(tensor.dtype):
            # A few may hang on ties, and from 16 bits any may be rounded the other way.
            return not float(beyond(tensor, expected, self._narrowest.itemsize <= 2).double().mean()) > 0.02
        unit = max(roundoff(self._exact_as(dtype)), roundoff(self._exact_as(tensor.dtype)))
        digits = max(math.sqrt(unit), 1e-3 * (unit >= roundoff(torch.float32)))
        flat = tensor.reshape(-1)
        for piece in pieces(flat):
            size = sizes_of(self._flat[name][piece])
            allowed = torch.maximum(digits * size.clamp(min=self._floor(name)), self._rounding(name, dtype, size))
            narrowed = flat[piece].to(dtype) if dtype.is_floating_point and not flat.is_complex() else flat[piece]
            if not (errors(narrowed, self._flat[name][piece]) <= allowed).all():
                return False
        return True

    def _find_fault_of_torch(self, name: str, tensor: torch.Tensor) -> Mismatch | None:
        """Judge torch by the noise alone, though the plan's tolerance may be tighter. It cannot vouch for itself."""
        judge = Judge(self._references, self._arguments, self._device, Tolerance(rtol=0.0), self._declared)
        judge._own = {}
        return judge.find_fault(name, tensor)

    def _find_narrowed(self, name: str, actual: torch.Tensor) -> Mismatch | None:
        """Refuse a returned tensor that would choose its own, wider tolerance."""
        if (
            name in self._values
            or not actual.is_floating_point()
            or roundoff(actual.dtype) <= roundoff(self._narrowest)
        ):
            return None
        own = None if is_fp8(self._narrowest) else self._own.get(name)
        if own is None or not is_inexact(own.dtype) or roundoff(actual.dtype) <= roundoff(own.dtype):
            return None
        return Mismatch(
            f"{name} is {dtype_name(actual)}, though its inputs give {dtype_name(own)}",
            f"If that is meant, have the reference cast where the code does, with `.to({actual.dtype})`.",
        )

    def _find_unchanged(self, name: str, actual: torch.Tensor) -> Mismatch | None:
        """Find elements that the code left untouched. A new result may be a copy of any input of its shape and type."""
        if self._is_rough or self._tolerance != Tolerance() or not actual.is_floating_point():
            return None
        for origin in [name] if name in self._inputs else self._inputs:
            before, exact_as = self._inputs[origin], self._exact_as(actual.dtype)
            is_alike = isinstance(before, torch.Tensor) and (before.shape, before.dtype) == (actual.shape, actual.dtype)
            if is_alike and (found := find_unchanged(name, actual, self.expected[name], before, origin, exact_as)):
                return found
        return None
