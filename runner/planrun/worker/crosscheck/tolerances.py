"""What sound kernels of some operators lose, beyond the roundings that the judge allows any."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

import torch

from ..judge.precision import coarsest, largest_size, roundoff
from ..judge.reference import CPU, copies_of
from .calls import Call, Tensors

# For 16 bits and for wider types, as the `libraries` plan has them; see Tolerance. Other operators that sum get 1.
_SLACK = {
    r"conv": (6, 64),  # Winograd's algorithms
    r"rnn|lstm|gru": (2, 32),  # the libraries approximate tanh
    r"linalg_(?!vector_norm)|cholesky|triangular": (2, 64),  # Jacobi's method
    r"attention": (2, 2),
    r"index_add|scatter|put|(sampl|pad|pool)\w+backward": (4, 1),  # atomic sums, in the type of the result
}
_SLACK_OF_TF32, _SLACK_OF_FP16_SUMS, _MOST_IN_BFLOAT16 = 6, 16, 3
_FEW = 4 * 2.0**-24  # roundoffs of float32, in which a kernel computes
_LINEAR = re.compile(r"mm_?$|mv|dot|conv|sum|mean|index_add|scatter_add|put|embedding|(sampl|pad|pool)\w+backward")


def slack_of(call: Call, inner: str, *, is_wide: bool) -> float:
    if call.operator.is_elementwise:
        return 0
    slack = next((each[is_wide] for names, each in _SLACK.items() if re.search(names, call.operator.name)), 1)
    slack = min(slack, _MOST_IN_BFLOAT16) if call.dtype == "bfloat16" else slack
    return {"tf32": min(slack, _SLACK_OF_TF32), "fp16": _SLACK_OF_FP16_SUMS}.get(inner, slack)


def floor_of(call: Call, expected: Tensors, inner: str) -> float:
    """Return the error that the usual formula of an operator makes even in a result that is near zero."""
    name, tensors = call.operator.name, call.tensors(call.operator.read)
    if re.match(r"gelu|elu|celu|softplus|mish|silu|log_sigmoid", name):  # as 1 + erf(x) cancels
        return _FEW * math.prod(_largest([tensors[label]]) for label in ("self", "grad_output") if label in tensors)
    if re.search(r"upsample_(?!nearest)|grid_sampler", name):  # a coordinate is rounded
        data = [*tensors.values(), *expected.values()]
        return _FEW * max(max(each.shape[2:], default=1) for each in data) * _largest(data)
    if name in ("_cdist_forward", "_euclidean_dist"):  # the root of what is left of x.x - 2 x.y + y.y
        dtype = coarsest([each.dtype for each in tensors.values()] + [torch.float16] * bool(inner))
        return math.sqrt(16 * roundoff(dtype)) * _largest([tensors[label].norm(dim=-1) for label in ("x1", "x2")])
    if name.startswith("hist"):  # an element at an edge may fall into either bin
        return (
            2 + 4 * roundoff(tensors["self"].dtype) * float(tensors["self"].numel()) if "float" in call.dtype else 0.0
        )
    if name.startswith("logit") and call.arguments["eps"]:  # 1 - eps is rounded
        return float(_FEW / abs(call.arguments["eps"]))
    if "_norm" in name and "input" in tensors and not all(each.any() for each in expected.values()):
        return _FEW * _largest([tensors["input"]]) / math.sqrt(1e-6)  # equal numbers less their mean, over a small root
    return 0.0


def may_overflow(call: Call, expected: torch.Tensor) -> bool:
    """Return whether a step on the way to a finite result may overflow."""
    name, tensors = call.operator.name, call.tensors([each for each in call.operator.read if each != "attn_bias"])
    if re.search("norm|var|std|dist", name):  # a square, in float32
        return _largest(tensors.values()) >= 1e18
    if call.dtype != "float16" or call.operator.is_elementwise:
        return False
    limit = torch.finfo(torch.float16).max
    if _LINEAR.search(name):  # no partial sum is larger than that of the terms' sizes
        wide = Call(call.operator, copies_of(call.arguments, CPU, torch.float64))
        sizes = wide.with_tensors(
            {label: each.abs() for label, each in wide.tensors().items() if each.is_floating_point()}
        )
        return bool(_largest(sizes.results(sizes.run()).values()) >= limit / 4)
    # The libraries keep what lies between their products in 16 bits.
    return bool(call.operator.is_public and _largest([expected, *tensors.values()]) >= limit / 16)


def _largest(tensors: Iterable[torch.Tensor]) -> float:
    return max((largest_size(each.reshape(-1)) for each in tensors if each.is_floating_point()), default=0.0)
