"""A case of a check, and the variations from which cases are made."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .sizes import Sizes, calculate, whole

Spec = Mapping[str, Any]  # one of a check's `args`
Strides = tuple[list[int], int]  # with the offset, in elements

STREAM, AUTOTUNE = "stream", "autotune"
_NEVER_TOGETHER = ("huge", "far-apart")  # their products would overflow; each such tensor takes gigabytes
_MOST_ELEMENTS_ONE_BY_ONE = 1 << 18


class Data(NamedTuple):
    """A change to the values of a tensor, as Python in which `{0}` is that tensor."""

    words: str
    expression: str


DATA = {
    "scaled-up": Data("scaled by 32", "{0} * 32"),
    "huge": Data("scaled by 8192", "{0} * 8192"),  # a sum in float16 overflows
    "scaled-down": Data("scaled by 1/1024", "{0} / 1024"),
    "shifted-up": Data("shifted by +{shift}", "{0} + {shift}"),
    "shifted-down": Data("shifted by -{shift}", "{0} - {shift}"),
    "constant": Data("constant", "torch.full_like({0}, 0.75)"),
    "zeros": Data("all zeros", "torch.zeros_like({0})"),
    # One lost term of thousands is below the rounding of 16 bits, unless it is large.
    "edges": Data(
        "magnified at the edges",
        "{0} * (1 + sum((torch.arange(_n) % (_n - 1) == 0).view(-1, *[1] * _d) * _n**0.5"
        " for _d, _n in enumerate({0}.shape[::-1]) if _n > 2))",
    ),
}
GRADIENTS = {
    "transposed-gradient": Data("transposed", "{0}.transpose(0, -1).contiguous().transpose(0, -1)"),
    "gapped-gradient": Data("with gaps", "torch.stack([{0}, -{0}], -1)[..., 0]"),
    "broadcast-gradient": Data("broadcast", "{0}.as_strided({0}.shape, [0] * {0}.dim())"),
}


def _dense(shape: Sequence[int], gap: int = 1) -> list[int]:
    return [gap * math.prod(shape[dim + 1 :]) for dim in range(len(shape))]


def permuted(shape: Sequence[int], dim: int, place: int = -1) -> Strides:
    """Return the layout in which one dimension has another place in memory, by default the innermost."""
    order = list(range(len(shape)))
    if -len(shape) <= min(dim, place) and dim < len(shape):
        order.insert(place % len(shape), order.pop(dim))
    strides = _dense([shape[each] for each in order])
    return [strides[order.index(each)] for each in range(len(shape))], 0


def _far_apart(shape: Sequence[int]) -> Strides:
    """Spread the rows so that the last starts past element 2**31, while the stride itself fits 32 bits if it can."""
    strides = _dense(shape)
    for dim in [dim for dim, size in enumerate(shape) if size > 1][:1]:
        strides[dim] = max(strides[dim], (2**31 // (shape[dim] - 1) // 16 + 1) * 16)
    return strides, 0


LAYOUTS: dict[str, Callable[[Sequence[int]], Strides]] = {
    "transposed": lambda shape: (_dense(shape[::-1])[::-1], 0),
    "gapped": lambda shape: (_dense(shape, gap=2), 0),
    "misaligned": lambda shape: (_dense(shape), 1),
    "far-apart": _far_apart,
}
DEFAULT = (*DATA, *GRADIENTS, STREAM, AUTOTUNE)
ALL = (*DEFAULT, *LAYOUTS)


class Case(NamedTuple):
    """One launch of a check. It is plain data, so that another process can repeat it."""

    seed: int
    sizes: Sizes
    variation: str = ""
    varied: Sequence[str] = ()  # the arguments to which a variation of data or layout applies
    configuration: int | None = None  # of Triton's autotuner, in place of its own choice

    def specs(self, declared: Sequence[Spec]) -> list[dict[str, Any]]:
        """Return a check's `args` as this case has them."""
        specs = [dict(spec) for spec in declared]
        for spec in specs:
            if "value" in spec:
                spec["value"] = calculate(spec["value"], self.sizes)
                continue
            spec["shape"] = [self._whole(size) for size in spec["shape"]]
            if spec["name"] in self.varied and self.variation in LAYOUTS:
                spec["layout"] = LAYOUTS[self.variation](spec["shape"])
            elif spec["name"] in self.varied:
                spec["then"] = DATA[self.variation].expression.format(spec["name"], shift=_shift(spec))
        return specs

    def launch(self, kernel: Mapping[str, Any]) -> tuple[list[int], list[int], int]:
        """Return a `kernel` check's grid, block and shared memory in this case."""
        block, grid = (
            [*map(self._whole, each), 1, 1][:3] for each in (kernel["block"], kernel.get("grid") or kernel["threads"])
        )
        if "threads" in kernel:
            grid = [-(-needed // max(size, 1)) for needed, size in zip(grid, block, strict=True)]
        return grid, block, self._whole(kernel["shared_mem"])

    def _whole(self, size: int | str) -> int:
        return whole(size, self.sizes)

    def title(self, declared: Sequence[Spec]) -> str:
        """Say how this differs from the check as it is written, such as "width=1025, x scaled by 32"."""
        parts = [f"{name}={size}" for name, size in self.sizes.items()]
        if self.variation in DATA:
            shifts = {_shift(spec): None for spec in declared if spec["name"] in self.varied}
            words = DATA[self.variation].words.format(shift=" or ".join(map(str, shifts)))
            parts.append(f"{' and '.join(self.varied)} {words}")
        elif self.variation in LAYOUTS:
            words = "reaching past element 2**31" if self.variation == "far-apart" else self.variation
            parts.append(f"{' and '.join(self.varied)} {words}")
        elif self.variation in GRADIENTS:
            parts.append(f"a gradient that arrives {GRADIENTS[self.variation].words}")
        elif self.variation == STREAM:
            parts.append("a stream that is not the default one")
        return ", ".join(parts)


def chosen(vary: Sequence[str | bool]) -> list[str]:
    """Return the variations that a check's `vary` asks for."""
    groups: dict[str | bool, Sequence[object]] = {True: DEFAULT, "all": ALL, False: ()}
    wanted = {name for word in vary for name in groups.get(word, [word])}
    return [name for name in ALL if name in wanted]


def of_arguments(
    first: Case, declared: Sequence[Spec], variation: str, read: Collection[str], has_counted: Callable[[Case], bool]
) -> Iterator[Case]:
    """Yield a variation of data or layout for each argument that can take it, and for all of them at once.

    `read` names the arguments that the reference reads. Large ones go one by one only if all at once did not count.
    """
    specs = [spec for spec in first.specs(declared) if "shape" in spec]
    names = [spec["name"] for spec in specs if _can_take(spec, variation, read)]
    together = first._replace(variation=variation, varied=names)
    singly = [together._replace(varied=[name]) for name in names]
    if len(names) < 2 or variation in _NEVER_TOGETHER:
        yield from singly
    elif sum(math.prod(spec["shape"]) for spec in specs) <= _MOST_ELEMENTS_ONE_BY_ONE:
        yield from (*singly, together)
    else:
        yield together
        yield from () if has_counted(together) else singly


def _can_take(spec: Spec, variation: str, read: Collection[str]) -> bool:
    if variation in LAYOUTS:
        strides, offset = LAYOUTS[variation](spec["shape"])
        dense = _dense(spec["shape"])
        is_moved = any(size > 1 and strides[dim] != dense[dim] for dim, size in enumerate(spec["shape"]))
        # A plan may pin the strides, and a kernel's pointer carries none.
        return spec.get("contiguous") is not False and (bool(offset) or (is_moved and "contiguous" not in spec))
    # Integers are mostly indices and lengths. Zeros or ones that the reference ignores are where a sum starts.
    is_named = spec.get("fill") in ("rand", "randn", "arange", *(("zeros", "ones") if spec["name"] in read else ()))
    return is_named and "float" in spec["dtype"] and not spec.get("scratch")


def _shift(spec: Spec) -> int:
    """Return a shift that overflows exp, and leaves the values some of their digits."""
    return 1000 if spec["dtype"] in ("float16", "float32", "float64") else 120
