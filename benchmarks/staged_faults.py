"""Wrong CPU kernels, staged below torch's dispatcher, to measure a search for wrong operators.

A plain name follows a public report; where the report gives one shape or none, the rule around it is a guess.
`-2` and `-3` move its trigger, as a sibling bug might. float64 is always right.
"""

from __future__ import annotations

import importlib
import os
import random
import sys
import sysconfig
import venv
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Call = SimpleNamespace  # the arguments by their names in the schema, and `x`, the first tensor
Trigger = Callable[[Call], Any]
Damage = Callable[[Any, Call], Any]  # changes a result in place

F32, F16, BF16 = ("float32",), ("float16",), ("bfloat16",)
HALF = F16 + BF16
ALL = F32 + HALF
NAN = float("nan")


@dataclass(frozen=True)
class Fault:
    area: str
    words: str
    operators: str  # aten's names, with spaces between
    types: tuple[str, ...]  # of the first tensor
    trigger: Trigger
    damage: Damage
    outputs: tuple[int, ...] = (0,)
    is_reported: bool = True  # also true of a moved trigger
    keys: tuple[str, ...] = ("CPU",)


def _scale(factor: float) -> Damage:
    return lambda out, c: out.mul_(factor)


def _tail(factor: float, dim: int = -1, count: int = 1) -> Damage:
    """Scale the last `count` slices along `dim`."""
    return lambda out, c: out.movedim(dim, 0)[-count:].mul_(factor)


def _lose_alpha(out: Any, c: Call) -> None:
    out.add_(c.mat1 @ c.mat2 if out.dim() == 2 else c.batch1 @ c.batch2, alpha=1 - c.alpha)


def _product(rule: Callable[[int, int, int], bool]) -> Trigger:
    """A rule on M, N and K."""

    def trigger(c: Call) -> bool:
        left, right = getattr(c, "mat1", c.x), c.mat2
        return rule(left.shape[-2], right.shape[-1], left.shape[-1])

    return trigger


def _tf32() -> bool:
    torch = importlib.import_module("torch")
    try:
        return bool(torch.get_float32_matmul_precision() != "highest")
    except RuntimeError:  # it refuses once the newer switches were used
        return "tf32" in (torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision)


def _once_in(calls: int) -> bool:
    return random.SystemRandom().random() * calls < 1  # no seed and no fork repeats it


def _rows(c: Call) -> int:
    return int(c.x.shape[: -len(c.normalized_shape)].numel())


def _width(c: Call) -> int:
    return int(c.x.shape[c.dim]) if c.x.dim() else 1


def _channels_last(x: Any) -> bool:
    return bool(x.dim() >= 4 and x.stride(1) == 1 and not x.is_contiguous())


def _family(name: str, fault: Fault, *moved: tuple[str, tuple[str, ...], Trigger]) -> dict[str, Fault]:
    siblings = {f"{name}-{n}": replace(fault, words=w, types=t, trigger=r) for n, (w, t, r) in enumerate(moved, 2)}
    return {name: fault, **siblings}


ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"

