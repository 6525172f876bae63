"""`prerequisites`: find all that the machine lacks for the backend's torch, before any of it is downloaded."""

from __future__ import annotations

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepFailed
from planrun.plan.fields import field, record

_BROUGHT_LATER = "If a later step of the plan brings the compiler or the headers, set `require_compiler: false`."
_WITHOUT_MSVC = "Without their headers, steps that compile at run time, such as MIOpen's batch norm, may fail."
_WHERE_VENVS_GO = " PLANRUN_SCRATCH names the folder for it."


def run(step: StepContext) -> str:
    from planrun.doctor import prerequisites as checks  # `validate` needs no doctor
    from planrun.steps.environment.examine import examination_of

    examination = examination_of(step, step.require_python())
    examination.in_thread(lambda: examination.python)  # the one question that the step's time-out would not end
    backend, libraries, of_venv, tools = examination.backend, [], [], []
    if not step.use_python:
        libraries = [*checks.check_libraries(examination)]
        of_venv = [*checks.check_disk(examination), *checks.check_venv_path(examination)]
    windows = step.os == "windows"
    # On Windows, a GPU's torch usually comes without Triton, and a step that would compile skips.
    compiles = step.run_compiles and (not windows or backend.emulated)
    # On a backend that builds neither CUDA nor HIP, the extension checks skip, unless the machine has that compiler.
    if compiles or (step.run_builds and not backend.extension_suffix):
        tools = [*checks.check_compiler(examination), *checks.check_headers(examination)]
        tools += checks.check_triton_header(examination) if compiles else ()
    elif backend.kernel_launcher == "host" and not windows:  # there, `vcvars` brings it and checks it
        tools = [*checks.check_compiler(examination)]
    elif windows and any(each.may_have("optional") and not each.may_have("path") for each in step.run_steps("vcvars")):
        for tool in checks.check_compiler(examination):
            step.warn(f"{tool.message}. {_WITHOUT_MSVC} {tool.remedy}")
    if not step.value["require_compiler"]:
        for tool in tools:
            step.warn(f"the plan builds, and {tool.message}. {checks.remedy_for([tool])}")
        tools = []
    if missing := [*libraries, *tools, *of_venv]:
        details = [*dict.fromkeys(each.evidence for each in missing), _BROUGHT_LATER if tools else ""]
        raise StepFailed(
            "; ".join(each.message for each in missing),
            details="\n".join(filter(None, details)),
            remedy=checks.remedy_for(missing) + (_WHERE_VENVS_GO if of_venv else ""),
        )
    return "nothing is missing"


def preview(step: StepView) -> list[str]:
    return ["# look for a C++ compiler, Python.h, system libraries, disk space and a usable path"]


KIND = StepKind(
    "prerequisites",
    record(
        "Find all that the machine lacks for the backend's torch, and name the packages to install: system libraries, "
        "disk space, a usable path and, if the run has checks that build or use torch.compile, a C++ compiler and "
        "the headers that they need. It goes after `venv` and before `pip`.",
        {},
        {
            "require_compiler": field(
                "boolean", "Fail without the compiler or the headers. If not, that is a warning.", False, default=True
            )
        },
    ),
    run,
    preview=preview,
    outputs=(),
    prepares=True,
    read_only=True,
)
