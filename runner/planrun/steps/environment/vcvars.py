"""`vcvars`: Visual Studio's x64 build environment, as torch's extension builds need it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from planrun.backends import BACKENDS
from planrun.backends.rocm.tree import TOOLKIT
from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepNotApplicable, StepSkipped
from planrun.host.environment import EnvChange
from planrun.host.process.base import show_command
from planrun.plan.fields import field, record
from planrun.steps.environment.capture import show_activation
from planrun.steps.environment.msvc import VCVARS, VSWHERE_ARGUMENTS, NoVisualStudio, msvc_environment, vcvars_arguments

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
        "optional": field(
            "boolean",
            "Skip without Visual Studio, and do without ROCm's clang-cl, for steps that may want only its headers.",
            True,
            default=False,
        ),
    },
)


def _run(step: StepContext) -> str:
    value = step.value
    if step.os != "windows":
        if value["optional"]:
            raise StepNotApplicable("Visual Studio needs Windows")
        raise StepError("Visual Studio needs Windows", remedy="Add `when: {os: windows}`.")
    compiler = BACKENDS[step.backend].windows_compiler
    found = compiler and _in_rocm(step, compiler)
    if compiler and not found and not value["optional"]:
        remedy = "Put a `rocm_sdk` step before this one."
        raise StepError(f"ROCm's {compiler} was not found, in ROCM_HOME or on PATH", remedy=remedy)
    try:
        step.export(msvc_environment(step, value["version"], value["toolset"], value["path"]))
    except NoVisualStudio as error:
        if value["optional"]:
            raise StepSkipped(error.message) from None
        raise
    # Without this, torch refuses to build in an environment that is active already.
    step.export(EnvChange(set={"DISTUTILS_USE_SDK": "1"}))
    if found:
        # ROCm's torch is built with its clang-cl, which must come before the one that Visual Studio may have.
        step.export(EnvChange(set={"CC": compiler, "CXX": compiler}, prepend={"PATH": [os.path.dirname(found)]}))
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
    return next(filter(None, map(step.env.which, (*in_sdk, compiler))), "")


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
