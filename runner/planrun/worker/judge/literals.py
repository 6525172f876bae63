"""Lets the noise reach the numbers that are written in a reference, which Python would compute with unseen."""

from __future__ import annotations

import ast
import math

from torch.utils._python_dispatch import _get_current_dispatch_mode

from .noise import Noise

_NAME = "planrun_literal"


def _literal(value: float) -> float:
    mode = _get_current_dispatch_mode()
    return mode.scalar(value) if isinstance(mode, Noise) else value


NAMES = {_NAME: _literal}  # those that a marked expression needs


def marked(expression: str) -> str:
    """Rewrite an expression so that each of its floats takes any noise that is active."""
    tree = ast.parse(expression.strip(), mode="eval")
    floats = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and type(node.value) is float]

    class Marker(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            if not isinstance(value := node.value, float):
                return node
            for rest in floats:  # beside 0.999, a kernel would have 0.001 as a difference
                if value < rest < 1 and math.isclose(1 - rest, value, rel_tol=1e-12):
                    return ast.parse(f"1 - {_NAME}({rest})", mode="eval").body
            return ast.Call(ast.Name(_NAME), [node], [])

    return ast.unparse(Marker().visit(tree))