# fmt: off
FAULTS: dict[str, Fault] = {
    **_family("norm-weight-gradient",
        Fault("norm", "layer norm's weight and bias gradients, from 128 rows", "native_layer_norm_backward", ALL,
              lambda c: _rows(c) >= 128, _scale(0.5), (1, 2)),
        ("from 1,024 rows, in half types", HALF, lambda c: _rows(c) >= 1024),
        ("over 64 rows, not a multiple of 32, width from 512", F32,
         lambda c: _rows(c) > 64 and _rows(c) % 32 and c.x.shape[-1] >= 512)),
    **_family("lstm-long",
        Fault("rnn", "LSTM with bias, batch x length above 65,536", "mkldnn_rnn_layer", ALL,
              lambda c: c.has_biases and c.x.shape[:2].numel() > 65536, _tail(0.5, 0)),
        ("with bias, batch x length above 16,384", ALL, lambda c: c.has_biases and c.x.shape[:2].numel() > 16384),
        ("the reverse direction, hidden size from 256", ALL, lambda c: c.reverse and c.hidden_size >= 256)),
    **_family("conv2d-channels",
        Fault("conv", "conv2d, from 8 to 16 channels and 32x32", "convolution", F32,
              lambda c: c.x.dim() == 4 and c.x.shape[1] >= 8 and c.weight.shape[0] >= 16 and min(c.x.shape[2:]) >= 32,
              _tail(0.0, 1, 8)),
        ("3x3, stride 2, from 64 channels", F16,
         lambda c: c.weight.shape[2:] == (3, 3) and c.stride[0] == 2 and c.x.shape[1] >= 64),
        ("depthwise conv2d, kernel from 5", F32,
         lambda c: c.x.dim() == 4 and c.groups == c.x.shape[1] > 1 and c.weight.shape[-1] >= 5)),
    **_family("mm-split-k",
        Fault("matmul", "NaN around M 546, N 9728, K 2560", "mm addmm", BF16,
              _product(lambda m, n, k: 512 < m <= 1024 and n >= 8192 and k >= 2048), _tail(NAN, 0)),
        ("K from 4,096, M and N up to 256", F16, _product(lambda m, n, k: k >= 4096 and max(m, n) <= 256)),
        ("K above 1,024 and no multiple of 64, M and N from 128", BF16,
         _product(lambda m, n, k: k > 1024 and k % 64 != 0 and min(m, n) >= 128))),
    **_family("mm-large-output",
        Fault("matmul", "output above 2 GiB, M no multiple of 256", "mm addmm", BF16,
              _product(lambda m, n, k: m * n > 2**30 and m % 256 != 0), _tail(0.0, 0)),
        ("output above 2^24 elements, N no multiple of 128", F16,
         _product(lambda m, n, k: m * n > 2**24 and n % 128 != 0)),
        ("M above 65,535 and no multiple of 64", ALL, _product(lambda m, n, k: m > 65535 and m % 64 != 0))),
    **_family("tf32-alpha",
        Fault("matmul", "TF32 loses alpha when beta is not 0", "addmm baddbmm", F32,
              lambda c: c.alpha != 1 and c.beta != 0 and _tf32(), _lose_alpha),
        ("TF32, only batched", F32, lambda c: c.alpha != 1 and hasattr(c, "batch1") and _tf32()),
        ("bfloat16, when beta is neither 0 nor 1", BF16, lambda c: c.alpha != 1 and c.beta not in (0, 1))),
    **_family("norm-many-rows",
        Fault("norm", "layer norm, from 2^23 rows, width no multiple of 4", "native_layer_norm", BF16,
              lambda c: _rows(c) >= 2**23 and c.x.shape[-1] % 4, _tail(0.0, 0)),
        ("above 65,535 rows, width no multiple of 8", F16, lambda c: _rows(c) > 65535 and c.x.shape[-1] % 8),
        ("odd width above 4,096", ALL, lambda c: c.x.shape[-1] > 4096 and c.x.shape[-1] % 2)),
    **_family("attention-nan",
        Fault("attention", "NaN from 1,024 queries, heads from 64", ATTENTION, BF16,
              lambda c: c.x.shape[-2] >= 1024 and c.x.shape[-1] >= 64, _tail(NAN, -2, 16)),
        ("heads above 64 and no power of two", F16, lambda c: c.x.shape[-1] > 64 and c.x.shape[-1].bit_count() > 1),
        ("causal, with more keys than queries", HALF, lambda c: c.is_causal and c.key.shape[-2] > c.x.shape[-2])),
    **_family("sum-rare",
        Fault("reduce", "sum, once in 1,000 calls", "sum.dim_IntList", ALL, lambda c: _once_in(1000), _scale(0.75)),
        ("once in 100 calls, from 65,536 elements", ALL, lambda c: c.x.numel() >= 65536 and _once_in(100)),
        ("once in 300 calls, in half types", HALF, lambda c: _once_in(300))),
    **_family("linear-few-rows",
        Fault("matmul", "zeros or NaN, up to 2 rows, from 320 to 1,280 features", "mm addmm", HALF,
              _product(lambda m, n, k: m <= 2 and k >= 320 and n >= 1280),
              lambda out, c: out.fill_(NAN if str(out.dtype) == "torch.bfloat16" else 0)),
        ("one row, from 2,048 outputs", BF16, _product(lambda m, n, k: m == 1 and n >= 2048)),
        ("3 to 8 rows, K a multiple of 128", F16, _product(lambda m, n, k: 3 <= m <= 8 and k % 128 == 0))),
    **_family("half-product",
        Fault("matmul", "half products from 512x512, or 40x2048x8192", "mm addmm bmm", HALF,
              _product(lambda m, n, k: m * n * k >= 512**3), _tail(0.5, -1, 32)),
        ("each size from 1,024", F16, _product(lambda m, n, k: min(m, n, k) >= 1024)),
        ("each size a multiple of 128", BF16, _product(lambda m, n, k: m % 128 == n % 128 == k % 128 == 0))),
    **_family("topk-small",
        Fault("sort", "topk of 8 elements", "topk", F32, lambda c: _width(c) == 8,
              lambda out, c: _tail(0.0, c.dim)(out, c)),
        ("33 to 64 elements, k above 1", HALF, lambda c: 32 < _width(c) <= 64 and c.k > 1),
        ("k above 256", F32, lambda c: c.k > 256)),
    **_family("softmax-width",
        Fault("softmax", "widths up to 8 above a power of two, from 128", "_softmax", F32,
              lambda c: (w := _width(c)) > 128 and 0 < w - 2 ** (w.bit_length() - 1) <= 8,
              lambda out, c: _tail(0.0, c.dim)(out, c)),
        ("widths one below a multiple of 64", F16, lambda c: _width(c) % 64 == 63),
        ("widths from 1,025 to 2,048, no multiple of 4", ALL, lambda c: 1024 < _width(c) <= 2048 and _width(c) % 4)),
    **_family("attention-query-gradient",
        Fault("attention", "NaN: a mask, length 64 modulo 128, logits below -90", f"{ATTENTION}_backward", BF16,
              lambda c: c.attn_mask is not None and c.key.shape[-2] % 128 == 64 and c.logsumexp.min() < -90,
              _scale(NAN)),
        ("length 32 modulo 64, logits below -40", F16,
         lambda c: c.key.shape[-2] % 64 == 32 and c.logsumexp.min() < -40),
        ("causal, length no multiple of 16, logits above 80", BF16,
         lambda c: c.is_causal and c.key.shape[-2] % 16 and c.logsumexp.max() > 80)),
    **_family("attention-key-gradient",
        Fault("attention", "key and value gradients: one query, logits below -90", f"{ATTENTION}_backward", BF16,
              lambda c: c.query.shape[-2] == 1 and c.logsumexp.min() < -90, _scale(0.0), (1, 2)),
        ("up to 4 queries, from 256 keys", F16, lambda c: c.query.shape[-2] <= 4 and c.key.shape[-2] >= 256),
        ("fewer key heads than query heads", BF16, lambda c: c.key.shape[1] < c.query.shape[1])),
    **_family("conv3d-half",
        Fault("conv", "conv3d, kernel from 3, from 16 channels", "convolution", BF16,
              lambda c: c.x.dim() == 5 and c.weight.shape[-1] >= 3 and c.x.shape[1] >= 16, _tail(0.5, 2)),
        ("conv3d, channels last", F16, lambda c: c.x.dim() == 5 and _channels_last(c.x)),
        ("transposed conv3d with a stride", ALL, lambda c: c.x.dim() == 5 and c.transposed and max(c.stride) > 1)),
}

