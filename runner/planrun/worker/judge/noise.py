"""Makes a float64 computation err as honest arithmetic does, to show how far each element of its result can move."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from .precision import coarsest, is_inexact, pieces, roundoff

# Each error is drawn this many times too large, so that a few draws bound the rarest honest one.
_MARGIN = 8
# Standard deviations, in roundoffs: of one rounding, and of a plain loop's sum for each root of its length.
_ONE_ROUNDING, _PLAIN_LOOP = 0.43, 0.3
_EQUAL_TERMS = 1 / 16  # for each term: their roundings all go the same way
_SAME = 1e-4  # values this close were equal before their noise
_TF32_ROUNDOFF = 2.0**-11
_PRODUCT = re.compile(r"_?(add|badd|addb|scaled_)?(b?mm|mv|v?dot)_?")
_SUM = re.compile(
    r"sum|mean|norm|var|std|softmax|prod|conv|avg_pool|attention|loss|_add|_reduce|_put|embedding_\w+|trace|dist"
    r"|fft|linalg|cholesky|solve|bincount|(pool|sampl|pad)\w*_backward|rnn|trilinear"
)
_UNROUNDED = re.compile(r"empty|^_?(to_copy|clone|copy_?|unsafe_view|lift_fresh\w*)$")


class Noise(TorchDispatchMode):  # type: ignore[misc]
    """Gives each operation a random error: that of rounding its result, and that of a plain loop if it sums.

    A float64 tensor stands for the type that it would have had, which is followed from the arguments.
    """

    def __init__(self, narrowest: torch.dtype, generator: torch.Generator, *, uses_tf32: bool) -> None:
        super().__init__()
        self._narrowest, self._generator, self._uses_tf32 = narrowest, generator, uses_tf32
        self._usual = torch.float64 if narrowest == torch.float64 else torch.float32  # of factories, and of sums
        self._types: dict[int, torch.dtype | None] = {}  # by storage; None if no argument went into it
        self._arguments: set[int] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports Dynamo, which takes seconds

    def follow(self, copy: torch.Tensor, dtype: torch.dtype, *, is_rough: bool) -> None:
        """Take an argument's widened copy. A rough one moves by a rounding, which also breaks its ties."""
        self._types[_storage(copy)] = dtype if dtype.itemsize > 1 else None  # nothing computes in fp8
        self._arguments.add(_storage(copy))
        if is_rough:
            copy.copy_(self._moved(copy, _ONE_ROUNDING * roundoff(dtype)) + 1e-30 * self._random_like(copy))

    def scalar(self, value: float) -> float:
        """Move a number, which a kernel has only in float32: there, 1 - 0.999 has lost three digits."""
        if not math.isfinite(value) or (math.frexp(value)[0] * 2**11).is_integer() or value.is_integer():
            return value
        error = _MARGIN * _ONE_ROUNDING * roundoff(self._usual)
        return value * (1 + error * float(torch.randn((), dtype=torch.float32, generator=self._generator)))

    def __torch_dispatch__(self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        inputs = _floats((args, kwargs))
        if operator.is_view:
            return operator(*args, **kwargs)
        dtype, error = self._result_type(name, inputs), 0.0
        if inputs and torch.Tag.pointwise not in operator.tags and (_PRODUCT.fullmatch(name) or _SUM.search(name)):
            error = self._error_of_sum(operator, args, kwargs, inputs)
            cast = self._unseen_cast(inputs) if _PRODUCT.fullmatch(name) else None
            dtype = cast or dtype
            # Fused attention rounds its probabilities to the type of its arguments.
            inner = max(error, _ONE_ROUNDING * roundoff(dtype or self._usual)) if cast or "attention" in name else error
            kept = int(operator._schema.is_mutable)
            moved = pytree.tree_map(lambda each: self._moved(each, inner) if _is_float(each) else each, args[kept:])
            args = (*args[:kept], *moved)
        if name == "_to_copy" and inputs and kwargs.get("dtype") in (torch.int8, torch.uint8, torch.int16):
            limits = torch.iinfo(kwargs["dtype"])  # or 127 with noise would wrap, and so excuse code that wraps
            args = (args[0].double().clamp(limits.min, limits.max), *args[1:])
        result = operator(*args, **kwargs)
        if name in ("_softmax", "_log_softmax", "_safe_softmax") and result.numel():
            self._subtract_the_logarithm(result, args[0], args[1], is_log="log" in name)
        given = set() if operator._schema.is_mutable else set(map(_storage, inputs))
        for number, output in enumerate(each for each in _floats(result) if _storage(each) not in given):
            is_statistic = number and "backward" not in name  # such as a norm's mean, which is kept in float32
            self._types[_storage(output)] = None if is_statistic else dtype
            if not _UNROUNDED.search(name) or (output.dtype == torch.float64 and "empty" not in name):
                self._round(output, error)
        return result

    def _subtract_the_logarithm(self, result: torch.Tensor, logits: torch.Tensor, dim: int, *, is_log: bool) -> None:
        """Add the error of a softmax computed as `exp(x - logsumexp(x))`, which is that of its largest logit."""
        largest = logits.amax(dim, keepdim=True).nan_to_num(0, 0, 0)
        error = self._moved(largest, _ONE_ROUNDING * roundoff(self._usual)) - largest
        result.copy_(result + error if is_log else result * error.exp())

    def _result_type(self, name: str, inputs: Sequence[torch.Tensor]) -> torch.dtype | None:
        """Promote as torch does. A cast from float32 to float64 is taken for `.to(x.dtype)`."""
        if name == "_to_copy" and inputs and inputs[0].dtype == torch.float32:
            return self._narrowest
        dtypes = [self._type_of(each) for each in [each for each in inputs if each.dim()] or inputs]
        return min(filter(None, dtypes), key=roundoff, default=None)

    def _unseen_cast(self, inputs: Sequence[torch.Tensor]) -> torch.dtype | None:
        """Return the type of a product's narrower factor, if a computed, wider one must have been cast to it."""
        narrow = coarsest(filter(None, map(self._type_of, inputs)))
        computed = [self._type_of(each) or self._usual for each in inputs if _storage(each) not in self._arguments]
        return narrow if any(roundoff(each) < roundoff(narrow) for each in computed) and narrow.itemsize == 2 else None

    def _type_of(self, tensor: torch.Tensor) -> torch.dtype | None:
        if tensor.dtype in (torch.float64, torch.complex128):
            return self._types.get(_storage(tensor))
        return torch.float32 if tensor.is_complex() else tensor.dtype

    def _error_of_sum(
        self, operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], inputs: Sequence[torch.Tensor]
    ) -> float:
        terms = _count_terms(operator, args, kwargs, inputs)
        growth = _PLAIN_LOOP * math.sqrt(terms)
        if any(map(_repeats_a_fraction, inputs)):
            growth = max(growth, _EQUAL_TERMS * terms)
        return max(growth * roundoff(self._usual), _ONE_ROUNDING * _TF32_ROUNDOFF * self._uses_tf32)

    def _round(self, output: torch.Tensor, error: float) -> None:
        """Move a result in place. A value that its type holds exactly stays, unless it is a sum."""
        dtype = self._type_of(output) or self._usual
        if dtype.itemsize == 1:
            return
        values = torch.view_as_real(output) if output.is_complex() else output
        flat = values.contiguous().view(-1)
        for piece in (flat[each] for each in pieces(flat)):
            rounded = self._moved(piece, math.hypot(error, _ONE_ROUNDING * roundoff(dtype))).to(dtype)
            is_kept = ~rounded.isfinite()
            if not error:
                is_kept |= piece == (piece.round() if piece.dtype == dtype else piece.to(dtype))
            piece.copy_(torch.where(is_kept, piece, rounded))
        if not values.is_contiguous():
            values.copy_(flat.view(values.shape))

    def _moved(self, tensor: torch.Tensor, deviation: float) -> torch.Tensor:
        if tensor.element_size() == 1:
            return tensor
        return self._random_like(tensor).mul_(_MARGIN * deviation).add_(1).mul_(tensor)

    def _random_like(self, tensor: torch.Tensor) -> torch.Tensor:
        return torch.randn(tensor.shape, dtype=torch.float32, generator=self._generator).to(tensor.dtype)


