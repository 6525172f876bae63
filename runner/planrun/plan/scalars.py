"""What a scalar's text means as a number, a truth value, a duration or a version range."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]+)*")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_ARITHMETIC = re.compile(r"[-+*/%()0-9_ ]{1,200}")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_LARGEST_EXPONENT, _LARGEST_BASE = 64, 2**64
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?) *(ms|s|min|m|h|d) *")
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_LONGEST_SECONDS = 365 * 86400
_RELEASE = re.compile(r"\s*[vV]?([0-9]{1,20}(?:\.[0-9]{1,20})*)")


def as_integer(text: str) -> int | None:
    if re.fullmatch(r"[-+]?0[xX][0-9a-fA-F]+", text):
        return int(text, 16)
    return int(text) if _INTEGER.fullmatch(text) else None


def as_number(text: str) -> float | None:
    if (integer := as_integer(text)) is not None:
        return integer
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) != float("inf") else None


def as_arithmetic(text: str) -> int | None:
    """Return the whole number that text such as `(2 ** 10 + 1) * 3` comes to, by Python's rules."""
    if not _ARITHMETIC.fullmatch(text := text.strip()):
        return None
    try:
        value = _calculate(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, MemoryError):
        return None
    return int(value) if value.denominator == 1 else None


def _calculate(node: ast.expr) -> Fraction:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return Fraction(node.value)
    if isinstance(node, ast.UnaryOp):
        return -_calculate(node.operand) if isinstance(node.op, ast.USub) else _calculate(node.operand)
    if not isinstance(node, ast.BinOp):
        raise ValueError("not arithmetic")
    left, right = _calculate(node.left), _calculate(node.right)
    is_modest = right in range(_LARGEST_EXPONENT + 1) and max(abs(left.numerator), left.denominator) <= _LARGEST_BASE
    if isinstance(node.op, ast.Pow) and not is_modest:
        raise ValueError("too large a power")
    return Fraction(_OPERATORS[type(node.op)](left, right))


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def as_flag(text: str) -> str | None:
    """Return "true" or "false" for any of the ways to set a var that is one of the two."""
    truth = {"1": True, "0": False}.get(text, as_boolean(text))
    return None if truth is None else str(truth).lower()


def as_seconds(text: str) -> float | None:
    seconds = as_number(text)
    if seconds is None and not _DURATION_PART.sub("", text):
        seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _DURATION_PART.findall(text))
    return seconds if seconds is not None and 0 < seconds <= _LONGEST_SECONDS else None


def looks_like_range(text: str) -> bool:
    return text.lstrip().startswith(("<", ">", "==", "!=", "~="))


def is_version_range(text: str) -> bool:
    clause = r"\s*((<=?|>=?)?\s*\d+(\.\d+)*|(==|!=)?\s*\d+(\.\d+)*(\.\*)?|~=\s*\d+(\.\d+)+)\s*"
    return all(re.fullmatch(clause, part, re.ASCII) for part in text.split(","))


def in_range(version: str, version_range: str) -> bool:
    """Return whether a version is in a range, by its leading release numbers: `2.1a0+rocm10` is 2.1.

    A bare `6.2` means `==6.2.*`.
    """
    from packaging.specifiers import SpecifierSet

    release = _RELEASE.match(version)
    clauses = [clause.strip() for clause in version_range.split(",")]
    clauses = [clause if looks_like_range(clause) else f"=={clause.removesuffix('.*')}.*" for clause in clauses]
    return release is not None and SpecifierSet(",".join(clauses)).contains(release[1])
