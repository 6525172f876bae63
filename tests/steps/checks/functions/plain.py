"""Functions in plain torch, right and wrong. The plan expects the lines that are marked."""

import torch
from neighbour import cube


def broken(x):
    return x @ x[:3]  # line 8


def sloppy(x):
    """Write a scratch value into the input, but only in float32."""
    if x.dtype == torch.float32:
        x[0] = 0
    return x[1:] * 2


class Product(torch.autograd.Function):
    @staticmethod
    def forward(context, a, b, fault):
        context.save_for_backward(a, b)
        context.fault = fault
        return a * b

    @staticmethod
    def backward(context, upstream):
        a, b = context.saved_tensors
        if context.fault == "ignores upstream":
            return b, a, None
        return upstream * b, None if context.fault == "forgets b" else upstream.mul_(a), None


def cubes(x):
    return cube(x).sum(-1)


def reference_for_cubes(x):
    return (x**3).sum(-1)
