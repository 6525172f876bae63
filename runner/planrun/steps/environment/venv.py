"""`venv`: make the environment under test, and activate it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from planrun.engine.context import StepContext, StepView
from planrun.engine.kinds import StepKind
from planrun.errors import StepError, StepNotApplicable
from planrun.host.environment import EnvChange, scripts_dir, venv_python
from planrun.host.files import remove_tree
from planrun.host.interpreter import Interpreter
from planrun.host.process.base import show_command
from planrun.packages.install_request import InstallRequest
from planrun.packages.installers import UV_COPIES, find_uv, pip_invocation, uv_invocation
from planrun.plan.fields import field, record
from planrun.resources import VERSION
from planrun.steps.environment import venv_state
from planrun.steps.environment.installing import invoke, request_for

SCHEMA = record(
    "Make a virtual environment with pip in it, and activate it: it is the environment under test for the steps that "
    "follow. It is made anew each run unless --reuse is given. With --use-python the step is skipped.",
    {"python": "3.12"},
    {
        "python": field(
            "string",
            "The Python to make it from: a version, a range such as >=3.11,<3.13, a command or a path. "
            "By default, the one that runs planrun.",
            "3.12",
            default="",
        )
    },
)


def run(step: StepContext) -> str:
    venv = step.lasting_dir
    if step.use_python:
        raise StepNotApplicable("--use-python names the interpreter")
    if os.pathsep in str(venv):
        raise StepError(
            f"a venv cannot go on PATH from {venv}, which has a '{os.pathsep}' in it",
            remedy="Set PLANRUN_SCRATCH to another folder.",
        )
    base = _find_interpreter(step, step.value["python"].strip())
    # Another backend's torch would satisfy `torch==2.13.0`, and a venv's scripts hold its path.
    facts = {"Python": base.build, "backend": f"{step.backend} {step.gpu_arch}", "folder": str(venv)}
    facts["version of planrun"] = VERSION
    message = f"Python {base.release}"
    if not (step.reuse and venv.exists()):
        _make(step, venv, base, facts)
    elif reason := _why_not_reusable(step, venv, base, facts):
        _make(step, venv, base, facts)
        message += f", made anew: {reason}"
    else:
        message += ", reused"
    python = venv_python(venv)
    step.export(EnvChange(set={"VIRTUAL_ENV": str(venv), **UV_COPIES}, prepend={"PATH": [str(scripts_dir(venv))]}))
    step.export_python(python)
    step.outputs.update(path=str(venv), python=str(python), version=base.release)
    return message


def _why_not_reusable(step: StepContext, venv: Path, base: Interpreter, facts: Mapping[str, str]) -> str:
    if reason := venv_state.why_not_reusable(venv, facts):
        return reason
    python = step.env.which(str(venv_python(venv)))
    inside = venv_state.describe(step, python, "-I") if python else None
    return "" if inside and inside.release == base.release else "its Python no longer runs"


def _make(step: StepContext, venv: Path, base: Interpreter, facts: Mapping[str, str]) -> None:
    try:
        venv_state.forget(venv)
        remove_tree(venv)
        venv.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StepError(
            f"cannot clear {error.filename or venv}: {error.strerror or error}",
            remedy="End any program that still runs from this venv, or delete the folder.",
        ) from None
    step.run(_command(base.executable, venv))
    _add_pip(step, venv, base)
    venv_state.note_made(venv, facts)


def _command(python: str, venv: Path) -> list[str]:
    return [python, "-I", "-m", "venv", "--without-pip", str(venv)]


def _add_pip(step: StepContext, venv: Path, base: Interpreter) -> None:
    """Put pip into the venv. uv unpacks the wheel that Python ships in a tenth of ensurepip's time."""
    python = str(venv_python(venv))
    shipped = InstallRequest({"no-index": "1", "no-cache-dir": "1"}, packages=(base.pip_wheel,))
    request = shipped if base.pip_wheel else request_for(step, {"packages": ["pip"]}, None)
    if invoke(step, uv_invocation(request, python, step.env)).code == 0:
        return
    ensurepip = [python, "-I", "-m", "ensurepip", "--default-pip"]
    if invoke(step, pip_invocation(InstallRequest({}), python, step.env)._replace(argv=ensurepip)).code:
        raise StepError(
            f"cannot put pip into a venv of {base.executable}",
            remedy="On Debian and Ubuntu, install the package python3-venv.",
        )


def _version_range(asked: str) -> SpecifierSet | None:
    """Return the versions asked for, or None if `asked` names a program. Raise ValueError for a broken range."""
    if re.fullmatch(r"\d+(\.\d+){0,2}", asked):
        asked = f"=={asked}.*"
    elif not asked.startswith(("<", ">", "=", "!", "~=")):
        return None
    return SpecifierSet(asked)


def _find_interpreter(step: StepContext, asked: str) -> Interpreter:
    """Find the Python to make the venv from."""
    wanted = _version_range(asked)
    if wanted is None:
        program = str(step.path(asked)) if os.path.dirname(asked) else asked or sys.executable
        if interpreter := venv_state.describe(step, program, "-I"):
            return interpreter
        raise StepError(f"{program} is not a working Python 3")
    seen = set()
    for command in _candidates(step, wanted):
        if interpreter := venv_state.describe(step, *command, "-I"):
            if interpreter.release in wanted:
                return interpreter
            seen.add(interpreter.release)
    raise StepError(
        f"no Python {asked} was found",
        details=f"Found instead: {', '.join(sorted(seen))}" if seen else "",
        remedy="Install it and put it on PATH, or give the path of its executable.",
    )


def _candidates(step: StepContext, wanted: SpecifierSet) -> Iterator[list[str]]:
    """Yield commands that may start a fitting Python: planrun's own first, and then the newest."""
    yield [sys.executable]
    minors = [f"3.{minor}" for minor in range(20, 7, -1) if any(f"3.{minor}.{micro}" in wanted for micro in range(40))]
    pyenv = Path(step.env.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"))
    # uv passes over a venv on PATH, and gives up at the shim of a version that pyenv has not selected.
    for minor in minors:
        in_pyenv = map(str, sorted(pyenv.glob(f"versions/{minor}.*/bin/python"), reverse=True))
        yield from ([program] for program in (step.env.which(f"python{minor}"), *in_pyenv) if program)
    uv = [find_uv(), "python", "find", "--system", "--no-project", "--no-config", "--no-python-downloads"]
    found = step.run([*uv, "--", str(wanted)], check=False, quiet=True)  # in the registry, or among uv's own
    yield from ([program] for program in found.stdout.splitlines())
    if step.os == "windows" and (launcher := step.env.which("py")):
        yield from ([launcher, f"-{minor}"] for minor in minors)
    yield from ([program] for program in map(step.env.which, ("python3", "python")) if program)


def check(value: Mapping[str, Any], options: Mapping[str, Any], os_name: str | None) -> Iterator[str]:
    if asked := value.get("python", "").strip():
        try:
            _version_range(asked)
        except ValueError:
            yield f"python: {asked!r} is not a version range; write it like '>=3.11,<3.13'"


def preview(step: StepView) -> Iterator[str]:
    if not step.use_python:
        asked = step.value["python"].strip()
        python = f"<Python {asked}>" if _version_range(asked) else asked or sys.executable
        yield show_command(_command(python, step.lasting_dir), step.os)


KIND = StepKind("venv", SCHEMA, run, check=check, preview=preview, outputs=("path", "python", "version"), prepares=True)
