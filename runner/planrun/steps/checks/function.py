"""`function`: evaluate a Python expression on the device, and compare its results with a reference."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from planrun.backends import BACKENDS, backend_of
from planrun.engine.context import StepContext, StepView
from planrun.errors import StepFailed
from planrun.plan.fields import SOURCE, field, record
from planrun.steps.checks.expressions import expression_problems
from planrun.steps.checks.harness import RESULT, harness_keys, harness_kind, harness_problems, worker_settings
from planrun.steps.checks.reproducer import reproducer
from planrun.steps.checks.running import noted_in, preview_check, run_check
from planrun.text import decode_file
from planrun.worker.search.cases import STREAM, Case

_LONGEST_FILE_IN_A_SCRIPT = 8000
SCHEMA = record(
    "Calls any Python function on the device, such as a Triton kernel's or one of torch's, and compares the outcome "
    "with a reference. In `equals`, `result` names the call's value. With no `equals`, the reference is the same call "
    "on the CPU in float64.",
    {"call": "x @ x", "args": [{"name": "x", "shape": [67, 67], "fill": "randn"}]},
    {
        "file": field(
            "string", "A Python file, whose names `call` and `equals` may use. Empty for none.", "my_triton.py"
        ),
        "code": field(
            "string", "The same as text. With `file`, it runs after that.", "from my_package import softmax", **SOURCE
        ),
        "call": field(
            "string",
            "An expression over `torch`, `math`, the arguments and those names.",
            "softmax(x)",
            minLength=1,
            **SOURCE,
        ),
        "backward": field(
            "boolean",
            "Also compare the gradient of each floating input and module parameter with the reference's.",
            True,
            default=False,
        ),
        **harness_keys(["integer", "number", "boolean", "string"]),
    },
    required=["call"],
)


def check(value: Mapping[str, Any], options: Mapping[str, Any], os: str | None) -> Iterator[str]:
    if value.get("file") == "" and "code" not in value:
        yield "`file` is empty, and there is no `code`"
    has_source = "file" in value or "code" in value
    arguments = value["args"]
    names = [argument["name"] for argument in arguments] + list(value.get("sizes", ()))
    yield from expression_problems("`call`", value["call"], names, more_names=has_source)
    yield from harness_problems(value, returns=True, more_names=has_source)
    if value.get("backward"):
        if "equals" in value and RESULT not in worker_settings(value)["equals"]:
            yield f"`backward` takes the gradients of `{RESULT}`, so `equals` must name it"
        if not has_source and not any(
            "fill" in each and "float" in each.get("dtype", value.get("dtype", "float32")) for each in arguments
        ):
            yield "`backward` needs a floating tensor with a `fill` among the arguments"


def with_its_file(step: StepContext) -> tuple[dict[str, Any], str]:
    """Return a step's keys as the worker's `PythonSource` takes them, and the text of its `file`."""
    settings = {**step.value, "folder": str(step.plan_dir)}
    if not (file := settings.pop("file", "")):
        return settings, ""
    path = step.require_file(file)
    return {**settings, "file": str(path), "folder": str(path.parent)}, decode_file(path.read_bytes())


def run(step: StepContext) -> str:
    step.require_python()
    settings, source = with_its_file(step)
    settings["lanes"] = backend_of(step.machine.emulated_arch).archs.lanes(step.machine.emulated_arch)
    # torch writes build.ninja in Python's default encoding, and ninja reads it as UTF-8.
    builds_on_windows = step.os == "windows" and "cpp_extension" in source + settings.get("code", "")
    try:
        return run_check(step, "checks.function", settings, env={"PYTHONUTF8": "1"} if builds_on_windows else None)
    except StepFailed as failure:
        noted = noted_in(step.scratch())
        # With `equals` or a long file, the fault is likelier the user's than the vendor's.
        if "equals" in step.value or len(source) > _LONGEST_FILE_IN_A_SCRIPT or not noted.get("case"):
            raise
        if not noted.get("reproducible", True) or Case(*noted["case"]).variation == STREAM:  # a crash leaves no note
            raise
        script = reproducer(step.value, source, BACKENDS[step.backend].torch_device, noted)
        details = f"{failure.details}\n\n{script}".strip()
        observed = failure.observed or f"{failure.message}\n{failure.details}"
        raise StepFailed(failure.message, details=details, remedy=failure.remedy, observed=observed) from None


def preview(step: StepView) -> Iterator[str]:
    source = f", with the names of {step.path(step.value['file'])}" if step.value.get("file") else ""
    yield f"# evaluate `{' '.join(step.value['call'].split())}`{source}"
    yield from preview_check(step, "checks.function")


KIND = harness_kind("function", SCHEMA, run, check=check, preview=preview)
