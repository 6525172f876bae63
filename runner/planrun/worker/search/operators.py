"""The cases of a library's operator: its shapes, each in a type, with choices, layouts and data."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..protocol import TaskError
from .cases import DATA, GRADIENTS, LAYOUTS, Strides, permuted
from .shapes import MOST_FOR_A_REFERENCE, Shapes
from .sizes import Sizes, nearest, ranges_of, whole

PERIOD = 7  # of a repeated input. It is odd, so that an offset which wraps at a power of two meets other values
HUGE = (2**31, 2**32)

_LARGEST_ON_A_GPU, _LARGEST_ON_THE_CPU = 1 << 26, 1 << 22
_LONGEST = 1 << 26  # the cost of the case with the most rows, on either
_SHARE_ON_THE_CPU = 0.75
_HUGE_ROWS = (1 << 15, 1 << 19)  # the cost of the rows that a huge case repeats
_MOST_TO_VARY = 1 << 16
_NEAR, _FAR = 4, 100  # shifts that take exp out of range: of two factors, and of one argument
_SHIFTED = ("shifted-up", "shifted-down")
# Not a broadcast gradient: it is one number, for which a norm's gradients cancel altogether.
_ARRIVING = ("", "transposed-gradient", "gapped-gradient", "")
_NAMED_FILLS = ("rand", "randn")
STRIDES = {
    "transposed": lambda shape: permuted(shape, -2),
    "heads-last": lambda shape: permuted(shape, -3, -2),
    "channels-last": lambda shape: permuted(shape, 1),
    "gapped": LAYOUTS["gapped"],
    "misaligned": LAYOUTS["misaligned"],
}


class OperatorCase(NamedTuple):
    """One call of an operator. It is plain data, so that another process can repeat it."""

    operator: int  # its place in the step's list
    seed: int
    dtype: str
    sizes: Sizes
    choices: Mapping[str, Any]
    backward: bool
    data: Mapping[str, Sequence[Any]] = {}  # by argument: a name in DATA, and the shift
    layouts: Mapping[str, str] = {}
    gradient: str = ""  # a name in GRADIENTS
    calls: int = 1
    huge: int = 0  # the number of elements that its largest tensor passes

    def with_data(self, data: Mapping[str, Sequence[Any]]) -> OperatorCase:
        """Return the case with other data. The gradients of huge values are all rounding, so those are not taken."""
        return self._replace(data=data, backward=False, gradient="") if _is_huge(data) else self._replace(data=data)

    def title(self) -> str:
        """Return "bfloat16, rows=129, width=8, x scaled by 32"."""
        parts = [self.dtype, *(f"{name}={value}" for name, value in {**self.sizes, **self.choices}.items())]
        changes: dict[str, list[str]] = {}
        for name, (variation, shift) in self.data.items():
            changes.setdefault(DATA[variation].words.format(shift=shift), []).append(name)
        for name, layout in self.layouts.items():
            changes.setdefault(layout, []).append(name)
        parts += [f"{' and '.join(names)} {words}" for words, names in changes.items()]
        parts += [f"a gradient that arrives {GRADIENTS[self.gradient].words}"] if self.gradient else []
        parts += [f"past 2**{self.huge.bit_length() - 1} elements"] if self.huge else []
        return ", ".join(parts + [f"in one of {self.calls} calls"] * (self.calls > 1))


class Operator:
    """One of a `library` step's operators, with the step's defaults filled in."""

    def __init__(self, number: int, keys: Mapping[str, Any]) -> None:
        self.number, self.keys, self.name = number, keys, keys["name"]
        self.ranges = ranges_of(keys["sizes"])
        self.repeated = [name for name, each in keys["sizes"].items() if isinstance(each, dict) and each.get("repeats")]
        self._floats = [name for name, each in keys["args"].items() if "float" in each.get("dtype", "float")]

    def shapes_of(self, sizes: Sizes, choices: Mapping[str, Any]) -> dict[str, list[int]]:
        names = {**choices, **sizes}
        return {name: [self._whole(size, names) for size in arg["shape"]] for name, arg in self.keys["args"].items()}

    def cost(self, sizes: Sizes, choices: Mapping[str, Any]) -> int:
        """Return a case's work, in elements."""
        beyond = self._whole(self.keys["cost"], {**choices, **sizes})
        return beyond + sum(map(math.prod, self.shapes_of(sizes, choices).values()))

    def reduced(self, sizes: Sizes, choices: Mapping[str, Any]) -> Sizes:
        """Return the sizes of the small input that a large case repeats. A small case keeps its own."""
        for name in sorted(self.repeated, key=lambda name: -sizes[name]):
            if self.cost(sizes, choices) > MOST_FOR_A_REFERENCE:
                sizes = sizes | {name: min(sizes[name], self.period(name))}
        return sizes

    def period(self, name: str) -> int:
        return PERIOD * self.ranges[name].step

    def specs(self, case: OperatorCase, sizes: Sizes) -> list[dict[str, Any]]:
        """Return the arguments at these sizes, as a check's `args` would have them."""
        specs = [{"name": name, "value": value} for name, value in case.choices.items()]
        for name, shape in self.shapes_of(sizes, case.choices).items():
            spec = {"name": name, "dtype": case.dtype, **self.keys["args"][name], "shape": shape, "contiguous": True}
            if name in case.data:
                variation, shift = case.data[name]
                spec["then"] = DATA[variation].expression.format(name, shift=shift)
            specs.append(spec)
        return specs

    def layouts(self, case: OperatorCase) -> dict[str, Strides]:
        shapes = self.shapes_of(case.sizes, case.choices)
        return {name: STRIDES[layout](shapes[name]) for name, layout in case.layouts.items()}

    def groups(self, seed: int, effort: float, *, is_gpu: bool) -> Iterator[list[OperatorCase]]:
        """Yield the cases of each shape. More effort yields the same ones, and more."""
        count = math.ceil(self.keys["shapes"] * effort * (1 if is_gpu else _SHARE_ON_THE_CPU))
        largest = _LARGEST_ON_A_GPU if is_gpu else _LARGEST_ON_THE_CPU
        streams = [self._stream(self._generator(seed, dtype), dtype, largest) for dtype in self.keys["dtypes"]]
        for _ in range(count):
            yield from map(next, streams)

    def huge_cases(self, seed: int, effort: float) -> Iterator[OperatorCase]:
        """Yield cases with round and with odd rows past each limit. `worker/libraries` gives them their length."""
        generator = self._generator(seed, "huge")
        shapes, choices = Shapes(self.ranges, 0, generator), self._choices(generator)
        dtypes = self.keys["dtypes"]
        narrow = itertools.cycle([each for each in reversed(dtypes) if "16" in each] or dtypes)
        for number in range(math.ceil(self.keys["huge"] * effort) if self.repeated else 0):
            is_odd, chosen, (length, *_) = number % 4 in (1, 2), next(choices), self.repeated
            rows = {length: self.period(length)}
            others = [name for name in self.ranges if name != length]
            sizes = shapes.grown(
                others,
                generator.choice(_HUGE_ROWS),
                lambda sizes, room: self.cost(sizes | rows, chosen) <= room,  # noqa: B023
            )
            for name, values in self.ranges.items():
                sizes[name] = nearest(values, (1 << sizes[name].bit_length() - 1) - is_odd * values.step)
            dtype = dtypes[0] if number % 4 == 3 else next(narrow)  # four bytes each fit only past the first limit
            case = OperatorCase(
                self.number, generator.getrandbits(32), dtype, sizes | rows, chosen, self.keys["backward"]
            )
            yield case._replace(huge=HUGE[1 - number % 2])

    def _whole(self, size: int | str, names: Mapping[str, Any]) -> int:
        try:
            return whole(size, names)
        except TaskError as error:
            raise TaskError(f"{self.name}, with {names}: {error}", remedy=error.result["remedy"]) from None

    def _generator(self, seed: int, stream: str) -> random.Random:
        return random.Random(f"{seed} {self.name} {self.keys['call']} {stream}")

    def _stream(self, generator: random.Random, dtype: str, largest: int) -> Iterator[list[OperatorCase]]:
        shapes, vary = Shapes(self.ranges, largest, generator), self.keys["vary"]
        data = self._data(generator) if vary else []
        if vary == "all":  # such a library compiles for each shape, and would again for a case with no gradients
            data = [each for each in data if not _is_huge(each)]
        upcoming = itertools.cycle(data)
        for number, chosen in enumerate(self._choices(generator)):

            def fits(sizes: Sizes, room: int, chosen: Mapping[str, Any] = chosen) -> bool:
                cost = self.cost(sizes, chosen)
                if cost <= min(room, MOST_FOR_A_REFERENCE):
                    return True
                return cost <= room and self.cost(self.reduced(sizes, chosen), chosen) <= MOST_FOR_A_REFERENCE

            is_longest = not number and bool(self.repeated)
            sizes = self._longest(chosen) if is_longest else shapes.draw(number, fits)
            plain = OperatorCase(self.number, generator.getrandbits(32), dtype, sizes, chosen, self.keys["backward"])
            if is_longest and largest < _LONGEST:  # on the CPU its gradients take seconds
                plain = plain._replace(backward=False)
            elif vary and generator.random() < 1 / 3:
                plain = self._strided(plain, generator)
            group, most = [plain], MOST_FOR_A_REFERENCE if vary == "all" else _MOST_TO_VARY
            if data and self.cost(sizes, chosen) <= most:
                group += [plain.with_data(each) for each in (data if vary == "all" else [next(upcoming)])]
            if number == 1 and self.keys["repeat"] > 1:
                group.append(plain._replace(calls=self.keys["repeat"], backward=False, gradient=""))
            yield group

    def _longest(self, choices: Mapping[str, Any]) -> Sizes:
        """Return the shape with the most rows: the first size that repeats is at its largest, and the rest least."""
        sizes, name = {name: values[0] for name, values in self.ranges.items()}, self.repeated[0]
        sizes[name] = self.ranges[name][-1]
        while self.cost(sizes, choices) > _LONGEST and sizes[name] > self.ranges[name][0]:
            sizes[name] = nearest(self.ranges[name], sizes[name] / 2)
        return sizes

    def _choices(self, generator: random.Random) -> Iterator[dict[str, Any]]:
        """Yield every combination before any comes again."""
        choices = self.keys["choices"]
        combinations = [dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())]
        while True:
            yield from generator.sample(combinations, len(combinations))

    def _data(self, generator: random.Random) -> list[dict[str, Sequence[Any]]]:
        """List the other data: each variation for all the arguments or for one, and shifts in opposite directions."""
        names = [name for name in self._floats if self.keys["args"][name]["fill"] in _NAMED_FILLS]
        listed: list[dict[str, Sequence[Any]]] = []
        for variation in DATA if names else ():
            for shift in (_NEAR, _FAR) if variation in _SHIFTED else [0]:
                is_all = variation != "huge" and shift != _FAR and generator.random() < 0.5
                listed.append(dict.fromkeys(names if is_all else [generator.choice(names)], (variation, shift)))
        for shift in (_NEAR, 2 * _NEAR) if len(names) > 1 else ():
            listed.append({name: (variation, shift) for name, variation in zip(names, _SHIFTED, strict=False)})
        return generator.sample(listed, len(listed))

    def _strided(self, case: OperatorCase, generator: random.Random) -> OperatorCase:
        """Give one layout to all the arguments, or to one, and another to the gradient that arrives."""
        layout, shapes = generator.choice(self.keys["layouts"]), self.shapes_of(case.sizes, case.choices)
        names = [name for name, shape in shapes.items() if STRIDES[layout](shape) != permuted(shape, -1)]
        names = generator.sample(names, 1) if names and generator.random() < 0.5 else names
        gradient = generator.choice(_ARRIVING) if case.backward else ""
        return case._replace(layouts=dict.fromkeys(names, layout), gradient=gradient)


def _is_huge(data: Mapping[str, Sequence[Any]]) -> bool:
    return any(variation == "huge" for variation, _ in data.values())
