"""`activate`: keep what a .sh, .bat or .ps1 script does to the environment."""

from __future__ import annotations

from collections.abc import Iterator

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError
from planrun.plan.fields import field, one_or_more, record
from planrun.steps.environment.capture import capture, shell_of, show_activation
from planrun.text import plural

SCHEMA = record(
    "Run a script and keep what it does to the environment, for the steps that need this one.",
    {"script": "/opt/intel/oneapi/setvars.sh"},
    {
        "script": field(
            "string",
            "The script. cmd runs a .bat or .cmd, PowerShell a .ps1, and bash anything else.",
            "env/setup.sh",
            minLength=1,
        ),
        "args": one_or_more("Its arguments.", ["intel64"], default=[]),
    },
    required=["script"],
)


def _run(step: StepContext) -> str:
    script = step.path(step.value["script"])
    shell = shell_of(script.name)
    if shell == "cmd" and step.os != "windows":
        raise StepError(f"{script.name} is a batch file, which needs Windows", remedy="Add `when: {os: windows}`.")
    if shell == "bash" and step.os == "windows":
        raise StepError(
            f"{script.name} is not a .bat, .cmd or .ps1 file, which is all that can be activated on Windows",
            remedy="Add `when: {os: linux}`.",
        )
    change = capture(step, step.require_file(script), step.value["args"]).require_change(script)
    step.export(change)
    # Names only, since such scripts often set credentials.
    names = sorted({*change.set, *change.prepend, *change.append, *change.unset})
    step.log(f"changed: {', '.join(names) or 'nothing'}")
    return f"{script.name} changed {plural(len(names), 'variable')}"


def _preview(step: StepView) -> Iterator[str]:
    yield show_activation(step.path(step.value["script"]), step.value["args"], step.os)


KIND = StepKind("activate", SCHEMA, _run, preview=_preview, outputs=(), prepares=True)