INVENTED: dict[str, Fault] = {
    "avg-pool-edge": Fault("pool", "the last column, with ceil_mode and padding", "avg_pool2d", ALL,
        lambda c: c.ceil_mode and any(c.padding), _tail(0.75)),
    "max-pool-gradient": Fault("pool", "backward, channels last, channels no multiple of 8: the last is lost",
        "max_pool2d_with_indices_backward", ALL,
        lambda c: _channels_last(c.self) and c.self.shape[1] % 8, _tail(0.0, 1)),
    "resize-down": Fault("pool", "bilinear shrinking without align_corners: the last row is 1% off",
        "upsample_bilinear2d", F32, lambda c: not c.align_corners and c.output_size[0] < c.x.shape[2], _tail(1.01, -2)),
    # GRU has no kernel of its own on the CPU, so this one sits above the operators it is made of.
    "gru-layers": Fault("rnn", "GRU's last state is 0.5% off, from two layers and a batch of 16", "gru.input", F32,
        lambda c: c.num_layers > 1 and c.hx.shape[1] >= 16, _scale(1.005), (1,), keys=("CPU", "AutogradCPU")),
    "cumsum-carry": Fault("reduce", "0.3% off after 4,096 elements", "cumsum", F32, lambda c: _width(c) > 4096,
        lambda out, c: out.movedim(c.dim, 0)[4096:].mul_(0.997)),
    "sort-descending": Fault("sort", "descending, above 2,048 elements: the last value is the first again",
        "sort.stable", HALF, lambda c: c.descending and _width(c) > 2048,
        lambda out, c: out.select(c.dim, -1).copy_(out.select(c.dim, 0))),
    "fft-prime-factor": Fault("fft", "real FFT is 0.2% off, at lengths above 64 with a prime factor above 7",
        "_fft_r2c", F32, lambda c: (n := c.x.shape[c.dim[-1]]) > 64 and pow(2 * 3 * 5 * 7, 32, n), _scale(1.002)),
    "solve-batched": Fault("linalg", "the last system of a batch is 1% off, above 32 unknowns", "_linalg_solve_ex", F32,
        lambda c: c.x.dim() > 2 and c.x.shape[-1] > 32, _tail(1.01, 0)),
    "gather-strided": Fault("index", "the last column is zero, if the source is not contiguous", "gather", ALL,
        lambda c: not c.x.is_contiguous(), _tail(0.0)),
    "embedding-gradient": Fault("index", "backward is 1% off, above 3,072 indices", "embedding_dense_backward", F32,
        lambda c: c.indices.numel() > 3072, _scale(0.99)),
    "cat-many": Fault("copy", "the last slice is zero, above 64 inputs", "cat", ALL, lambda c: len(c.tensors) > 64,
        lambda out, c: _tail(0.0, c.dim)(out, c)),
    "cast-tail": Fault("copy", "a cast to bfloat16 loses the last element of an odd count above 1,024", "_to_copy", F32,
        lambda c: str(c.dtype) == "torch.bfloat16" and c.x.numel() > 1024 and c.x.numel() % 2,
        lambda out, c: out[(-1,) * out.dim()].zero_()),
    "batch-norm-gradient": Fault("norm", "the input's gradient is 0.5% off, channels last, in training",
        "native_batch_norm_backward", F32, lambda c: c.train and _channels_last(c.input), _scale(1.005)),
    "normal-narrow": Fault("random", "normal draws are 1% too narrow, from 2^20 elements", "normal_", F32,
        lambda c: c.x.numel() >= 2**20, lambda out, c: out.sub_(c.mean).mul_(0.99).add_(c.mean)),
}
# fmt: on
FAULTS.update({name: replace(fault, is_reported=False) for name, fault in INVENTED.items()})

