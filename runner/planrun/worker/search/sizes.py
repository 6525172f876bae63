"""Named sizes: the values to try, the arithmetic over them, and the smallest at which a check still fails."""

from __future__ import annotations

import ast
import functools
import math
import random
from collections.abc import Callable, Collection, Iterator, Mapping
from types import CodeType
from typing import Any

from ..protocol import TaskError

Sizes = dict[str, int]
Ranges = Mapping[str, range]

_CASES, _STARTS = 200, 50
_MOST_TOGETHER = 1 << 24  # the product of several sizes, which are not all large in one case
_FIRST = 131  # a prime, and more than a few warps
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "cdiv": lambda size, block: -(-size // block),
    "next_power_of_2": lambda size: 1 << max(0, size - 1).bit_length(),
}
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Call, ast.Name, ast.Load)


def ranges_of(bounds: Mapping[str, Any]) -> dict[str, range]:
    """Return the values that each of a check's `sizes` may take."""
    ranges = {}
    for name, bound in bounds.items():
        keys = bound if isinstance(bound, Mapping) else {"min": bound, "max": bound}
        step = keys.get("multiple_of", 1)
        ranges[name] = range(-(-keys.get("min", 1) // step) * step, keys["max"] + 1, step)
    return ranges


def is_formula(text: object, names: Collection[str]) -> bool:
    """Return whether this is text with arithmetic over some of these sizes, and nothing else."""
    formula = _compiled(text) if isinstance(text, str) else None
    return formula is not None and all(name in names for name in formula[1])


@functools.cache
def _compiled(text: str) -> tuple[CodeType, set[str]] | None:
    """Return the code of arithmetic over names, and those names."""
    try:
        nodes = list(ast.walk(ast.parse(text.strip(), mode="eval").body))
        code = compile(text.strip(), "<size>", "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    used = {node.id for node in nodes if isinstance(node, ast.Name)} - _FUNCTIONS.keys()
    rest = [node for node in nodes if not isinstance(node, _ARITHMETIC)]
    is_plain = all(isinstance(node, ast.Constant) and isinstance(node.value, (int, float)) for node in rest)
    return (code, used) if is_plain and used else None


def calculate(value: Any, sizes: Mapping[str, int]) -> Any:
    """Return what a formula comes to. Any other value stays as it is."""
    if not is_formula(value, sizes) or not (formula := _compiled(value)):
        return value
    try:
        return eval(formula[0], {"__builtins__": {}, **_FUNCTIONS, **sizes})
    except (ArithmeticError, TypeError, ValueError, AttributeError) as error:
        raise TaskError(f"`{value}` cannot be worked out: {error}") from None


def whole(size: int | str, sizes: Mapping[str, int]) -> int:
    """Return what a size comes to."""
    value = calculate(size, sizes)
    if isinstance(value, complex) or value % 1 or value < 0:
        raise TaskError(f"`{size}` comes to {value}, which is no size", remedy="Use `//`, `min` or `multiple_of`.")
    return int(value)


def first(ranges: Ranges) -> Sizes:
    """Return the sizes at which the data is varied: modest, and odd if they may be."""
    wanted = _FIRST if len(ranges) <= 3 else int(_FIRST ** (3 / len(ranges))) | 1
    return {name: nearest(values, wanted) for name, values in ranges.items()}


def to_start_with(ranges: Ranges, seed: int) -> Iterator[Sizes]:
    """Yield `first`, and then the cases of about its size, in case that has no reference."""
    yield (start := first(ranges))
    others = [each for each in to_try(ranges, seed) if each != start]
    yield from sorted(others, key=lambda each: sum(abs(math.log(each[name] / start[name])) for name in each))[:_STARTS]


def largest(ranges: Ranges) -> Sizes:
    return {name: values[-1] for name, values in ranges.items()}


def to_try(ranges: Ranges, seed: int) -> list[Sizes]:
    """Return each size at each awkward value, the smallest case first, and then random cases to make 200."""
    generator = random.Random(seed)

    def drawn(**fixed: int) -> Sizes:  # evenly by digits, so that most cases are small
        shares = {name: generator.random() for name in ranges}
        while True:
            sizes = {
                name: nearest(each, each[0] * (each[-1] / each[0]) ** shares[name]) for name, each in ranges.items()
            }
            if len(ranges) == 1 or math.prod((sizes | fixed).values()) <= _MOST_TOGETHER or not any(shares.values()):
                return sizes | fixed
            shares = {name: max(0, share - 0.1) for name, share in shares.items()}

    listed = [drawn(**{name: value}) for name, values in ranges.items() for value in awkward(values)]
    listed.append({name: values[0] for name, values in ranges.items()})
    listed += [largest(ranges)] * (math.prod(largest(ranges).values()) <= _MOST_TOGETHER)
    listed.sort(key=lambda sizes: math.prod(sizes.values()))
    cases = {tuple(sizes.values()): sizes for sizes in listed}
    for _ in range(10 * _CASES):
        if len(cases) < _CASES:
            cases.setdefault(tuple((sizes := drawn()).values()), sizes)
    return list(cases.values())


def shrink(failing: Sizes, ranges: Ranges, fails: Callable[[Sizes], bool]) -> None:
    """Ask `fails` of ever smaller sizes, until none can be lowered. Its last yes is for the smallest."""
    before: Sizes = {}
    while before != failing:
        before = failing
        for name, values in ranges.items():
            for value in _descent(values, failing[name], lambda value: fails({**failing, name: value})):  # noqa: B023
                failing = {**failing, name: value}


def _descent(values: range, failing: int, fails: Callable[[int], bool]) -> Iterator[int]:
    """Yield lower values that fail: the first awkward one, and then by bisection below that."""
    passing = values[0] - values.step
    for value in (value for value in awkward(values) if value < failing):
        if fails(value):
            yield (failing := value)
            break
        passing = value
    while between := range(passing + values.step, failing, values.step):
        if fails(middle := between[len(between) // 2]):
            yield (failing := middle)
        else:
            passing = middle


def awkward(values: range) -> list[int]:
    """Return the ends of a range, and its powers of two with their small multiples and their neighbours."""
    marks = [factor << power for power in range(values[-1].bit_length()) for factor in (1, 3, 5)]
    near = {nearest(values, mark) + side * values.step for mark in marks for side in (-1, 0, 1)}
    return sorted(value for value in {values[0], values[-1], *near} if value in values)


def nearest(values: range, wanted: float) -> int:
    return values[min(max(round((wanted - values[0]) / values.step), 0), len(values) - 1)]
