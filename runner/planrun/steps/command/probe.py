"""`probe`: a tool is there, runs, and has a fitting version."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepFailed, StepSkipped
from planrun.host.process.base import show_command
from planrun.plan.fields import field, one_or_more, record, regex_field
from planrun.plan.scalars import in_range
from planrun.steps.command.expect import EXPECT, OUTPUTS, Expectations
from planrun.steps.command.watch import OutputSearch

# Most trusted first: "version 1.2" or "release 1.2"; a number outside brackets, which hold a distributor's; any.
_NUMBER = r"v?(\d+(?:\.\d+)+[\w.+-]*\w|\d+(?:\.\d+)+)"
_VERSION_PATTERNS = (
    rf"(?i)\b(?:version|release)\b\s*:?\s*{_NUMBER}",
    rf"^(?:[^(\n]|\([^)\n]*\))*?(?<![\w./-]){_NUMBER}",
    rf"(?<![\d.]){_NUMBER}",
)


def _run(step: StepContext) -> str:
    tool = step.value["tool"]
    path = _find(step, tool)
    expected = Expectations(step)
    searches = [
        watch.add(OutputSearch(pattern))
        for watch in (expected.stdout, expected.stderr)
        for pattern in _version_patterns(step.value)
    ]
    child = step.start([path, *step.value["args"]], stdout=expected.stdout.write, stderr=expected.stderr.write)
    fault = expected.exit_fault(expected.wait(child))
    expected.verify(f"{tool} {fault}" if fault else None)
    version = next((search.value for search in searches if search.value), "")
    step.outputs.update(path=path, version=version)
    if version:
        step.versions[f"tool.{Path(tool).name.removesuffix('.exe')}"] = version
    if wanted := step.value.get("version"):
        if not version:
            raise StepFailed(f"{tool} printed no version", remedy="Set `args` or `version_pattern` to suit the tool.")
        if not in_range(version, wanted):
            raise StepFailed(f"{tool} is version {version}, not {wanted} ({path})")
    return f"{tool} {version}".strip()


def _find(step: StepContext, tool: str) -> str:
    has_folder = bool(os.path.dirname(tool))
    path = step.env.which(str(step.path(tool)) if has_folder else tool, step.cwd)
    step.outputs["found"] = "true" if path else "false"
    if path:
        return path
    message = f"{tool} was not found" + ("" if has_folder else " on PATH")
    if step.value["optional"]:
        raise StepSkipped(message)
    raise StepFailed(message, details="" if has_folder else f"PATH is {step.env.get('PATH', '')}")


def _version_patterns(value: Mapping[str, Any]) -> tuple[str, ...]:
    if "version_pattern" in value:
        return (value["version_pattern"],)
    # Any number in a listing of devices would pass for a version.
    asks_for_it = any(word.lstrip("-/") in ("version", "V", "v") for word in value["args"])
    return _VERSION_PATTERNS if asks_for_it or value.get("version") else ()


def _preview(step: StepView) -> Iterator[str]:
    yield show_command([step.value["tool"], *step.value["args"]], step.os)


KIND = StepKind(
    "probe",
    record(
        "A tool is found, runs, and has a fitting version. The version is recorded in the reports.",
        {"tool": "hipcc", "version": ">=6.0"},
        {
            "tool": field("string", "A program on PATH, or a path.", "hipcc", minLength=1),
            "args": one_or_more("Its arguments.", ["-L"], default=["--version"]),
            "version": field(
                "string", "The range that its version must be in.", ">=6.0", format="version-range", minLength=1
            ),
            "version_pattern": regex_field(
                "A regular expression whose first group is the version, if the usual forms do not find it.",
                r"HIP version: (\S+)",
            ),
            "optional": field(
                "boolean", "Skip if the tool is not found. The output `found` is then false.", True, default=False
            ),
        },
        required=["tool"],
    ),
    _run,
    options={"expect": EXPECT, "outputs": OUTPUTS},
    preview=_preview,
    outputs=("path", "version", "found"),
    read_only=True,
)