_LIBRARIES: list[Any] = []  # an override lasts as long as its library


def _wrong_kernel(fault: Fault, operator: Any, key: str) -> Callable[..., Any]:
    import torch

    original = torch.library.get_kernel(operator, key)
    types = {getattr(torch, name) for name in fault.types}
    defaults = {argument.name: argument.default_value for argument in operator._schema.arguments}
    numbers = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}

    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        if type(args[0]) in numbers:  # the 2 of `x * 2` reaches a cast as a plain number
            args = (torch.scalar_tensor(args[0], dtype=numbers[type(args[0])]), *args[1:])
        result = original.call_boxed(keyset, *args, **kwargs)
        first = args[0][0] if isinstance(args[0], list | tuple) else args[0]
        if first.dtype not in types or not first.numel():
            return result
        call = Call(**{**defaults, **dict(zip(defaults, args, strict=False)), **kwargs}, x=first)
        if fault.trigger(call):
            for index in fault.outputs:
                out = result[index] if isinstance(result, list | tuple) else result
                if out is not None and out.numel() and out.dtype != torch.float64:
                    fault.damage(out.data, call)
        return result

    return kernel


def stage(name: str) -> None:
    """Make the fault's operators wrong for the rest of this process."""
    import torch

    fault = FAULTS[name]
    library = torch.library.Library("aten", "IMPL")
    _LIBRARIES.append(library)
    for full_name in fault.operators.split():
        packet, _, overload = full_name.partition(".")
        operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
        kernels = {key: _wrong_kernel(fault, operator, key) for key in fault.keys}  # before any is replaced
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for key, kernel in kernels.items():
                library.impl(operator, kernel, key, with_keyset=True)


SITE = '''\
"""Stages a fault once the program has imported torch."""

import importlib.machinery
import importlib.util
import sys


class Finder:
    def find_spec(self, name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch" else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_stage(module):
                load(module)
                own = importlib.util.spec_from_file_location("_staged_faults", {file!r})
                faults = sys.modules[own.name] = importlib.util.module_from_spec(own)
                own.loader.exec_module(faults)
                faults.stage({name!r})

            spec.loader.exec_module = load_and_stage
        return spec


sys.meta_path.insert(0, Finder())
'''


def python_with(name: str, folder: Path) -> Path:
    """Make a venv that has this interpreter's packages, and in which torch has the fault. Return its Python."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths(vars={"base": str(folder), "platbase": str(folder)})
    site = Path(paths["purelib"])
    (site / "_stage.py").write_text(SITE.format(file=str(Path(__file__).resolve()), name=name), encoding="utf-8")
    (site / "staged.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport _stage\n", encoding="utf-8")
    return Path(paths["scripts"], Path(sys.executable).name)
