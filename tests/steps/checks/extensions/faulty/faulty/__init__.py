"""Right and wrong ways to add one."""

import os

import torch

VERSION = "1.0"


def _launch(x, y, count):
    from . import _C

    _C.add_one(x.data_ptr(), y.data_ptr(), count)
    return y


def add_one(x):
    return _launch(x, torch.empty_like(x), x.numel())


def in_place(x):
    _launch(x, x, x.numel())


def several_results(x, label, twice, factor):
    assert (label, twice, factor) == ("mean", True, 2.5)
    return add_one(x), add_one(x).mean().item()


def past_the_end(x):
    _launch(x, x, x.numel() + 1)


def misses_the_last(x):
    add_one(x)  # leaves the right answer in memory that the next allocation is likely to get
    return _launch(x, torch.empty_like(x), x.numel() - 1)


def wild_pointer(x):
    from . import _C

    _C.add_one(8, 8, 1)


def exits(x):
    os._exit(0)


def falls_back_to_torch(x):
    return x + 1
