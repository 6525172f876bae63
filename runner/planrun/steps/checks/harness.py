"""The keys that `kernel`, `extension` and `function` share, and that worker/checks/harness.py acts on."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from planrun.engine.kinds import StepKind
from planrun.plan.fields import SOURCE, STRING, Schema, field, mapping_of, one_or_more, record
from planrun.steps.checks.expressions import MODULES, expression_problems, names_read
from planrun.text import suggest
from planrun.worker.search import cases, sizes

RESULT = "result"
# Makes each of the three kinds. A check with `time` needs its GPU to itself.
harness_kind = partial(StepKind, outputs=(), read_only=True, uses_gpu=True, alone_with=("time",))
FILLS = ("zeros", "ones", "rand", "randn", "arange")
_DTYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool")
_FP8 = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
DTYPE = field(
    "string", "The element type of tensors that name none. Default: float32.", "int32", enum=[*_DTYPES, *_FP8]
)
_WHOLE = "a whole number, or arithmetic that gives one, such as 2 * 512 + 1"
_WITH_A_NAME = r"^[-+*/%()0-9_ ,.]*[A-Za-z][-+*/%()\w ,.]*$"
_LARGEST_SIZE = 2**31 - 1


def size_schema(**bounds: int) -> Schema:
    """Return the schema of a size, which may be written as arithmetic over numbers and the check's `sizes`."""
    return {
        "type": ["integer", "string"],
        "pattern": _WITH_A_NAME,
        **bounds,
        "x-arithmetic": True,
        "x-expected": _WHOLE,
    }


def _bound(description: str, example: int) -> Schema:
    keywords = {"minimum": 1, "maximum": _LARGEST_SIZE, "x-arithmetic": True, "x-expected": _WHOLE}
    return field("integer", description, example, **keywords)


RANGE: Schema = record(
    "The values of one size. A number stands for that value alone.",
    {"max": 5000},
    {
        "max": _bound("The largest value.", 5000),
        "min": _bound("The smallest value. Default: 1.", 2),
        "multiple_of": _bound("Only multiples of this are tried.", 4),
    },
    required=["max"],
) | {"type": ["integer", "object"], "minimum": 1, "maximum": _LARGEST_SIZE}


