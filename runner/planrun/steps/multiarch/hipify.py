"""`hipify`: the installed torch's own translators from CUDA to HIP must give the expected text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from planrun.engine.context import StepContext
from planrun.engine.kinds import StepKind
from planrun.plan.fields import TEXT, field, one_or_more, record
from planrun.steps.worker_process import preview_worker, run_worker

SCHEMA = record(
    "Translate CUDA to HIP with torch's own translators, and check the result. It works with any build of torch.",
    {"code": "CUresult status;", "contains": ["hipError_t"]},
    {
        "code": field("string", "A snippet to translate.", "CUfunction kernel;", minLength=1),
        "file": field("string", "A file to translate, with the headers in its folder that it includes.", "kernel.cu"),
        "kernel_driver": field(
            "boolean", "Translate Inductor's kernel driver header, and check its warp size.", True, default=False
        ),
        "translator": field(
            "string",
            "That of extensions' files, or of Inductor's wrappers. By default `file` for a file, else `wrapper`.",
            "wrapper",
            enum=["file", "wrapper"],
        ),
        "contains": one_or_more("Text that the translation must hold.", ["hipError_t"], TEXT, default=[]),
        "not_contains": one_or_more("Text that it must not hold.", ["CUresult"], TEXT, default=[]),
        "equals": field("string", "The whole translation, apart from space at its ends.", "hipFunction_t kernel;"),
        "idempotent": field("boolean", "A second pass must change nothing.", False, default=True),
    },
)


def check(value: Any, options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    if ["code" in value, "file" in value, value["kernel_driver"]].count(True) != 1:
        yield "give one of `code`, `file` and `kernel_driver: true`"


def run(step: StepContext) -> str:
    settings = {"translator": "file" if "file" in step.value else "wrapper", **step.value}
    if "file" in settings:
        settings["file"] = str(step.require_file(settings["file"]))
    return str(run_worker(step, "multiarch.hipify", settings)["message"])


KIND = StepKind(
    "hipify",
    SCHEMA,
    run,
    check=check,
    preview=lambda step: [preview_worker(step, "multiarch.hipify")],
    outputs=("path", "version"),
    read_only=True,
)
