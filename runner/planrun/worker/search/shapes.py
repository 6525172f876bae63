"""Spreads the shapes of an operator over the sizes at which libraries change their kernels."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from .sizes import Ranges, Sizes, awkward, nearest

T = TypeVar("T")
Fits = Callable[[Sizes, int], bool]  # whether a case of these sizes costs at most so many elements

MOST_FOR_A_REFERENCE = 1 << 19  # the cost up to which the whole case is computed again in float64
_USUAL, _ROUND = 1 << 14, 1 << 18  # the costs of most cases, and of those with a network's sizes
_TILES = (16, 32, 64, 128, 256)
_FEW = 8
_SHARE_OF_LEAST = 0.125  # one row or one query takes kernels of its own


class Shapes:
    """An endless stream of sizes, whose every beginning is well spread. The first sizes get most of the cases.

    A large one may cost up to `largest`, as far as `fits` agrees.
    """

    def __init__(self, ranges: Ranges, largest: int, generator: random.Random) -> None:
        self._ranges, self._largest, self._random = ranges, largest, generator
        self._waiting = {name: self._telling(values) for name, values in ranges.items()}
        self._large, self._medium = (itertools.cycle(self._corners()) for _ in range(2))
        self._sweeps = 0

    def draw(self, number: int, fits: Fits) -> Sizes:
        """Return the shape with this number. Of each ten, two are large and two are round."""
        if not self._ranges:
            return {}
        if number % 10 == 2:
            return self.grown(next(self._large), self._largest * (4 if number == 2 else 1), fits)
        if number % 10 == 7:
            return self.grown(next(self._medium), MOST_FOR_A_REFERENCE, fits)
        return self._round(fits) if number % 5 == 1 else self._sweep(fits)

    def grown(self, names: Sequence[str], room: int, fits: Fits) -> Sizes:
        """Return small sizes, of which these are made as large as there is room for."""
        sizes, growing = self._small(room, fits), list(names)
        while growing:
            name = self._random.choice(growing)
            larger = nearest(self._ranges[name], sizes[name] * self._random.uniform(1.5, 2.5))
            if larger > sizes[name] and fits(sizes | {name: larger}, room):
                sizes[name] = larger
            else:
                growing.remove(name)
        return sizes

    def _corners(self) -> list[Sequence[str]]:
        """List which sizes to make large together: all, each pair, and each alone."""
        names = list(self._ranges)
        return [names, *self._shuffled(itertools.combinations(names, 2)), *([name] for name in names)]

    def _sweep(self, fits: Fits) -> Sizes:
        """Give one size its next telling value, and each other size the next one that there is room for."""
        self._sweeps += 1
        names = list(self._ranges)
        focus = names.pop(min((self._sweeps & -self._sweeps).bit_length(), len(names)) - 1)
        sizes = self._small(_USUAL, fits)
        sizes[focus] = self._take(focus, sizes, MOST_FOR_A_REFERENCE, fits)
        room = _USUAL
        while room < MOST_FOR_A_REFERENCE and not fits(sizes, room // 2):
            room *= 2
        for name in self._shuffled(names):
            is_least = self._random.random() < _SHARE_OF_LEAST
            sizes[name] = self._ranges[name][0] if is_least else self._take(name, sizes, room, fits)
        return sizes

    def _take(self, name: str, sizes: Sizes, room: int, fits: Fits) -> int:
        waiting, values = self._waiting[name], self._ranges[name]
        for value in waiting:
            if fits(sizes | {name: value}, room):
                waiting.remove(value)
                return value
        value = nearest(values, values[0] * (values[-1] / values[0]) ** self._random.random())
        while value > sizes[name] and not fits(sizes | {name: value}, room):
            value = nearest(values, value * self._random.random())
        return value

    def _round(self, fits: Fits) -> Sizes:
        """Return sizes as networks have them: powers of two and their small multiples, often equal to each other."""
        sizes, before = {}, 0
        for name, values in self._ranges.items():
            power = 1 << self._random.randrange(min(values[-1].bit_length(), 13))
            wanted = self._random.choice([power, power, 3 * power, 5 * power, before or power, 2 * before or power])
            sizes[name] = before = nearest(values, wanted)
        while not fits(sizes, _ROUND) and (large := [name for name in sizes if sizes[name] > self._ranges[name][0]]):
            [name] = self._random.choices(large, [sizes[name] / self._ranges[name][0] for name in large])
            sizes[name] = min(nearest(self._ranges[name], sizes[name] // 2), sizes[name] - self._ranges[name].step)
        return sizes

    def _small(self, room: int, fits: Fits) -> Sizes:
        sizes = {
            name: self._random.choice(values[: self._random.randint(1, _FEW)]) for name, values in self._ranges.items()
        }
        return sizes if fits(sizes, room) else {name: values[0] for name, values in self._ranges.items()}

    def _telling(self, values: range) -> list[int]:
        """List a size's values, the likeliest to show a fault first, such as half a tile over a whole number."""
        powers = [1 << power for power in range(values[-1].bit_length())]
        tiers = [
            [values[0], *(3 * tile for tile in _TILES)],
            [5 * tile for tile in _TILES],
            [power + values.step for power in powers],
            [*(power - values.step for power in powers), *powers, *values[: 2 * _FEW]],
            awkward(values),
        ]
        return list(dict.fromkeys(value for tier in tiers for value in self._shuffled(tier) if value in values))

    def _shuffled(self, items: Iterable[T]) -> list[T]:
        listed = list(items)
        return self._random.sample(listed, len(listed))
