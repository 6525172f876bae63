"""Reads the Python expressions of a check: the names that they use, and what is wrong with them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Collection, Iterator, Sequence

from planrun.text import suggest

MODULES = ("torch", "math")
_SHAPE_ONLY_CALLS = ("zeros_like", "ones_like", "full_like")
_SHAPE_ONLY_ATTRIBUTES = ("shape", "dtype", "device", "ndim", "size", "numel")
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def names_read(expression: str) -> set[str]:
    """Return the names of which an expression uses more than the shape."""
    try:
        return _names(expression)[1]
    except _UNREADABLE:
        return set()


def expression_problems(
    what: str,
    expression: str,
    known: Sequence[str],
    outputs: Collection[str] = (),
    alternatives: Sequence[str] = (),
    *,
    more_names: bool = False,
) -> Iterator[str]:
    """Yield what is wrong with an expression, which may use the `known` names but not read the `outputs`."""
    try:
        used, read = _names(expression)
    except _UNREADABLE as error:
        yield f"{what} is not a Python expression: {getattr(error, 'msg', error)}"
        return
    for name in sorted(used):
        if name in outputs and name in read:
            yield f"{what} reads {name!r}, which has no `fill` and so holds only poison"
        elif not more_names and name not in known and name not in MODULES and not hasattr(builtins, name):
            yield f"{what} uses the unknown name {name!r}{suggest(name, [*known, *MODULES, *alternatives])}"


def _names(expression: str) -> tuple[set[str], set[str]]:
    """Return an expression's free names, and those of them that it reads."""
    nodes = list(ast.walk(ast.parse(expression.strip(), mode="eval")))
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
    shape_only = {_used_for_its_shape(node) for node in nodes}
    free = [node for node in nodes if isinstance(node, ast.Name) and node.id not in bound]
    return {node.id for node in free}, {node.id for node in free if node not in shape_only}


def _used_for_its_shape(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Attribute) and node.attr in _SHAPE_ONLY_ATTRIBUTES:
        return node.value
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _SHAPE_ONLY_CALLS and node.args:
        return node.args[0]
    return None
