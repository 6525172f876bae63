"""The keys of a `library` step, and what can be wrong with them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from planrun.diagnosis.switches import switches
from planrun.plan.fields import SOURCE, Schema, field, mapping_of, one_or_more, record
from planrun.steps.checks.expressions import expression_problems
from planrun.steps.checks.harness import DTYPE, FILLS, RANGE, name_problems, size_schema
from planrun.text import suggest
from planrun.worker.search.operators import PERIOD, STRIDES
from planrun.worker.search.sizes import is_formula, ranges_of

_MOST_COMBINATIONS = 10_000
_FLOATS = [name for name in DTYPE["enum"] if "float" in name]
_DEFAULTS = {
    "dtypes": ["float32", "float16", "bfloat16"],
    "backward": False,
    "shapes": 24,
    "vary": True,
    "huge": 2,
    "layouts": list(STRIDES),
    "repeat": 20,
    "slack": 1,
    "tf32": False,
    "workarounds": [],
    "sizes": {},
    "choices": {},
    "cost": 0,
}
# These may stand in the step, for all its operators, and in one operator.
_SHARED: dict[str, Schema] = {
    "dtypes": one_or_more(
        "The types of the tensors that name none. Default: float32, float16 and bfloat16.",
        ["float32"],
        {"type": "string", "enum": _FLOATS},
        minItems=1,
    ),
    "backward": field("boolean", "Also compare the gradient of each floating argument.", True),
    "shapes": field(
        "integer", "Shapes to try in each type; cpu tries fewer. Default: 24.", 64, minimum=1, maximum=10**5
    ),
    "vary": field(
        ["boolean", "string"],
        "With true, the default, also try other layouts and data. `all` tries nearly all the data on each shape.",
        "all",
        enum=[True, False, "all"],
    ),
    "layouts": one_or_more(
        "The other layouts to try. Default: all.",
        ["channels-last"],
        {"type": "string", "enum": list(STRIDES)},
        minItems=1,
    ),
    "huge": field("integer", "Cases past 2**32 and 2**31 elements, in turn. Default: 2.", 4, minimum=0, maximum=1000),
    "repeat": field("integer", "How often one case of each type is called. Default: 20.", 1000, minimum=1),
    "slack": field(
        ["number", "object"],
        "Multiplies the error that a library's algorithm may add, in all types or by type. Default: 1.",
        {"float32": 64},
        minimum=0,
        propertyNames={"enum": _FLOATS},
        additionalProperties={"type": "number", "minimum": 0},
    ),
    "rtol": field("number", "A relative tolerance, added to that of honest arithmetic.", 0.001, minimum=0),
    "atol": field("number", "An absolute one. With both, only they count.", 0.001, minimum=0),
    "tf32": field("boolean", "Let float32 products and convolutions use TF32.", True),
    "workarounds": one_or_more("The switches to try on a failure, in order.", ["no-cudnn"]),
}
_SIZE = size_schema(minimum=1)
_ARGUMENT = record(
    "A tensor: its shape alone, or these keys.",
    {"shape": ["rows"], "fill": "rand"},
    {
        "shape": field("array", "Its sizes. Each may be arithmetic.", ["rows", "2 * width"], items=_SIZE),
        "dtype": {**DTYPE, "description": "Its type. Default: each of `dtypes`."},
        "fill": field("string", "What it holds, as in a `function`. Default: randn.", "rand", **SOURCE),
    },
    required=["shape"],
) | {"type": ["array", "object"], "items": _SIZE}
_REPEATS = field("boolean", "Each index along it is computed alone, so a large case can repeat a small one.", True)
_OPERATOR = record(
    "One operator.",
    {"name": "exp", "call": "x.exp()", "sizes": {"n": {"max": 5000}}, "args": {"x": ["n"]}},
    {
        "name": field("string", "Its name in the reports. Operators may share one.", "layer_norm", minLength=1),
        "call": field(
            "string", "An expression over the arguments, sizes and choices.", "x.exp()", minLength=1, **SOURCE
        ),
        "equals": field("string", "Its reference, if the call has no float64 form.", "a @ b", minLength=1, **SOURCE),
        "sizes": mapping_of(
            "Named sizes, as in a `function`. The first get most of the cases.",
            {"rows": {"max": 100000, "repeats": True}},
            {**RANGE, "properties": {**RANGE["properties"], "repeats": _REPEATS}},
        ),
        "choices": mapping_of(
            "Named values, the plainest first. Every combination is tried before any comes again.",
            {"stride": [1, 2]},
            {"type": "array", "minItems": 1, "items": {"type": ["integer", "number", "boolean", "string"]}},
        ),
        "args": mapping_of("The tensors, by name.", {"x": ["rows", "width"]}, _ARGUMENT, default={}),
        "cost": {
            **size_schema(minimum=0),
            "description": "The work beyond reading the arguments, in elements. It keeps a case quick.",
            "examples": ["m * n"],
        },
        **_SHARED,
    },
    required=["name", "call"],
)
_KNOWN = record(
    "A fault that has been reported.",
    {"operator": "topk", "where": "width == 8", "link": "https://example.org/issues/1"},
    {
        "operator": field("string", "The operator's name.", "topk"),
        "where": field(
            "string",
            "Python over the case's sizes and choices, `dtype`, `backend`, `arch`, `library`, `case` and `message`.",
            "width == 8",
            **SOURCE,
        ),
        "link": field("string", "The report.", "https://example.org/issues/1", minLength=1),
    },
    required=["operator", "where", "link"],
)
SCHEMA = record(
    "Searches a library's operators for wrong values, over sizes, types, layouts and data, against float64 on the CPU.",
    {"name": "torch's own kernels", "operators": _OPERATOR["examples"]},
    {
        "name": field("string", "The library, for a failure's message.", "cuDNN", minLength=1),
        "operators": field("array", "The operators.", _OPERATOR["examples"], items=_OPERATOR, minItems=1),
        "file": field("string", "A Python file, whose names the calls may use. Empty for none.", "attention.py"),
        "code": field("string", "The same as text, run after that.", "import torch.nn.functional as F", **SOURCE),
        "effort": field("number", "Multiplies the number of cases.", 10, exclusiveMinimum=0, maximum=1000, default=1),
        "seed": field("integer", "The same seed gives the same cases.", 7, minimum=0, maximum=2**32 - 1, default=0),
        "accept": field(
            "string",
            "With `known`, a known fault is an expected failure.",
            "known",
            enum=["none", "known"],
            default="none",
        ),
        "known": field(
            "array", "Known faults, beside those that planrun lists.", _KNOWN["examples"], items=_KNOWN, default=[]
        ),
        "processes": field("integer", "Share the shapes among so many processes.", 4, minimum=1, maximum=16, default=1),
        "compiles": field("boolean", "The calls use torch.compile, so they need a compiler.", True),
        **_SHARED,
    },
    required=["name", "operators"],
)


def operators_of(value: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a step's operators, each with all its keys."""
    shared = _DEFAULTS | {key: value[key] for key in _SHARED if key in value}
    operators = [shared | each for each in value["operators"]]
    for each in operators:
        args = {name: {"shape": arg} if isinstance(arg, list) else arg for name, arg in each["args"].items()}
        each["args"] = {name: {"fill": "randn", **arg} for name, arg in args.items()}
        slack = each["slack"]
        each["slack"] = {name: slack.get(name, 1) if isinstance(slack, dict) else slack for name in each["dtypes"]}
    return operators


