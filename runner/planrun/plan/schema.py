"""The keys of a plan, a part, an include and any step."""

from __future__ import annotations

from planrun.plan.fields import STRING, TEXT, Schema, field, mapping_of, one_or_more, record

SYSTEMS = ("linux", "windows")
PHASES = ("setup", "checks", "teardown")
GUARDS = ("when", "unless", "require")
DEFAULTS = ("timeout", "env")  # the settings that a file or an include can give to all its steps
GPU_ARCH_VAR = "gpu_arch"  # overrides the detected architecture, in any plan

ENV_NAMES: Schema = {"pattern": r"^[^=\s]+$", "x-expected": "a variable's name, without '=' or spaces"}
VAR_NAMES: Schema = {"pattern": r"^[A-Za-z_][A-Za-z0-9_-]*$", "x-expected": "a name of letters, digits, '_' and '-'"}

_LITERAL = "a literal, a glob or a version range"
BOUNDS: Schema = {
    "type": "object",
    "properties": {
        "set": field("boolean", "Whether the value is anything but empty.", True),
        "version": field("string", "A range of versions.", ">=3.9", format="version-range", minLength=1),
        "min": field("number", "The least number that fits.", 0.9),
        "max": field("number", "The greatest number that fits.", 100),
    },
    "additionalProperties": False,
    "minProperties": 1,
}
_WANTED: Schema = {**BOUNDS, "type": ["string", "array", "object"], "items": {**STRING, "x-expected": _LITERAL}}
_TESTS: Schema = {
    "type": "object",
    "additionalProperties": _WANTED,
    "minProperties": 1,
    "x-errors": {
        "type": "a condition is a mapping such as {{backend: rocm}}, or a list of them, not {found}",
        "minProperties": "this condition is empty",
        "minItems": "this condition is empty",
    },
}
CONDITION: Schema = {**_TESTS, "type": ["object", "array"], "items": _TESTS, "minItems": 1}


def _condition(description: str, example: object) -> Schema:
    return field(["object", "array"], description, example, **{"x-condition": True})


_CASE = record(
    "A value, and when it applies.",
    {"value": "c++"},
    {
        "when": _condition("Take this case if this condition holds. Default: always.", {"backend": "rocm"}),
        "value": {"description": "The var's value in this case.", "examples": ["hipcc"]},
    },
    required=["value"],
)
CASES: Schema = {
    "properties": {"cases": field("array", "The first that holds wins.", [{"value": "c++"}], items=_CASE, minItems=1)},
    "additionalProperties": False,
}

_GPUS = "all|each|each-alone|each-shared|each-if-several|[1-9][0-9]*"
_TAGS = one_or_more("Labels to select by, with --tag.", ["quick"])
_ID = field(
    "string",
    "Names the step in `needs`, references and reports. Default: its kind and position.",
    "matmul-jit",
    pattern=r"^[^/\[\]\x00-\x1f]+$",
    **{"x-expected": "an id on one line, without '/', '[' or ']'"},
)
_NEEDS = one_or_more(
    "Steps that must pass first, and whose environment this one gets. `train[method=lora]` names one row.", ["vcvars"]
)
_MATRIX = mapping_of(
    "Makes one step for each combination of these values.",
    {"mib": [64, 512]},
    {"type": "array", "x-wrap": True, "minItems": 1},
    propertyNames=VAR_NAMES,
)
_GUARD_KEYS = {
    "when": _condition("Skip the step unless this condition holds.", {"backend": "rocm"}),
    "unless": _condition("Skip the step if this condition holds.", {"gpu.arch": "gfx11*"}),
    "require": _condition("Fail the step unless this condition holds.", {"gpu.count": ">=2"}),
}
_VARS = mapping_of(
    "Values for `${{ vars.NAME }}` that --var and `with` can set: text, a list, or `cases`, of which the first that "
    "holds wins.",
    {"channel": "nightly", "cc": {"cases": [{"when": {"backend": "rocm"}, "value": "hipcc"}, {"value": "c++"}]}},
    {"if": {"type": "object", "required": ["cases"]}, "then": CASES},
    propertyNames=VAR_NAMES,
)
_ENV = mapping_of("Variables for this step alone.", {"OMP_NUM_THREADS": "1"}, propertyNames=ENV_NAMES)
_TIMEOUT = field(
    ["number", "string"],
    "Seconds, or a duration such as 10m, for each attempt. Default: 30m.",
    "10m",
    format="duration",
)
_DEFAULT_KEYS = {
    "timeout": {**_TIMEOUT, "description": "The `timeout` of all its steps that give none."},
    "env": {**_ENV, "description": "Variables to add to the `env` of each of its steps."},
}
_FILE_KEYS = {
    "version": field("integer", "The version of the plan format.", 1, enum=[1]),
    "description": field("string", "One line, shown by `nox -l` and `tox list`.", "Checks for the lab's GPUs"),
    "vars": _VARS,
    "let": {
        **_VARS,
        "description": "Derived values. They are written and read like `vars`, but --var and `with` cannot set them.",
        "examples": [{"wheel": "torch==${{ vars.torch }}"}],
    },
    "choices": mapping_of(
        "The values that this file's vars may have. Any other is an error, wherever it comes from.",
        {"channel": ["nightly", "rc", "stable"]},
        {"type": "array", "items": STRING, "minItems": 1},
    ),
    **_DEFAULT_KEYS,
}