def harness_keys(scalar_types: list[str]) -> dict[str, Schema]:
    """Return the schemas of the shared keys."""
    tensor = {"name": "x", "shape": [1000], "fill": "ones"}
    value = field(scalar_types, "The scalar. It may be arithmetic over `sizes`.", 2.5)
    if "string" not in scalar_types:
        value |= {"type": [*scalar_types, "string"], "pattern": _WITH_A_NAME, "x-arithmetic": True}
        value["x-expected"] = "a number, true or false, or arithmetic"
    argument = record(
        "A tensor, which has a `shape`, or a scalar, which has a `value`.",
        tensor,
        {
            "name": field("string", "What `equals` and later fills call it.", "x"),
            "shape": one_or_more(
                "The tensor's sizes. Each may be arithmetic.", [67, "2 * 22 + 1"], size_schema(minimum=0)
            ),
            "dtype": {**DTYPE, "description": "The tensor's element type. Default: the check's `dtype`."},
            "fill": field(
                "string",
                f"What the tensor holds: {', '.join(FILLS)}, a number, or a Python expression over `torch` and the "
                "earlier arguments. An earlier argument's name alone shares its memory. With no fill it is an output, "
                "poisoned before the launch.",
                "randn",
                **SOURCE,
            ),
            "contiguous": field(
                "boolean",
                "With true the tensor is a contiguous copy of its fill, and with false it keeps the fill's strides and "
                "offset. By default a strided fill is kept, except by `kernel`, whose pointers carry no strides.",
                False,
            ),
            "scratch": field("boolean", "The code may leave anything in this tensor.", True),
            "value": value,
        },
        required=["name"],
    )
    return {
        "args": field("array", "The arguments, in order.", [tensor], items=argument, default=[]),
        "dtype": DTYPE,
        "equals": mapping_of(
            "For each tensor to check, a Python expression over `torch`, `math` and the arguments as they were before "
            "the launch. A key may be an expression too, over what the launch left.",
            {"x": "x + 1"},
            {**STRING, **SOURCE},
            minProperties=1,
        ),
        "rtol": field("number", "A relative tolerance. By default, honest arithmetic sets it.", 0.001, minimum=0),
        "atol": field("number", "An absolute tolerance. By default, honest arithmetic sets it.", 0.001, minimum=0),
        "sizes": mapping_of(
            "Named sizes, for shapes, values, launches and expressions. Each is tried at its awkward values.",
            {"width": {"max": 5000}},
            RANGE,
        ),
        "vary": one_or_more(
            "What else to try: true for other data, gradients, streams and Triton configurations, `all` for other "
            "layouts too, false for none, or the names of variations.",
            ["all"],
            {"type": ["boolean", "string"], "enum": [True, False, "all", *cases.ALL]},
            minItems=1,
            default=[True],
        ),
        "seed": field("integer", "Seeds the random fills.", 7, minimum=0, maximum=2**32 - 1, default=0),
        "repeat": field("integer", "Launches to check, each on new data from the next seed.", 20, minimum=1, default=1),
        "sanitize": field(
            "boolean",
            "Look for stray and misaligned accesses, races, and reads of unwritten shared memory. By default that is "
            "done wherever it can be; with true it is an error where it cannot.",
            False,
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


def worker_settings(value: Mapping[str, Any]) -> dict[str, Any]:
    """Return a check's settings with a `dtype` in every tensor argument, and the properties of `equals` set apart."""
    default = {"dtype": value.get("dtype", "float32")}
    settings = {**value, "args": [default | each if "shape" in each else each for each in value["args"]]}
    tensors = _tensors(value)
    if "equals" not in value:
        return {**settings, "read": tensors}
    written = {*_outputs(value), *({RESULT} - {each["name"] for each in value["args"]})}
    properties = {
        left: right for left, right in value["equals"].items() if not left.isidentifier() or names_read(right) & written
    }
    subjects = {name for left, right in properties.items() for name in names_read(left) | names_read(right) & written}
    # Beside an output, an input on the left is only read.
    changed = subjects & written | {
        name for left in properties if not names_read(left) & written for name in names_read(left)
    }
    return {
        **settings,
        "changed": sorted(changed),
        "equals": {name: right for name, right in value["equals"].items() if name not in properties},
        "properties": properties,
        "subjects": [name for name in dict.fromkeys([*tensors, RESULT]) if name in subjects],
        "read": [name for name in tensors if any(name in names_read(right) for right in value["equals"].values())],
    }


def harness_problems(value: Mapping[str, Any], *, returns: bool, more_names: bool = False) -> Iterator[str]:
    """Yield what is wrong with `args`, `sizes` and `equals`. Most such mistakes would let a wrong result pass.

    `returns` allows `result` in `equals`. `more_names` allows unknown names, which the check's source may define.
    """
    arguments: Sequence[Mapping[str, Any]] = value.get("args", ())
    names, named_sizes = [argument["name"] for argument in arguments], list(value.get("sizes", ()))
    yield from (f"two arguments are named {name!r}" for name, count in Counter(names).items() if count > 1)
    yield from _size_problems(value, returns)
    for position, argument in enumerate(arguments):
        yield from _argument_problems(argument, returns)
        yield from formula_problems(f"the shape of {argument['name']!r}", argument.get("shape", ()), value)
        if argument.get("fill", FILLS[0]) not in FILLS:
            what, known = f"the fill of {argument['name']!r}", [*named_sizes, *names[:position]]
            yield from expression_problems(what, argument["fill"], known, _outputs(value), FILLS)
    checkable, known = _tensors(value) + [RESULT] * returns, [*named_sizes, *names] + [RESULT] * returns
    for left, right in value.get("equals", {}).items():
        if not left.isidentifier():
            yield from expression_problems(f"the property {left!r}", left, known, more_names=more_names)
        if names_read(left).isdisjoint(checkable):
            yield f"`equals` names {left!r}, which is not a tensor argument{suggest(left, checkable)}"
        elif left == right.strip() and left in (*_outputs(value), *[RESULT] * returns):
            yield f"`equals` compares {left!r} with itself"
        yield from expression_problems(f"the reference for {left!r}", right, known, more_names=more_names)
    checked = {name for left in value.get("equals", ()) for name in names_read(left)}
    for each in arguments if "equals" in value else ():
        if each["name"] in _outputs(value) and each["name"] not in checked and not each.get("scratch"):
            yield f"{each['name']!r} has no `fill`, so it is an output, but `equals` does not check it"


def formula_problems(what: str, formulas: Iterable[Any], value: Mapping[str, Any]) -> Iterator[str]:
    """Yield a problem for each text that is not arithmetic over the check's `sizes`."""
    names = list(value.get("sizes", ()))
    for text in (each for each in formulas if isinstance(each, str) and not sizes.is_formula(each, names)):
        unknown = "".join(suggest(name, names) for name in sorted(names_read(text) - {*names})[:1])
        yield f"{what} has {text!r}, which is neither a number nor arithmetic over the names in `sizes`{unknown}"


def _tensors(value: Mapping[str, Any]) -> list[str]:
    return [argument["name"] for argument in value.get("args", ()) if "shape" in argument]


def _outputs(value: Mapping[str, Any]) -> list[str]:
    return [each["name"] for each in value.get("args", ()) if "shape" in each and "fill" not in each]


def _size_problems(value: Mapping[str, Any], returns: bool) -> Iterator[str]:
    used = set(
        re.findall(r"\w+", repr([[each.get(key) for key in ("shape", "value", "fill")] for each in value["args"]]))
    )
    used.update(
        re.findall(r"\w+", repr([value.get(key) for key in ("call", "block", "grid", "threads", "shared_mem")]))
    )
    for name, values in sizes.ranges_of(value.get("sizes", {})).items():
        yield from name_problems(name, "a size", returns)
        if not values:
            yield f"no value of the size {name!r} is within its `min`, `max` and `multiple_of`"
        if name not in used:
            yield f"no shape, value or launch uses the size {name!r}, so all of its cases would be the same"
        if any(each["name"] == name and each.get("value") != name for each in value["args"]):
            yield f"{name!r} names both a size and an argument, so that must have `value: {name}`"


def name_problems(name: str, what: str, returns: bool) -> Iterator[str]:
    if not name.isidentifier() or keyword.iskeyword(name):
        yield f"{name!r} cannot name {what}: references are Python, so it must be a Python name"
    elif name in MODULES or (returns and name == RESULT):
        yield f"{name!r} cannot name {what}: it has a meaning of its own in `equals`"


def _argument_problems(argument: Mapping[str, Any], returns: bool) -> Iterator[str]:
    name = argument["name"]
    yield from name_problems(name, "an argument", returns)
    if ("shape" in argument) == ("value" in argument):
        yield f"the argument {name!r} needs either `shape` (a tensor) or `value` (a scalar)"
    elif "value" in argument and (misplaced := [key for key in argument if key not in ("name", "value")]):
        yield f"the scalar {name!r} cannot have `{misplaced[0]}`: it takes the type of its parameter"
    elif not argument.get("contiguous", True) and "fill" not in argument:
        yield f"{name!r} has `contiguous: false`, but no `fill` to take its strides from"
