from pathlib import Path

import torch

torch.ops.load_library(next(Path(__file__).parent.glob("_C*")))


def squares(x):
    assert x.is_cuda
    return torch.ops.norms.squares(x, 0)


def squares_but_the_last(x):
    return torch.ops.norms.squares(x, 1)


def squares_by_torch_on_the_cpu(x):
    return x.square().sum(1) if x.device.type == "cpu" else squares(x)
