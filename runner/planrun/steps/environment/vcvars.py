"""`vcvars`: Visual Studio's x64 build environment, as torch's extension builds need it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from planrun.backends import BACKENDS
from planrun.backends.rocm.tree import TOOLKIT
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError
from planrun.host.environment import EnvChange
from planrun.host.process.base import show_command
from planrun.plan.fields import field, record
from planrun.steps.environment.capture import show_activation
from planrun.steps.environment.msvc import VCVARS, VSWHERE_ARGUMENTS, msvc_environment, vcvars_arguments

_NUMBERS = r"^(\d+(\.\d+)*)?$"
SCHEMA = record(
    "Find Visual Studio and keep its x64 build environment, for the steps that need this one.",
    {"version": "2022"},
    {
        "version": field(
            "string",
            "A year, or the start of a version such as 17.14. By default 2022 is preferred, then the newest.",
            "2022",
            pattern=_NUMBERS,
            default="",
        ),
        "toolset": field(
            "string", "The MSVC toolset, if not the installation's default.", "14.44", pattern=_NUMBERS, default=""
        ),
        "path": field(
            "string",
            "An installation's folder, or its vcvars64.bat, in place of a search.",
            r"D:\BuildTools",
            default="",
        ),
    },
)


def _run(step: StepContext) -> str:
    if step.os != "windows":
        raise StepError("Visual Studio needs Windows", remedy="Add `when: {os: windows}`.")
    compiler = BACKENDS[step.backend].windows_compiler
    compiler_folder = os.path.dirname(_in_rocm(step, compiler)) if compiler else ""
    step.export(msvc_environment(step, **step.value))
    # Without this, torch refuses to build in an environment that is active already.
    step.export(EnvChange(set={"DISTUTILS_USE_SDK": "1"}))
    if compiler:
        # ROCm's torch is built with its clang-cl, which must come before the one that Visual Studio may have.
        step.export(EnvChange(set={"CC": compiler, "CXX": compiler}, prepend={"PATH": [compiler_folder]}))
    toolset = step.env.get("VCToolsVersion", "")
    folder = step.env.get("VSINSTALLDIR", "").rstrip("\\")
    step.outputs.update(path=folder, toolset=toolset, cl=step.env.which("cl") or "")
    if toolset:
        step.versions["msvc"] = toolset
    return f"MSVC {toolset} in {folder}" if toolset and folder else step.outputs["cl"]


def _in_rocm(step: StepContext, compiler: str) -> str:
    roots = [each.root for each in TOOLKIT.installations(step.env)]
    # AMD's wheels have it in the first folder, and the HIP SDK in the second.
    in_sdk = [os.path.join(root, folder, compiler) for root in roots for folder in (r"lib\llvm\bin", "bin")]
    for candidate in (*in_sdk, compiler):
        if found := step.env.which(candidate):
            return found
    raise StepError(
        f"ROCm's {compiler} was not found, in ROCM_HOME or on PATH", remedy="Put a `rocm_sdk` step before this one."
    )


def _preview(step: StepView) -> Iterator[str]:
    script = step.value["path"]
    if not script:
        yield show_command(["vswhere", *VSWHERE_ARGUMENTS], "windows")
        script = f"<Visual Studio {step.value['version']}".rstrip() + ">"
    if not script.lower().endswith((".bat", ".cmd")):
        script = "\\".join([script, *VCVARS.parts])
    yield show_activation(script, vcvars_arguments(step.value["toolset"]), "windows")
    yield "set DISTUTILS_USE_SDK=1"
    if compiler := BACKENDS[step.backend].windows_compiler:
        yield from (f"set CC={compiler}", f"set CXX={compiler}")


KIND = StepKind(
    "vcvars", SCHEMA, _run, preview=_preview, outputs=("path", "toolset", "cl"), prepares=True, read_only=True
)
