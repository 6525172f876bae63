"""The operations that the interpreter gets wrong or lacks. Its own compute on the bits of bfloat16, and round down."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import interpreter as memory
from triton._C.libtriton import ir
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from . import libdevice
from .bounds import Bounds
from .floats import is_narrow, numbers, rounded, truncated
from .limits import Lacking


class Builder(interpreter.InterpreterBuilder):  # type: ignore[misc]
    """Carries out each operation of a kernel. Triton chooses the methods' names and parameters."""

    bounds: Bounds | None = None  # of the current launch

    # Arithmetic

    def get_bf16(self, value: float) -> TensorHandle:
        return rounded(np.array([value]), tl.bfloat16)

    def cast_impl(self, source: TensorHandle, to: tl.dtype) -> TensorHandle:
        return rounded(numbers(source), to.scalar)

    def create_fp_to_fp(self, source: TensorHandle, to: tl.dtype, rounding: Any) -> TensorHandle:
        return (truncated if rounding == ir.ROUNDING_MODE.RTZ else rounded)(numbers(source), to.scalar)

    def binary_op(self, left: TensorHandle, right: TensorHandle, operation: Callable[..., Any]) -> TensorHandle:
        if left.data.dtype == bool and operation in (np.add, np.subtract):
            operation = np.bitwise_xor  # one bit wraps around
        values = operation(numbers(left), numbers(right))
        return rounded(values, tl.int1 if values.dtype == bool else left.dtype.scalar)

    def create_maxnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmax)

    def create_minnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmin)

    def create_clampf(self, x: TensorHandle, low: TensorHandle, high: TensorHandle, nans: Any) -> TensorHandle:
        if nans == ir.PROPAGATE_NAN.NONE:
            return self.create_minnumf(self.create_maxnumf(x, low), high)
        return self.create_minimumf(self.create_maximumf(x, low), high)

    def create_fma(self, x: TensorHandle, y: TensorHandle, z: TensorHandle) -> TensorHandle:
        return rounded(numbers(x).astype(np.float64) * numbers(y) + numbers(z), z.dtype.scalar)

    def unary_op(self, x: TensorHandle, operation: Callable[..., Any]) -> TensorHandle:
        return rounded(operation(numbers(x)), x.dtype.scalar)

    def create_dot(self, a: TensorHandle, b: TensorHandle, sums: TensorHandle, *precision: Any) -> TensorHandle:
        wide = np.float32 if is_narrow(sums.dtype.scalar) else sums.data.dtype
        return rounded(np.matmul(numbers(a), numbers(b), dtype=wide) + numbers(sums), sums.dtype.scalar)

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, arguments: Sequence[TensorHandle], to: tl.dtype, is_pure: bool
    ) -> TensorHandle:
        return rounded(libdevice.compute(symbol, [numbers(each) for each in arguments]), to.scalar)

    # Memory. Plain loads and stores, block pointers and descriptors all come through the masked ones.

    def create_masked_load(self, pointers: TensorHandle, mask: Any, *rest: Any, **options: Any) -> TensorHandle:
        self._check(pointers, mask, "reads")
        return super().create_masked_load(pointers, mask, *rest, **options)

    def create_masked_store(self, pointers: TensorHandle, values: TensorHandle, mask: Any, *rest: Any) -> None:
        self._check(pointers, mask, "writes")
        super().create_masked_store(pointers, values, mask, *rest)

    def create_tensor_pointer_load(self, block: Any, checked: Any, padding: Any, *rest: Any) -> TensorHandle:
        _require_padding(block.base, padding)
        return super().create_tensor_pointer_load(block, checked, padding, *rest)

    def create_descriptor_load(self, descriptor: Any, *rest: Any) -> TensorHandle:
        _require_padding(descriptor.base, descriptor.padding)
        return super().create_descriptor_load(descriptor, *rest)

    def create_atomic_cas(self, pointers: TensorHandle, *rest: Any) -> TensorHandle:
        self._check(pointers, True, "updates")
        return super().create_atomic_cas(pointers, *rest)

    def create_atomic_rmw(
        self, operation: Any, pointers: TensorHandle, values: TensorHandle, mask: TensorHandle, *rest: Any
    ) -> TensorHandle:
        self._check(pointers, mask, "updates")
        if operation == ir.ATOMIC_OP.FADD and is_narrow(values.dtype.scalar):
            return self._add_in_turns(pointers, values, mask.data.astype(bool))
        return super().create_atomic_rmw(operation, pointers, values, mask, *rest)

    def create_int_to_ptr(self, source: TensorHandle, to: tl.dtype) -> TensorHandle:
        if self.bounds:
            self.bounds.makes_pointers = True
        return super().create_int_to_ptr(source, to)

    def _add_in_turns(self, pointers: TensorHandle, values: TensorHandle, waiting: Any) -> TensorHandle:
        """Add to memory, and return what was there. Lanes that share an address take one turn each."""
        old = rounded(np.zeros(waiting.shape), values.dtype.scalar)
        while (lanes := np.flatnonzero(waiting)).size:
            turn = np.zeros(waiting.shape, bool)
            turn.flat[lanes[np.unique(pointers.data.flat[lanes], return_index=True)[1]]] = True
            old.data = memory.load(pointers.data, turn, old.data, old.data.dtype)
            memory.store(pointers.data, self.create_fadd(old, values).data, turn)
            waiting = waiting & ~turn
        return old

    def _check(self, pointers: TensorHandle, mask: Any, verb: str) -> None:
        if self.bounds:
            self.bounds.synchronizes |= verb == "updates" and not pointers.get_element_ty().is_floating()
            size = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
            lanes = mask.data if isinstance(mask, TensorHandle) else mask
            self.bounds.check(pointers.data[np.asarray(lanes, bool)], size, verb, self._show_program)

    def _show_program(self) -> str:
        return str(self.grid_idx[0] if self.grid_dim[1:] == (1, 1) else self.grid_idx)


def _require_padding(base: TensorHandle, padding: Any) -> None:
    if padding == ir.PADDING_OPTION.PAD_NAN and base.get_element_ty().is_bf16():  # the interpreter would pad with 0
        raise Lacking("NaN as the padding of bfloat16")


def in_float32(reduction: Callable[..., Any]) -> Callable[..., Any]:
    """Make a reduction or a scan of narrow floats round only once. A GPU's tree is closer to that than numpy's loop."""

    @functools.wraps(reduction)
    def widened(self: Any, block: tl.tensor, *arguments: Any, **options: Any) -> Any:
        if not is_narrow(block.dtype):
            return reduction(self, block, *arguments, **options)
        cast = interpreter.interpreter_semantic.cast
        results = reduction(self, cast(block, tl.float32), *arguments, **options)
        if isinstance(results, tl.tensor):
            return cast(results, block.dtype)
        return [cast(results[0], block.dtype), *results[1:]]  # the rest are indices

    return widened
