"""The keys that `kernel`, `extension` and `function` share, and that worker/checks/harness.py acts on."""

from __future__ import annotations

import ast
import builtins
import keyword
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from planrun.engine.kinds import StepKind
from planrun.plan.fields import SOURCE, STRING, Schema, field, mapping_of, one_or_more, record
from planrun.text import suggest

RESULT = "result"
# Makes each of the three kinds. A check with `time` needs its GPU to itself.
harness_kind = partial(StepKind, outputs=(), read_only=True, uses_gpu=True, alone_with=("time",))
_MODULES = ("torch", "math")
_FILLS = ("zeros", "ones", "rand", "randn", "arange")
_DTYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool")
_FP8 = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
_DTYPE = field(
    "string", "The element type of tensors that name none. Default: float32.", "int32", enum=[*_DTYPES, *_FP8]
)
_SHAPE_ONLY_CALLS = ("zeros_like", "ones_like", "full_like")
_SHAPE_ONLY_ATTRIBUTES = ("shape", "dtype", "device", "ndim", "size", "numel")


def size_schema(**bounds: int) -> Schema:
    """Return the schema of a size, which may be written as arithmetic."""
    expected = "a whole number, or arithmetic that gives one, such as 2 * 512 + 1"
    return {"type": "integer", **bounds, "x-arithmetic": True, "x-expected": expected}


def harness_keys(scalar_types: list[str]) -> dict[str, Schema]:
    """Return the schemas of the shared keys."""
    tensor = {"name": "x", "shape": [1000], "fill": "ones"}
    arithmetic = {} if "string" in scalar_types else {"x-arithmetic": True}
    argument = record(
        "A tensor, which has a `shape`, or a scalar, which has a `value`.",
        tensor,
        {
            "name": field("string", "What `equals` and later fills call it.", "x"),
            "shape": one_or_more(
                "The tensor's sizes. Each may be arithmetic.", [67, "2 * 22 + 1"], size_schema(minimum=0)
            ),
            "dtype": {**_DTYPE, "description": "The tensor's element type. Default: the check's `dtype`."},
            "fill": field(
                "string",
                f"What the tensor holds: {', '.join(_FILLS)}, a number, or a Python expression over `torch` and the "
                "earlier arguments. With no fill it is an output, poisoned before the launch.",
                "randn",
                **SOURCE,
            ),
            "contiguous": field(
                "boolean",
                "With true the tensor is a contiguous copy of its fill, and with false it keeps the fill's strides and "
                "offset. By default a strided fill is kept, except by `kernel`, whose pointers carry no strides.",
                False,
            ),
            "value": field(scalar_types, "The scalar.", 2.5, **arithmetic),
        },
        required=["name"],
    )
    return {
        "args": field("array", "The arguments, in order.", [tensor], items=argument, default=[]),
        "dtype": _DTYPE,
        "equals": mapping_of(
            "For each tensor to check, a Python expression over `torch`, `math` and the arguments as they were before "
            "the launch.",
            {"x": "x + 1"},
            {**STRING, **SOURCE},
            minProperties=1,
        ),
        "rtol": field("number", "The relative tolerance. The default suits the element type.", 0.001, minimum=0),
        "atol": field("number", "The absolute tolerance. The default suits the type and the values.", 0.001, minimum=0),
        "seed": field("integer", "Seeds the random fills.", 7, minimum=0, maximum=2**32 - 1, default=0),
        "repeat": field("integer", "Launches to check, each on new data from the next seed.", 20, minimum=1, default=1),
        "sanitize": field(
            "boolean",
            "Also look for stray and misaligned accesses, races, and reads of unwritten shared memory.",
            True,
            default=False,
        ),
        "time": record(
            "Times the code and its reference, alone on the GPU. It reports `ms`, `reference_ms` and `speedup`.",
            {"max_ms": 1.5},
            {
                "max_ms": field("number", "The longest median time that passes.", 1.5, exclusiveMinimum=0),
                "min_speedup": field("number", "The least `reference_ms / ms` that passes.", 1.2, exclusiveMinimum=0),
            },
        ),
    }


