"""Running a script for the sake of what it does to the environment.

Its shell lists the variables before and after it, so that what the shell itself adds cancels out.
"""

from __future__ import annotations

import errno
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from planrun.engine.context import StepContext
from planrun.errors import StepError, StepFailed
from planrun.host.environment import EnvChange, Environment
from planrun.host.process.base import describe_exit, show_command
from planrun.host.shells import Launch
from planrun.host.shells.batch import cmd_launch, cmd_program, is_batch_file, typed_arguments
from planrun.host.shells.powershell import file_command
from planrun.text import decode_output

_KEPT_OUTPUT_BYTES = 1 << 16
_VERBS = {"bash": "source", "cmd": "call", "pwsh": "."}
_BEFORE, _AFTER, _AT_EXIT = "before.env", "after.env", "exit.env"
_SHELL_STATE = ("_", "PWD", "OLDPWD", "SHLVL")

# Not under `set -e`: such scripts are written for an interactive shell.
_BASH = """\
command -p env -0 >{before} || exit
planrun_at_exit() {{ command -p env -0 >{at_exit}; }} 2>/dev/null
trap planrun_at_exit EXIT
source {script} "$@"
case $? in 0) command -p env -0 >{after} ;; *) exit ;; esac
"""
# Under /u, `set` writes UTF-16. There is no `chcp`: cmd.exe would read the user's script in that code page too.
_CMD = f"""\
@echo off
set "ERRORLEVEL="
"{{cmd}}" /d /u /c set >"%~dp0{_BEFORE}"
call "%PLANRUN_SCRIPT%" %PLANRUN_ARGUMENTS%
@if %errorlevel% neq 0 exit %errorlevel%
@"{{cmd}}" /d /u /c set >"%~dp0{_AFTER}"
"""
_POWERSHELL = f"""\
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)
$planrunFolder = $PSScriptRoot
function Save-PlanrunEnvironment($name) {{
    $all = [Environment]::GetEnvironmentVariables().GetEnumerator()
    $entries = foreach ($variable in $all) {{ "$($variable.Key)=$($variable.Value)" }}
    [IO.File]::WriteAllText([IO.Path]::Combine($planrunFolder, $name), $entries -join "`0")
}}
Save-PlanrunEnvironment {_BEFORE}
$global:LASTEXITCODE = 0
. $env:PLANRUN_SCRIPT @args
if ($global:LASTEXITCODE) {{ exit $global:LASTEXITCODE }}
Save-PlanrunEnvironment {_AFTER}
"""


class Captured(NamedTuple):
    code: int
    output: str  # its start, of both streams
    change: EnvChange | None  # None unless the script came back with status 0

    def require_change(self, script: Path) -> EnvChange:
        """Return the change, or fail the step with the reason why there is none."""
        if self.code:
            raise StepFailed(f"{script.name} {describe_exit(self.code)}")
        if self.change is None:
            raise StepFailed(
                f"{script.name} ended its shell, so its environment is lost",
                remedy="A script to activate ends with `return` (bash) or `exit /b` (cmd), not `exit`.",
            )
        return self.change


def shell_of(script: str) -> str:
    """Return the shell that runs a script, by the script's suffix."""
    if is_batch_file(script):
        return "cmd"
    return "pwsh" if script.lower().endswith(".ps1") else "bash"


def show_activation(script: Path | str, arguments: Sequence[str], os_name: str) -> str:
    """Return the command that one would type to activate the script."""
    return show_command([_VERBS[shell_of(str(script))], str(script), *arguments], os_name)


def capture(
    step: StepContext, script: Path, arguments: Sequence[str], *, env: EnvChange | None = None, cwd: Path | None = None
) -> Captured:
    """Run a script in its shell, and return what it printed and changed. `env` adds to the step's."""
    folder, shell = step.scratch(), shell_of(script.name)
    try:
        (folder / _AFTER).unlink(missing_ok=True)
        if shell == "bash":
            launch = _bash_launch(script, arguments, folder)
        elif shell == "pwsh":
            launch = _powershell_launch(script, arguments, folder, step.env)
        else:
            launch = _cmd_launch(script, arguments, folder)
    except OSError as error:
        raise StepError(f"cannot run {script.name}: {error.strerror or error}") from None
    output = bytearray()

    def keep(data: bytes) -> None:
        output.extend(data[: _KEPT_OUTPUT_BYTES - len(output)])

    child = step.start(
        launch.argv,
        env=replace(env, set={**env.set, **launch.env}) if env else launch.env,
        cwd=cwd,
        stdout=keep,
        stderr=keep,
        command_line=launch.command_line,
        shown_as=show_activation(script, arguments, step.os),
    )
    # The script may print a secret that it sets, also on its way to a failure.
    with step.withholding_log():
        try:
            code = step.wait(child)
        finally:
            for listing in folder / _AFTER, folder / _AT_EXIT:
                if listing.exists():
                    step.hide(_read_listing(listing, shell))
    change = None
    if code == 0 and (folder / _AFTER).exists():
        change = EnvChange.between(_read_listing(folder / _BEFORE, shell), _read_listing(folder / _AFTER, shell))
    return Captured(code, decode_output(bytes(output)), change)


def _bash_launch(script: Path, arguments: Sequence[str], folder: Path) -> Launch:
    paths = {"before": folder / _BEFORE, "script": script, "after": folder / _AFTER, "at_exit": folder / _AT_EXIT}
    wrapper = folder / "capture.sh"
    wrapper.write_bytes(os.fsencode(_BASH.format(**{name: shlex.quote(str(path)) for name, path in paths.items()})))
    return Launch(["bash", "--noprofile", "--norc", str(wrapper), *arguments], {})


def _powershell_launch(script: Path, arguments: Sequence[str], folder: Path, env: Environment) -> Launch:
    wrapper = folder / "capture.ps1"
    wrapper.write_text(_POWERSHELL, encoding="ascii")
    command = file_command("pwsh" if env.which("pwsh") else "powershell", wrapper, env)
    return Launch([*command, *arguments], {"PLANRUN_SCRIPT": str(script)})


def _cmd_launch(script: Path, arguments: Sequence[str], folder: Path) -> Launch:
    """Write the batch file that calls the script. Raise OSError if a word would not arrive as it is."""
    if any("^" in word for word in (str(script), *arguments)):
        raise OSError(errno.EINVAL, "`call` would double the '^' in its path or its arguments")
    wrapper = folder / "capture.cmd"
    wrapper.write_text(_CMD.format(cmd=cmd_program()), encoding="utf-8", newline="\r\n")
    variables = {
        "PLANRUN_SCRIPT": str(script).replace("%", "%%"),  # `call` expands its line a second time
        "PLANRUN_ARGUMENTS": typed_arguments(arguments),
        "PLANRUN_CAPTURE": str(wrapper),
    }
    return cmd_launch('"%PLANRUN_CAPTURE%"', variables)


def _read_listing(path: Path, shell: str) -> Environment:
    """Read the variables that a shell listed, less its own state."""
    if shell == "cmd":
        entries = path.read_bytes().decode("utf-16-le", "replace").lstrip("\ufeff").split("\r\n")
    else:
        entries = os.fsdecode(path.read_bytes()).split("\0")
    pairs = (entry.partition("=") for entry in entries)
    listed = Environment({name: value for name, equals, value in pairs if name and equals})
    return listed.apply(EnvChange(unset=_SHELL_STATE))
