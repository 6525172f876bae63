"""Converts between numbers and Triton's types. The interpreter keeps those that numpy lacks as their bits."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from .limits import Lacking

_KEPT_AS_BITS = {
    "bf16": torch.bfloat16,
    "fp8e4nv": torch.float8_e4m3fn,
    "fp8e5": torch.float8_e5m2,
    "fp8e4b8": torch.float8_e4m3fnuz,
    "fp8e5b16": torch.float8_e5m2fnuz,
}


def numbers(handle: TensorHandle) -> Any:
    """Return a block's values as an array that numpy can compute with."""
    if not (torch_type := _torch_type(handle.dtype.scalar)):
        return handle.data
    return torch.from_numpy(np.array(handle.data, order="C")).view(torch_type).float().numpy()


def rounded(values: Any, dtype: tl.dtype) -> TensorHandle:
    """Make a block of this type. Floats round to the nearest, and to even on a tie."""
    stored_as = interpreter._get_np_dtype(dtype)
    if not (torch_type := _torch_type(dtype)):
        return TensorHandle(values.astype(stored_as, copy=False), dtype)
    wide = torch.from_numpy(np.array(values, np.float32, order="C"))
    if dtype.is_fp8():  # a GPU saturates, where torch would give NaN
        wide = wide.clamp(torch.finfo(torch_type).min, torch.finfo(torch_type).max)
    return TensorHandle(wide.to(torch_type).view(getattr(torch, stored_as.name)).numpy(), dtype)


def truncated(values: Any, dtype: tl.dtype) -> TensorHandle:
    """Make a block of this floating type, rounding toward zero."""
    nearest = rounded(values, dtype)
    bits = nearest.data.view(f"u{nearest.data.itemsize}")
    return TensorHandle((bits - (abs(numbers(nearest)) > abs(values))).view(nearest.data.dtype), dtype)


def is_narrow(dtype: tl.dtype) -> bool:
    return dtype.name in _KEPT_AS_BITS or dtype.name == "fp16"


def _torch_type(dtype: tl.dtype) -> torch.dtype | None:
    if dtype.name == "fp8e4b15":
        raise Lacking("tl.float8e4b15")
    return _KEPT_AS_BITS.get(dtype.name)
