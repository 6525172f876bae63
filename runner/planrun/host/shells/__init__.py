"""Turning a script into a command. Values travel in environment variables, never in the script's text."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from planrun.errors import PlanrunError
from planrun.host.environment import Environment
from planrun.text import decode_output

_MODULES = {"bash": "bash", "cmd": "cmd", "pwsh": "powershell", "powershell": "powershell"}
SHELLS = tuple(_MODULES)
CANNOT_FOLLOW = "planrun cannot follow this syntax to put its checks in; reword it, or write `checked: false`"


class UnsafeValue(PlanrunError):
    """A value stands where the shell would not take it as one literal word. The text says where: "in a pipe"."""


class BrokenScript(PlanrunError):
    """The shell could not run the script as it reads, or would hide a failure in it. Lines count from 1."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class ScriptFailure(NamedTuple):
    """A failure that the checks in a script recorded.

    `kind` is "failed" if no exit code would show it, "broken" for a mistake in the script, and "remark" if it only
    explains an exit code.
    """

    kind: str
    code: int
    message: str


class Launch(NamedTuple):
    """A command that is ready to be started in a step."""

    argv: Sequence[str]
    env: Mapping[str, str]  # added to the step's environment
    command_line: str = ""  # see Command
    proof: Path | None = None  # if given, an exit code of 0 counts only when the script made this file
    remark: Callable[[int, str], str] = lambda code, output: ""  # explains a bad exit code, if it can
    record: Path | None = None  # to which the script's checks may add lines, each the fields of a ScriptFailure

    def failure(self, code: int) -> ScriptFailure | None:
        """Return the first failure in the record, or else the last remark if it is on this exit code."""
        if not (self.record and self.record.exists()):
            return None
        lines = re.findall(r"(\w+) (-?\d+) (.*\S)", decode_output(self.record.read_bytes()))
        recorded = [ScriptFailure(kind, int(number), message) for kind, number, message in lines]
        fitting = [remark for remark in recorded[-1:] if remark.code == code != 0]
        return next((failure for failure in recorded if failure.kind != "remark"), fitting[0] if fitting else None)


class ShellScript(NamedTuple):
    """A script to run, and how."""

    shell: str  # one of SHELLS
    texts: Sequence[str]
    values: Sequence[str]
    folder: Path  # an existing one, for the files that it needs
    env: Environment
    checked: bool = True  # if not, it passes or fails as it does in GitHub Actions
    mark: Path | None = None  # made as its last command starts, if that is one program whose exit code is the script's
    may_detach: bool = False  # it is a server's, and may leave jobs running


class Shell(Protocol):
    """A module of this package. A script is `texts`, with one value between each two of them."""

    def check(self, texts: Sequence[str]) -> None:
        """Raise UnsafeValue if a value cannot arrive as one literal word, or BrokenScript."""

    def with_assignments(self, texts: Sequence[str], values: Sequence[str]) -> str:
        """Return the script with its values kept in variables, so that pasting it runs none of them."""

    def prepare(self, script: ShellScript) -> Launch:
        """Write the script's files, and return how to run it."""


def shell_named(name: str) -> Shell:
    return cast(Shell, importlib.import_module(f"{__name__}.{_MODULES[name]}"))


def default_shell(os_name: str) -> str:
    return "cmd" if os_name == "windows" else "bash"


def fresh(path: Path) -> Path:
    """Delete a file that a script may create, and return its path."""
    path.unlink(missing_ok=True)
    return path


def value_variable(index: int) -> str:
    return f"PLANRUN_VALUE_{index}"


def value_variables(values: Sequence[str]) -> dict[str, str]:
    return {value_variable(index): value for index, value in enumerate(values)}
