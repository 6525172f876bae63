"""Finding where inline Python uses a reference, which is a str, as a number or a truth value.

inline.py adds the comparisons with a number that only the run can see.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import repeat

from planrun.plan.scalars import as_flag, as_number
from planrun.plan.source import Foreign

_UNKNOWN: ast.expr = ast.Yield()  # stands for a value that the code does not write out
_TESTING = ("bool", "all", "any")
_TAKING_TEXT = ("format", "dict", "get", "getenv", "print")
_AS_TRUTH = """so it is true even when it is 'false' or '0'; write `${{ … }} == "true"`, or `!= ""` for "is set\""""
_AS_OPTION = """so an option takes 'false' as true; write `${{ … }} == "true"`, or `str(${{ … }})` to pass text"""
_AS_NUMBER = "but is used as a number; write `int(${{ … }})` or `float(${{ … }})`"
_AS_EQUAL = "so it never equals a number, True, False or None; write `int(${{ … }})`, or compare it with a str"


def mistaken_uses(tree: ast.Module, values: Mapping[str, str]) -> Iterator[str]:
    """Yield a message for each such use. `values` are by placeholder, and empty while they are not known."""
    uses = _Uses(tree, values)
    found = {(getattr(node, "lineno", 1), fault) for node in ast.walk(tree) if (fault := uses.fault(node))}
    for line, fault in sorted(found):
        yield f"in line {line} of the code, a reference is a str, {fault}"


