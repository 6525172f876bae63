"""Computes the expected results: on the CPU in float64, with noise, and with torch in narrower types."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from ..arguments import Argument, evaluate, is_fp8
from ..protocol import NotPassed, TaskError, describe
from ..threads import all_threads
from . import literals
from .noise import Noise

# Each tensor of a value, by the name that a message gives it: `c`, or `result[1]`.
Tensors = dict[str, torch.Tensor]
CPU = torch.device("cpu")

_LARGE = 1 << 22  # elements, from which a reference is worth several threads
_SEED = 0x5EED  # for a reference that draws random numbers, so that its runs differ by their noise alone


class State:
    """The tensors that a reference reads beside its arguments, such as a module's weights. This one has none."""

    dtypes: Sequence[torch.dtype] = ()  # of the floating parameters

    @contextlib.contextmanager
    def placed(
        self, device: torch.device, least: torch.dtype | None
    ) -> Iterator[list[tuple[torch.Tensor, torch.dtype]]]:
        """Hold them on a device, widened as the arguments are. Yield each with its own type."""
        yield []


class Reference(NamedTuple):
    """A way to compute the expected results from the arguments."""

    title: str  # for messages: "the reference for c, `a @ b`,"
    # Takes copies of the arguments by name, and returns the expected values by name. A tensor argument's name
    # stands for its contents after the call. Any other name, such as `result`, stands for a returned value.
    compute: Callable[[dict[str, Any]], Mapping[str, Any]]
    # False if this is the code under test itself, which is then computed only on the CPU.
    is_independent: bool = True
    state: State = State()


def from_equals(equals: Mapping[str, str]) -> list[Reference]:
    """Return a reference for each expression."""

    def reference(name: str, expression: str) -> Reference:
        title = f"the reference for {name}, `{expression}`,"
        marked = literals.marked(expression)
        return Reference(title, lambda copies: {name: evaluate(marked, {**literals.NAMES, **copies})})

    return [reference(name, expression) for name, expression in equals.items()]


def exactly(reference: Reference, values: Mapping[str, Any]) -> dict[str, Tensors]:
    """Compute a reference on the CPU, in float64. Return the tensors of each of its values."""
    try:
        is_large = sum(each.numel() for each in floats_in(values)) >= _LARGE
        with _in_float64(reference), all_threads(only_if=is_large):
            computed = reference.compute(copies_of(values, CPU, torch.float64))
            expected = {name: as_tensors(name, value) for name, value in computed.items()}
    except NotPassed:
        raise
    except BaseException as error:
        raise TaskError(f"{reference.title} cannot be computed: {describe(error)}") from None
    tensors = [widened(each, torch.float32) for each in joined(expected.values()).values() if each.numel()]
    odd = [each for each in tensors if not each.sum().isfinite()]  # the quickest test
    if any(each.isnan().any() for each in odd) or (
        len(odd) == len(tensors) > 0 and all(each.isinf().all() for each in odd)
    ):
        raise TaskError(f"{reference.title} is not finite, so nothing can equal it")
    return expected


def noisily(reference: Reference, arguments: Sequence[Argument], noise: Noise) -> Tensors:
    """Compute a reference as `exactly` does, but with noise. Return {} if it cannot take that."""
    copies = copies_of({each.name: each.value for each in arguments}, CPU, torch.float64)
    for each in arguments:
        for value, copy in zip(floats_in(each.value), floats_in(copies[each.name]), strict=True):
            noise.follow(copy, value.dtype, is_rough=each.is_rough or each.is_rounded)
    copies.update({name: noise.scalar(value) for name, value in copies.items() if isinstance(value, float)})
    with _in_float64(reference) as state:
        for tensor, dtype in state:
            noise.follow(tensor, dtype, is_rough=False)
        try:
            with noise:
                computed = reference.compute(copies)
        except Exception as error:
            print(f"With the noise of rounding, {reference.title} raised {describe(error)}")
            return {}
        return joined(as_tensors(name, value) for name, value in computed.items())


