"""Finding a Python interpreter, and asking it what it has."""

from __future__ import annotations

import importlib.util
import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from planrun.errors import UsageError
from planrun.host import WINDOWS
from planrun.host.environment import EnvChange, Environment, inherited_environment, venv_python
from planrun.host.output import Tail
from planrun.host.process.base import Command, Launcher, describe_exit

DESCRIBE_SCRIPT = str(Path(__file__).with_name("describe_python.py"))
_ANSWER_SECONDS = 120.0


class Interpreter(NamedTuple):
    """What DESCRIBE_SCRIPT reports of the Python that runs it."""

    executable: str
    version: str  # such as 3.12.4 or 3.15.0rc1
    build: str  # the same for an installation and for the venvs made from it
    scripts: str
    venv: str  # empty outside one
    search_path: list[str]
    include: str  # the folder of Python.h
    pip_wheel: str  # the one that it ships; Debian's may have none

    @property
    def release(self) -> str:
        """The version's three numbers, without a suffix such as rc1."""
        return re.sub(r"[^\d.].*", "", self.version)

    def activation(self) -> EnvChange:
        """Return the change that makes `python` mean this interpreter."""
        path = {"PATH": [os.path.dirname(self.executable), self.scripts]}
        if self.venv:
            return EnvChange(set={"VIRTUAL_ENV": self.venv}, prepend=path)
        return EnvChange(prepend=path, unset=["VIRTUAL_ENV"])


def find_python(written: str, inherited: Environment, named_by: str = "--use-python") -> str:
    """Find what --use-python names: a command, a path, or an environment's folder."""
    if os.path.isdir(written):
        places = venv_python(Path(written)), Path(written, "python.exe").absolute()  # the second is conda's on Windows
        written = next((str(place) for place in places if place.exists()), written)
    found = (inherited if _is_launcher_made() else Environment(os.environ)).which(os.path.expanduser(written))
    if found is None:
        missing = "no Python in the folder" if os.path.isdir(written) else "no program"
        raise UsageError(f"{named_by}: there is {missing} '{written}'")
    return os.path.abspath(found)


def active_python() -> str:
    """Find the interpreter of the active venv or conda environment, or else the one on PATH."""
    started, inherited = Environment(os.environ), inherited_environment()
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if folder := (inherited if _is_launcher_made() else started).get(name):
            return find_python(folder, inherited, named_by=name)
    # An image may put its venv on PATH and activate nothing, but so does uvx with one that holds only planrun.
    is_meant = not _is_launcher_made() and importlib.util.find_spec("torch")
    searched = started if is_meant else inherited
    if found := searched.which("python") or searched.which("python3"):
        return os.path.abspath(found)
    raise UsageError("no environment is active, and there is no python on PATH; name an interpreter")


def _is_launcher_made() -> bool:
    """Return whether nox or tox made planrun's own venv. Otherwise it is the user's choice."""
    return any(part in (".nox", ".tox") or part.startswith("_nox_script_mode") for part in Path(sys.prefix).parts)


def host_python(env: Environment) -> str:
    """Return the interpreter for a plan that has none under test."""
    # On Windows, the `python` on PATH is often only a link to the Store.
    found = None if WINDOWS else env.which("python3") or env.which("python")
    return found or getattr(sys, "_base_executable", sys.executable)


def ask(python: str, env: Environment, launcher: Launcher) -> Interpreter:
    """Ask a Python to describe itself. Raise UsageError if it cannot."""
    stdout, stderr = Tail(1 << 20), Tail(2000)
    try:
        child = launcher.start(Command([python, "-B", DESCRIBE_SCRIPT], env, Path.cwd()), stdout.write, stderr.write)
    except OSError as error:
        raise UsageError(f"cannot start {python}: {error.strerror}") from None
    code = child.wait(_ANSWER_SECONDS)
    child.kill()
    if interpreter := parse_description(stdout.text()):
        return interpreter
    ending = "gave no answer" if code is None else describe_exit(code)
    raise UsageError(f"{python} is not a working Python: it {ending}. {stderr.text().strip()}".strip())


def parse_description(output: str) -> Interpreter | None:
    """Read what DESCRIBE_SCRIPT printed. Return None if the output is anything else."""
    try:
        return Interpreter(**json.loads(output.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        return None
