"""pwsh and Windows PowerShell. Both run a checked script through checked.ps1, so both follow one rule."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Sequence
from pathlib import Path

from planrun.host import WINDOWS
from planrun.host.environment import Environment
from planrun.host.shells import Launch, ShellScript, UnsafeValue, fresh, value_variable, value_variables
from planrun.host.shells.batch import system_program
from planrun.host.shells.powershell.values import literal, with_references

_OPTIONS = ("-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass")
_CHECKED = Path(__file__).with_name("checked.ps1")
# GitHub Actions dot-sources a script under `Stop`, and has it end with the last program's exit code. Beyond that, the
# output is plain UTF-8 where the language mode allows, and the code is passed on: -Command alone would turn it into 1.
_RUN_UNCHECKED = (
    "try { [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false); "
    "if ($PSVersionTable.PSVersion -ge '7.2.0') { $PSStyle.OutputRendering = 'PlainText' } } catch { $Error.Clear() }; "
    "$ErrorActionPreference = 'Stop'; . $env:PLANRUN_SCRIPT; "
    "if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"
)
_EXIT_WITH_LAST_CODE = "\n\nif (Test-Path variable:LASTEXITCODE) { exit $LASTEXITCODE }\n"


def check(texts: Sequence[str]) -> None:
    with_references(texts)


def with_assignments(texts: Sequence[str], values: Sequence[str]) -> str:
    assignments = [f"$env:{value_variable(index)} = {literal(value)}" for index, value in enumerate(values)]
    return "\n".join([*assignments, with_references(texts)])


def prepare(script: ShellScript) -> Launch:
    if script.shell == "powershell":
        _refuse_what_legacy_quoting_loses(script.values)
    file = script.folder / "script.ps1"
    text = with_references(script.texts) + ("" if script.checked else _EXIT_WITH_LAST_CODE)
    # Without the mark, Windows PowerShell reads the ANSI code page.
    file.write_text(text, encoding="utf-8-sig", errors="replace", newline="\n")
    variables = {**value_variables(script.values), "PLANRUN_SCRIPT": str(file)}
    if not script.checked:
        return Launch([_program(script.shell, script.env), *_OPTIONS, "-Command", _RUN_UNCHECKED], variables)
    proof, record = fresh(script.folder / "script.finished"), fresh(script.folder / "script.failures")
    variables |= {"PLANRUN_PROOF": str(proof), "PLANRUN_RECORD": str(record), "PLANRUN_MARK": str(script.mark or "")}
    return Launch(file_command(script.shell, _CHECKED, script.env), variables, proof=proof, record=record)


def file_command(name: str, script: Path, env: Environment) -> list[str]:
    """Return the command with which the PowerShell called `name` runs a file."""
    return [_program(name, env), *_OPTIONS, "-File", str(script)]


def _program(name: str, env: Environment) -> str:
    if name == "powershell" and WINDOWS and not env.which(name):
        return system_program(ntpath.join("WindowsPowerShell", "v1.0", "powershell.exe"))
    return name


def _refuse_what_legacy_quoting_loses(values: Sequence[str]) -> None:
    """Refuse what Windows PowerShell would garble: it escapes nothing in an argument, and drops an empty one."""
    for value in values:
        if '"' in value:
            raise UnsafeValue("whose value holds '\"'")
        if value.endswith("\\") and re.search(r"\s", value):
            raise UnsafeValue("whose value holds a space and ends in a backslash")
        if not value:
            raise UnsafeValue("whose value is empty")