def with_torch(
    reference: Reference, values: Mapping[str, Any], device: torch.device, least: torch.dtype | None
) -> Tensors:
    """Compute a reference as a user of torch would, with floats widened to `least`, if that is given."""
    # TF32 has only three digits. cuDNN uses it by default, and a function's source may have enabled it for BLAS.
    cudnn, blas = torch.backends.cudnn, torch.backends.cuda.matmul
    copies = copies_of(values, device, least)
    with (
        _switched(cudnn, "allow_tf32", False),
        _switched(getattr(cudnn, "conv", None), "fp32_precision", "ieee"),
        _switched(blas, "fp32_precision", "ieee"),
        reference.state.placed(device, least),
        device,
    ):
        return joined(as_tensors(name, value) for name, value in reference.compute(copies).items())


def as_tensors(name: str, value: Any) -> Tensors:
    """Name each tensor in a value. Raise TypeError unless it is a tensor, a number, or a tuple or dict of those."""
    if isinstance(value, torch.Tensor):
        return {name: value.detach().cpu().to_dense()}
    if _is_numbers(value):
        with _default_dtype(torch.float64):
            return {name: torch.tensor(value, device="cpu")}
    if parts := parts_of(name, value):
        return joined(as_tensors(label, part) for label, part in parts.items() if part is not None)
    raise TypeError(f"{name} is {'None' if value is None else f'a {type(value).__name__}'}, not a tensor or a number")


def parts_of(name: str, value: Any) -> dict[str, Any]:
    """Name the items of a tuple, a list or a dict, such as `result[1]` or `result['loss']`."""
    items = (
        value.items() if isinstance(value, Mapping) else enumerate(value) if isinstance(value, (tuple, list)) else ()
    )
    return {f"{name}[{key!r}]": item for key, item in items}


def joined(parts: Iterable[Tensors]) -> Tensors:
    return {label: tensor for part in parts for label, tensor in part.items()}


def floats_in(value: Any) -> Sequence[torch.Tensor]:
    return [each for each in pytree.tree_leaves(value) if isinstance(each, torch.Tensor) and each.is_floating_point()]


def copies_of(values: Mapping[str, Any], device: torch.device, least: torch.dtype | None) -> dict[str, Any]:
    """Copy the arguments, since a reference may work in place."""
    return dict(
        pytree.tree_map_only(
            torch.Tensor, lambda each: each.to(device, _at_least(each.dtype, least), copy=True), values
        )
    )


def widened(tensor: torch.Tensor, least: torch.dtype | None) -> torch.Tensor:
    return tensor.to(_at_least(tensor.dtype, least))


def _at_least(dtype: torch.dtype, least: torch.dtype | None) -> torch.dtype:
    if not least or not dtype.is_floating_point:
        return dtype
    return least if is_fp8(dtype) else torch.promote_types(dtype, least)


def _is_numbers(value: Any) -> bool:
    return all(map(_is_numbers, value)) if isinstance(value, (tuple, list)) else isinstance(value, (int, float))


@contextlib.contextmanager
def _in_float64(reference: Reference) -> Iterator[list[tuple[torch.Tensor, torch.dtype]]]:
    with _default_dtype(torch.float64), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_SEED)
        with reference.state.placed(CPU, torch.float64) as state:
            yield state


@contextlib.contextmanager
def _switched(owner: object, switch: str, value: object) -> Iterator[None]:
    """Set one of torch's flags until the block ends, if this torch has it."""
    before = _swap(owner, switch, value)
    try:
        yield
    finally:
        _swap(owner, switch, before)


def _swap(owner: object, switch: str, value: object) -> object:
    before = value
    with warnings.catch_warnings(), contextlib.suppress(AttributeError, RuntimeError):
        warnings.simplefilter("ignore")
        before = getattr(owner, switch)
        setattr(owner, switch, value)
    return before


@contextlib.contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)