def _count_terms(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], inputs: Sequence[torch.Tensor]) -> int:
    """Estimate the length of an operator's longest sum."""
    name, shape = operator.overloadpacket.__name__, inputs[0].shape
    given = dict(zip((each.name for each in operator._schema.arguments), args, strict=False)) | dict(kwargs)
    if _PRODUCT.fullmatch(name):
        return int(inputs[1 if "add" in name else 0].shape[-1])
    if len(inputs) == 1 or "softmax" in name:
        dims = given.get("dim", given.get("normalized_shape", []) and -1)
        if shape and dims not in (None, []):
            return math.prod(shape[dim] for dim in pytree.tree_leaves(dims))
    if len(inputs) == 1 and not re.search("norm|pool|linalg", name):
        return math.prod(shape)
    # A sum runs along one dimension, or across all the others, as for the gradient of a weight.
    largest = max(inputs, key=torch.numel)
    across = largest.numel() // max(1, min(largest.shape[1:], default=1)) if "backward" in name else 1
    window = math.prod(given["weight"].shape[1:]) if "conv" in name and "weight" in given else 1
    return int(max(1, *largest.shape, across, window))


def _repeats_a_fraction(tensor: torch.Tensor) -> bool:
    if tensor.is_complex() or tensor.element_size() == 1 or tensor.numel() < 2:
        return False
    least, most = map(float, tensor.aminmax())
    close = _SAME * abs(most)
    return math.isfinite(most) and most - least < close < abs(most - round(most))


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_inexact(value.dtype) and value.layout == torch.strided


def _floats(nested: Any) -> list[torch.Tensor]:
    return list(filter(_is_float, pytree.tree_leaves(nested)))


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())