def with_dtypes(value: Mapping[str, Any]) -> dict[str, Any]:
    """Return a check's settings with a `dtype` in every tensor argument."""
    default = {"dtype": value.get("dtype", "float32")}
    return {**value, "args": [default | each if "shape" in each else each for each in value["args"]]}


def harness_problems(value: Mapping[str, Any], *, returns: bool, more_names: bool = False) -> Iterator[str]:
    """Yield what is wrong with `args` and `equals`. Most such mistakes would let a wrong result pass.

    `returns` allows `result` in `equals`. `more_names` allows unknown names, which the check's source may define.
    """
    arguments: Sequence[Mapping[str, Any]] = value.get("args", ())
    names = [argument["name"] for argument in arguments]
    tensors = [argument["name"] for argument in arguments if "shape" in argument]
    outputs = [argument["name"] for argument in arguments if "shape" in argument and "fill" not in argument]
    yield from (f"two arguments are named {name!r}" for name, count in Counter(names).items() if count > 1)
    for position, argument in enumerate(arguments):
        yield from _argument_problems(argument, returns)
        if argument.get("fill", _FILLS[0]) not in _FILLS:
            what = f"the fill of {argument['name']!r}"
            yield from expression_problems(what, argument["fill"], names[:position], outputs, _FILLS)
    checkable = [*tensors, RESULT] if returns else tensors
    for name, expression in value.get("equals", {}).items():
        if name not in checkable:
            yield f"`equals` names {name!r}, which is not a tensor argument{suggest(name, checkable)}"
        yield from expression_problems(f"the reference for {name!r}", expression, names, outputs, more_names=more_names)
    for name in outputs:
        if "equals" in value and name not in value["equals"]:
            yield f"{name!r} has no `fill`, so it is an output, but `equals` does not check it"


def _argument_problems(argument: Mapping[str, Any], returns: bool) -> Iterator[str]:
    name = argument["name"]
    if not name.isidentifier() or keyword.iskeyword(name):
        yield f"{name!r} cannot name an argument: references are Python, so it must be a Python name"
    elif name in _MODULES or (returns and name == RESULT):
        yield f"{name!r} cannot name an argument: it has a meaning of its own in `equals`"
    if ("shape" in argument) == ("value" in argument):
        yield f"the argument {name!r} needs either `shape` (a tensor) or `value` (a scalar)"
    elif "value" in argument and (misplaced := [key for key in ("dtype", "fill", "contiguous") if key in argument]):
        yield f"the scalar {name!r} cannot have `{misplaced[0]}`: it takes the type of its parameter"
    elif not argument.get("contiguous", True) and "fill" not in argument:
        yield f"{name!r} has `contiguous: false`, but no `fill` to take its strides from"


def expression_problems(
    what: str,
    expression: str,
    known: Sequence[str],
    outputs: Collection[str],
    alternatives: Sequence[str] = (),
    *,
    more_names: bool = False,
) -> Iterator[str]:
    """Yield what is wrong with an expression, which may use the `known` names but not read the `outputs`."""
    try:
        nodes = list(ast.walk(ast.parse(expression.strip(), mode="eval")))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        yield f"{what} is not a Python expression: {getattr(error, 'msg', error)}"
        return
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
    shape_only = {_used_for_its_shape(node) for node in nodes}
    read = {node.id for node in nodes if isinstance(node, ast.Name) and node not in shape_only}
    for name in sorted({node.id for node in nodes if isinstance(node, ast.Name)} - bound):
        if name in outputs and name in read:
            yield f"{what} reads {name!r}, which has no `fill` and so holds only poison"
        elif not more_names and name not in known and name not in _MODULES and not hasattr(builtins, name):
            yield f"{what} uses the unknown name {name!r}{suggest(name, [*known, *_MODULES, *alternatives])}"


def _used_for_its_shape(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Attribute) and node.attr in _SHAPE_ONLY_ATTRIBUTES:
        return node.value
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _SHAPE_ONLY_CALLS and node.args:
        return node.args[0]
    return None
