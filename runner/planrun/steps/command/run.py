"""`run`: a script in a shell, or a command with no shell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError
from planrun.host import OS_NAME
from planrun.host.process.base import show_command
from planrun.host.shells import SHELLS, BrokenScript, Launch, ShellScript, UnsafeValue, default_shell, shell_named
from planrun.plan.fields import STRING, field
from planrun.plan.references import Script
from planrun.steps.command.background import background_problems
from planrun.steps.command.judged_command import OPTIONS, run_and_judge
from planrun.steps.command.junit.suite import last_command_mark

_COMMENT = re.compile(r"\s*(#.*)?")  # or an empty line
_CMD_COMMENT = re.compile(r"[\s@]*(rem(\s.*)?|::.*|echo\s+off\s*)?", re.IGNORECASE)


def _run(step: StepContext) -> str:
    if not isinstance(step.value, Script):
        return run_and_judge(step, Launch(step.value, {}))
    name = step.options.get("shell") or default_shell(step.os)
    comment = _CMD_COMMENT if name == "cmd" else _COMMENT
    if all(map(comment.fullmatch, "value".join(step.value.texts).split("\n"))):
        raise StepError("the script has only comments, so it would test nothing")
    checked, mark, is_server = step.options.get("checked", True), last_command_mark(step), "background" in step.options
    script = ShellScript(name, step.value.texts, step.value.values, step.scratch(), step.env, checked, mark, is_server)
    try:
        launch = shell_named(name).prepare(script)
    except UnsafeValue as error:
        raise StepError(_unsafe(name, error)) from None
    except BrokenScript as error:
        raise StepError(f"line {error.line} of the script: {error}") from None
    return run_and_judge(step, launch, shown_as=_shown(step.value, name))


def _shown(script: Script, shell: str) -> str:
    """Return the script in a form that is safe to paste."""
    if script.is_plain:
        return script.shown().strip()
    return shell_named(shell).with_assignments(script.texts, script.values).strip()


def _check(value: Script | list[str], options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    yield from background_problems(options)
    if not isinstance(value, Script):
        for key in ("shell", "checked"):
            if key in options:
                yield f"a list is run with no shell; write a string, or drop `{key}`"
        if not value[0]:
            yield "the program's name is empty"
    elif value.values or "<<" in value.texts[0]:
        name = options.get("shell") or default_shell(os_name or OS_NAME)
        try:
            shell_named(name).check(value.texts)
        except UnsafeValue as error:
            yield _unsafe(name, error)
        except BrokenScript as error:
            yield str(error)


def _unsafe(shell: str, error: UnsafeValue) -> str:
    return f"{shell} cannot take a reference {error} as one literal word; put it in `env` and use that variable"


def _preview(step: StepView) -> Iterator[str]:
    if isinstance(step.value, Script):
        yield f"({step.options.get('shell') or default_shell(step.os)}) {step.value.shown()}"
    else:
        yield show_command(step.value, step.os)


KIND = StepKind(
    "run",
    field(
        ["string", "array"],
        "A script, in which a failing command fails the step; or a list, which is a command run with no shell.",
        "python bench.py --mib 64",
        items=STRING,
        minItems=1,
        minLength=1,
        **{"x-script": True},
    ),
    _run,
    options={
        "shell": field("string", "Default: bash on Linux, cmd on Windows.", "pwsh", enum=list(SHELLS)),
        "checked": field(
            "boolean",
            "`false` sends the script to its shell as GitHub Actions would, with no checks put in. Default: true.",
            False,
        ),
        **OPTIONS,
    },
    check=_check,
    preview=_preview,
    outputs=(),
)