class _Uses:
    def __init__(self, tree: ast.Module, values: Mapping[str, str]) -> None:
        self._values = values
        definitions = (node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)))
        self._functions = {node.name: node.args for node in definitions}
        self._called = {getattr(node.func, "id", "") for node in ast.walk(tree) if isinstance(node, ast.Call)}
        self._bound: dict[str, list[ast.expr]] = defaultdict(list)  # what each name, attribute and item is given
        for node in ast.walk(tree):
            for target, value in self._bindings(node):
                self._bound[target].append(value)

    def fault(self, node: ast.AST) -> str | None:
        match node:
            case ast.Assert(test=test) | ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test):
                return self._tested(test)
            case ast.UnaryOp(op=ast.Not(), operand=test):
                return self._tested(test)
            case ast.BoolOp(op=ast.And(), values=[*tests, _]):
                return self._tested(*tests)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._tested(*(test for loop in node.generators for test in loop.ifs))
            case ast.Call(func=ast.Name(id=name), args=[test]) if name in _TESTING:
                return self._tested(*getattr(test, "elts", [test]))
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), keywords=options):
                texts = (text for each in options if (each.arg or "").islower() for text in self._texts(each.value))
                if name not in (*_TAKING_TEXT, *self._functions) and not {"true", "false"}.isdisjoint(texts):
                    return _AS_OPTION
            case ast.BinOp(left=left, op=operator, right=right) if not isinstance(operator, ast.Mod):
                return self._computed(left, right)
            case ast.Compare(left=left, ops=operators, comparators=others):
                return next(filter(None, map(self._compared, [left, *others], operators, others)), None)
        return None

    def _tested(self, *tests: ast.expr) -> str | None:
        """Find the references that are tested for truth and hold a flag or a number: `if "false"` is always true."""
        operands = (part for test in tests for part in _operands(test))
        for text in (text for part in operands for text in self._texts(part)):
            is_false = as_flag(text) == "false" or as_number(text) == 0
            # `if ${{ env.CI }}` asks whether it is set, and for CI=true either reading agrees.
            if is_false or (not isinstance(text, Foreign) and (as_flag(text) or as_number(text))):
                return _AS_TRUTH
        return None

    def _computed(self, *sides: ast.expr) -> str | None:
        numeric = [any(as_number(text) is not None for text in self._texts(side)) for side in sides]
        is_number = (found or self._is_not_text(side) for found, side in zip(numeric, sides, strict=True))
        return _AS_NUMBER if any(numeric) and all(is_number) else None

    def _compared(self, left: ast.expr, comparison: ast.cmpop, right: ast.expr) -> str | None:
        if isinstance(comparison, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)):
            return self._computed(left, right)
        for one, other in (left, right), (right, left):
            # A name that also holds something else, as after `n = None`, may well be compared with that.
            if len(self._texts(one)) == len(self._sources(one)) > 0 and self._is_not_text(other):
                return _AS_EQUAL
        return None

    def _bindings(self, node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
        match node:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    yield from _unpacked(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
                yield from _unpacked(target, value)
            case ast.For(target=target, iter=items) | ast.comprehension(target=target, iter=items):
                for item in getattr(items, "elts", [_UNKNOWN]):
                    yield from _unpacked(target, item)
            case ast.withitem(optional_vars=ast.expr() as target):
                yield from _unpacked(target, _UNKNOWN)
            case ast.Call(func=ast.Name(id=name), args=given, keywords=options) if name in self._functions:
                parameters = self._functions[name]
                yield from zip((each.arg for each in (*parameters.posonlyargs, *parameters.args)), given, strict=False)
                yield from ((option.arg, option.value) for option in options if option.arg)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() if (
                getattr(node, "name", None) not in self._called
            ):
                yield from ((each.arg, _UNKNOWN) for each in ast.walk(node.args) if isinstance(each, ast.arg))
            case ast.arguments(args=parameters_, defaults=defaults):
                yield from zip((each.arg for each in reversed(parameters_)), reversed(defaults), strict=False)

    def _sources(self, node: ast.expr) -> list[ast.expr]:
        """Return the expressions that a node can stand for, through assignments and arguments."""
        sources, queue, seen = [], [node], set()
        for each in queue:
            match each:
                case ast.NamedExpr(value=value) | ast.JoinedStr(values=[ast.Constant() as value]):
                    queue.append(value)
                case ast.BoolOp(values=parts):
                    queue += parts
                case ast.Subscript(value=owner) if len(self._bound.get(ast.unparse(owner), ())) > 1:
                    sources.append(_UNKNOWN)
                case ast.Name() | ast.Attribute() | ast.Subscript() if (name := ast.unparse(each)) in self._bound:
                    queue += () if name in seen else self._bound[name]
                    seen.add(name)
                case _:
                    sources.append(each)
        return sources

    def _texts(self, node: ast.expr) -> list[str]:
        """Return the references' values that a node can be. A name that is also given anything computed has none."""
        texts = []
        for source in self._sources(node):
            match source:
                case ast.Name(id=name) | ast.Constant(value=str(name)) if name in self._values:
                    texts.append(self._values[name])
                case ast.Constant():
                    pass
                case _:
                    return []
        return texts

    def _is_not_text(self, node: ast.expr) -> bool:
        sources = self._sources(node)
        return bool(sources) and all(map(_is_plainly_not_text, sources))


def _operands(test: ast.expr) -> list[ast.expr]:
    return [part for value in test.values for part in _operands(value)] if isinstance(test, ast.BoolOp) else [test]


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """Yield what an assignment gives to each name, and to each item of a dict that it writes out."""
    if isinstance(target, (ast.Tuple, ast.List)):
        items = getattr(value, "elts", [])
        for part, item in zip(target.elts, items if len(items) == len(target.elts) else repeat(_UNKNOWN), strict=False):
            yield from _unpacked(part, item)
        return
    yield ast.unparse(target), value
    if isinstance(value, ast.Dict):
        for key, item in zip(value.keys, value.values, strict=True):
            yield from _unpacked(ast.Subscript(target, key), item) if key else ()


def _is_plainly_not_text(node: ast.expr) -> bool:
    """Return whether a node is a number, True, False or None, or a collection of such."""
    match node:
        case ast.Constant(value=value):
            return not isinstance(value, str)
        case ast.Call(func=ast.Name(id=name)):
            return name in ("int", "float", "len", "range")
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
            return bool(parts) and all(map(_is_plainly_not_text, parts))
        case ast.BinOp(left=left, right=right):
            return _is_plainly_not_text(left) and _is_plainly_not_text(right)
    return isinstance(node, (ast.UnaryOp, ast.Compare))
