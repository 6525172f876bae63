"""Gives Python's keywords and builtins the meaning that Triton's compiler gives them.

The interpreter runs a kernel as Python, where `a and b` of two masks is just `b`, and a loop's index is no tensor.
"""

from __future__ import annotations

import ast
import builtins
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import triton.language as tl
from triton.runtime import interpreter

_SELF = "planrun_syntax"
_semantic = interpreter.interpreter_semantic


def install() -> None:
    setattr(interpreter, _SELF, sys.modules[__name__])  # it copies its own names into a kernel's module
    interpreter.FunctionRewriter.ast_transformer = _Transformer()
    tl.range = tl.core.range = loop


class _Transformer(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> Any:
        return interpreter.ASTTransformer().visit(self.generic_visit(node))

    def visit_For(self, node: ast.For) -> Any:
        if isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range":
            node.iter = _call(loop, node.iter, *node.iter.args)
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        no_parameters = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])
        operands = [ast.Lambda(no_parameters, self.visit(operand)) for operand in node.values]
        return _call(connect, node, ast.Constant(isinstance(node.op, ast.And)), *operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return _call(negate, node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in ("min", "max"):
            node.func = _call(extreme, node, node.func)
        return node


def _call(function: Callable[..., Any], place: ast.expr, *arguments: ast.expr) -> ast.Call:
    callee = ast.Attribute(ast.Name(_SELF, ast.Load()), function.__name__, ast.Load())
    return ast.copy_location(ast.Call(callee, list(arguments), []), place)


def loop(arg1: Any, arg2: Any = None, step: Any = None, *hints: Any, **named_hints: Any) -> Iterator[tl.tensor]:
    """Count as `tl.range` does, whose parameters these are, in the widest of their types."""
    limits = [0, arg1, 1] if arg2 is None else [arg1, arg2, 1]
    if step is not None:
        limits[2] = step
    dtype = functools.reduce(_semantic.integer_promote_impl, (_semantic.to_tensor(each).dtype for each in limits))
    return (_semantic.scalar_constant(index, dtype) for index in range(*limits))


def connect(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Evaluate `and` or `or`. Only a constant cuts it short."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) != is_and:
            return value
    return functools.reduce(_semantic.logical_and if is_and else _semantic.logical_or, tensors) if tensors else value


def negate(value: Any) -> Any:
    return _semantic.not_(value) if isinstance(value, tl.tensor) else not value


def extreme(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make Python's `min` or `max` take blocks. Any other function of that name stays as it is."""
    if not (of_blocks := {builtins.min: tl.minimum, builtins.max: tl.maximum}.get(function)):
        return function

    def choose(*values: Any) -> Any:
        has_tensor = any(isinstance(value, tl.tensor) for value in values)
        return functools.reduce(of_blocks, values) if has_tensor else function(*values)

    return choose