PLAN_KEYS: dict[str, Schema] = {
    "name": field(
        "string",
        "Names the session and the output folder. Default: the file's stem.",
        "linux",
        pattern=r'^[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]*$',
        **{"x-expected": "a name that a folder can have"},
    ),
    **_FILE_KEYS,
    "env": {**_ENV, "description": "Variables that every step starts from, as if the host had set them."},
    "os": field("string", "The system that the plan is for. Default: any.", "linux", enum=list(SYSTEMS)),
    "tags": one_or_more("The session's tags, for `nox -t`.", ["gpu"]),
    "secrets": one_or_more(
        "Further environment variables or vars whose values are redacted in all output. Those named like a secret "
        "need no listing.",
        ["DATASET_URL"],
    ),
    "hints": one_or_more("Files with your own entries for the catalogue of known failures.", ["hints.yaml"]),
    "setup": field("array", "Steps that run in order, before every check.", [{"venv": {}}]),
    "checks": field("array", "Steps that run side by side, unless `needs` orders them.", [{"run": "echo hello"}]),
    "teardown": field("array", "Steps that run in order at the end, whatever happened.", [{"run": "echo bye"}]),
}

PART_KEYS: dict[str, Schema] = {
    **_FILE_KEYS,
    "steps": field("array", "A part's steps. They join the list that includes it.", [{"run": "echo hello"}]),
}

# These shape the graph, so they resolve when the plan loads.
STRUCTURE_KEYS: dict[str, Schema] = {
    "id": _ID,
    "needs": _NEEDS,
    "matrix": _MATRIX,
    "tags": _TAGS,
    "gpus": field(
        ["integer", "string"],
        "Hold this many GPUs, or `all`. Default: share the first. To run once on every GPU: `each` and `each-alone` "
        "hold it, and `each-shared` and `each-if-several` share it. Only `each` is skipped on cpu.",
        "each",
        minimum=1,
        pattern=f"^({_GPUS})$",
        **{"x-expected": "a number, all, each, each-alone, each-shared or each-if-several"},
    ),
}

_REASON: Schema = {
    "pattern": "^(?!([Ff]alse|FALSE|[Nn]o|NO|[Oo]ff|OFF|[Nn]one|null|~|0)$)",
    "x-expected": "a reason, or nothing if the step is to pass",
}

# These resolve when the step starts.
SETTING_KEYS: dict[str, Schema] = {
    "name": field("string", "A title for people, shown beside the id.", "Matrix product, JIT"),
    "env": _ENV,
    "cwd": field("string", "The working folder. Default: that of the file that holds the step.", "${{ work_dir }}"),
    "timeout": _TIMEOUT,
    "retries": field("integer", "Further attempts after a failure. A late pass is marked flaky.", 2, minimum=0),
    "xfail": field(
        ["string", "object"],
        "Why the step is expected to fail. If it passes, the run is red. A crash, a time-out and what a typo raises "
        "stay red, unless `message` names them.",
        "driver bug",
        **_REASON,
        examples=["driver bug", {"reason": "driver bug", "message": "SIGSEGV"}],
        properties={
            "reason": field("string", "Why. If it is empty, the step is to pass.", "driver bug", **_REASON),
            "message": one_or_more(
                "Texts of which the failure's message must hold one.", ["SIGSEGV"], TEXT, minItems=1
            ),
        },
        required=["reason", "message"],
        additionalProperties=False,
    ),
    "artifacts": one_or_more(
        "Globs of files to copy into the output folder, also after a failure. Secrets in them are redacted.", ["*.csv"]
    ),
    "hint": field("string", "What to tell the reader if the step goes red.", "Ask the lab to reseat the card."),
}

STEP_KEYS: dict[str, Schema] = {**STRUCTURE_KEYS, **_GUARD_KEYS, **SETTING_KEYS}

INCLUDE_KEYS: dict[str, Schema] = {
    "include": field(
        "string", "A part's file: a relative path, or a shipped one.", "planrun:parts/setup.yaml", minLength=1
    ),
    "with": {**_VARS, "description": "Values for the part's vars.", "examples": [{"channel": "stable"}]},
    "vars": field(
        "string",
        "With `inherit`, the part's vars take the values of this file's vars of the same names. `with` wins.",
        "inherit",
        pattern="^inherit$",
        **{"x-expected": "the word inherit (values go under `with`)"},
    ),
    "id": {**_ID, "description": "Prefixes the ids of the part's steps, as ID/STEP, and names them all in `needs`."},
    "needs": _NEEDS,
    "matrix": _MATRIX,
    "tags": _TAGS,
    "gpus": {
        **STRUCTURE_KEYS["gpus"],
        "description": "The `gpus` of the part's steps that give none. With `each`, the part runs on each card.",
        "pattern": f"^({_GPUS}|)$",
    },
    **_GUARD_KEYS,
    **_DEFAULT_KEYS,
}

RESERVED_KEYS = frozenset({*STEP_KEYS, "include", "with"})

# For the keys alone. Those that start with `x-` are a place to keep anchors.
PLAN_FILE: Schema = {"properties": PLAN_KEYS, "patternProperties": {"^x-": True}, "additionalProperties": False}
PART_FILE: Schema = {**PLAN_FILE, "properties": PART_KEYS}
INCLUDE: Schema = {"properties": INCLUDE_KEYS, "additionalProperties": False}
