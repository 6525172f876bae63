"""Some operators have several right answers. Each function here turns all of those into one.

It takes the operator's result, and its arguments by their names. A reproducer holds a copy of the one that it needs.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch


def values_at_the_indices(result: Any, self: Any, dim: int, stable: bool = False, sorted: bool = True) -> Any:
    """Of equal elements, any may be chosen."""
    values, indices = result
    if stable or not self.dim():
        return result
    pair = values, self.gather(dim, indices if indices.dim() == self.dim() else indices.unsqueeze(dim)).view_as(values)
    return pair if sorted else tuple(each.sort(dim).values for each in pair)


def values_in_the_windows(result: Any, operator: str, self: Any) -> Any:
    values, indices = result
    start = -3 if "3d" in operator else -2
    return values, self.flatten(start).gather(-1, indices.flatten(start)).view_as(values)


def with_nothing_dropped(result: Any, input: Any, p: float, train: bool | None) -> Any:
    output, mask = result
    return (output if train is False or p == 1 else torch.where(mask, output, output + input / (1 - p)),)


def within_its_type(result: Any, self: Any, src: Any = None, dtype: Any = None) -> Any:
    """A cast of what the type cannot hold may wrap, saturate or give NaN."""
    source, dtype = self if src is None else src, dtype or self.dtype
    if not source.is_floating_point() or dtype.is_complex or dtype == torch.bool:
        return result
    if dtype.is_floating_point and dtype.itemsize > 1:
        return result
    limits = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype)
    source = source.to(result.device, torch.float64)
    return torch.where((source >= limits.min) & (source < limits.max), result, torch.zeros_like(result))


def without_masked_rows(result: Any, attn_bias: Any = None, grad_out: Any = None) -> Any:
    """A query that may attend to nothing gets zeros, the mean or NaN, as its kernel pleases."""
    if attn_bias is None:
        return result
    is_masked = attn_bias.amax(-1, keepdim=True) < -1e4
    if grad_out is None:
        return (result[0].masked_fill(is_masked, 0),)
    is_used = (is_masked & (grad_out != 0)).flatten(1).any(1)[:, None, None, None]
    masks = is_masked, is_used, is_used, is_masked  # the gradients of keys and values sum over the queries
    return [None if each is None else each.masked_fill(mask, 0) for each, mask in zip(result, masks, strict=False)]


def eigh_multiplied_out(result: Any) -> Any:
    """An eigenvector may have either sign."""
    values, vectors = result
    return values, vectors * values.unsqueeze(-2) @ vectors.mH if vectors.numel() else None


def eig_multiplied_out(result: Any) -> Any:
    """Eigenvalues may come in any order, too."""
    values, vectors = result
    ordered = torch.stack([part.sort().values for part in (values.real, values.imag)])
    return ordered, vectors * values.unsqueeze(-2) @ vectors.inverse() if vectors.numel() else None


def svd_multiplied_out(result: Any) -> Any:
    left, values, right = result
    rank = values.size(-1)
    return left[..., :rank] * values.unsqueeze(-2) @ right[..., :rank, :] if left.numel() else None, values


def qr_multiplied_out(result: Any) -> Any:
    q, r = result
    return q @ r if q.numel() else None, r.abs()


def lu_multiplied_out(result: Any, operator: str) -> Any:
    """Of equal pivots, any may be chosen."""
    order, lower, upper = torch.lu_unpack(*result[:2]) if "factor" in operator else result
    return ((order @ lower if order.numel() else lower) @ upper,)


_BY_NAME: dict[str, Callable[..., Any]] = {
    r"(sort|topk|kthvalue|mode|cummax|cummin)(\.\w+)?|(max|min|median|nanmedian)\.dim\w*": values_at_the_indices,
    r"(max_pool[23]d_with_indices|(adaptive|fractional)_max_pool[23]d)": values_in_the_windows,
    r"native_dropout": with_nothing_dropped,
    r"_to_copy|copy_": within_its_type,
    r"_scaled_dot_product_\w+": without_masked_rows,
    r"_linalg_eigh": eigh_multiplied_out,
    r"linalg_eig": eig_multiplied_out,
    r"_linalg_svd": svd_multiplied_out,
    r"linalg_qr": qr_multiplied_out,
    r"linalg_lu(_factor_ex)?": lu_multiplied_out,
}


def resolver_of(full_name: str) -> Callable[..., Any] | None:
    return next((function for names, function in _BY_NAME.items() if re.fullmatch(names, full_name)), None)