def check(value: Mapping[str, Any], options: Mapping[str, Any], os: str | None) -> Iterator[str]:
    operators, has_source = operators_of(value), bool(value.get("file") or value.get("code"))
    for each in operators:
        yield from (f"{each['name']}: {problem}" for problem in _problems(each, has_source=has_source))
    names = [each["name"] for each in operators]
    for known in value["known"]:
        if (name := known["operator"]) not in names:
            yield f"`known` names {name!r}, which is not an operator of this step{suggest(name, names)}"
        own = [each for keys in operators if keys["name"] == name for each in (*keys["sizes"], *keys["choices"])]
        facts = [*own, "dtype", "backend", "arch", "library", "case", "message"]
        yield from expression_problems(f"the `where` of {name}", known["where"], facts)


def _problems(operator: Mapping[str, Any], *, has_source: bool) -> Iterator[str]:
    sizes, choices, args = operator["sizes"], operator["choices"], operator["args"]
    names = [*sizes, *choices, *args]
    for name in dict.fromkeys(names):
        yield from name_problems(name, "an argument, a size or a choice", returns=False)
        if names.count(name) > 1:
            yield f"{name!r} is named more than once among `sizes`, `choices` and `args`"
    yield from _size_problems(operator)
    for place, (name, arg) in enumerate(args.items()):
        if arg["fill"] not in FILLS:
            earlier = [*sizes, *choices, *list(args)[:place]]
            yield from expression_problems(f"the fill of {name!r}", arg["fill"], earlier, (), FILLS)
    for key in ("call", "equals"):
        if key in operator:
            yield from expression_problems(f"`{key}`", operator[key], names, more_names=has_source)
    for name in operator["workarounds"]:
        if name not in switches():
            yield f"there is no switch {name!r}{suggest(name, switches())}"


def _size_problems(operator: Mapping[str, Any]) -> Iterator[str]:
    sizes, choices, args = operator["sizes"], operator["choices"], operator["args"]
    for name, values in ranges_of(sizes).items():
        if not values:
            yield f"no value of the size {name!r} is within its `min`, `max` and `multiple_of`"
        elif isinstance(sizes[name], dict) and sizes[name].get("repeats") and PERIOD * values.step > values[-1]:
            yield f"{name!r} repeats {PERIOD * values.step} rows, so its `max` must be at least that"
    if math.prod(map(len, choices.values())) > _MOST_COMBINATIONS:
        yield f"its `choices` have more than {_MOST_COMBINATIONS:,} combinations"
    numbers = [*sizes, *(name for name, each in choices.items() if not any(isinstance(one, str) for one in each))]
    for text in (operator["cost"], *(size for arg in args.values() for size in arg["shape"])):
        if isinstance(text, str) and not is_formula(text, numbers):
            yield f"{text!r} is neither a number nor arithmetic over its sizes and choices{suggest(text, numbers)}"
