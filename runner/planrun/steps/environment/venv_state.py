"""What is known of the venv under test. Notes inside it tell a later run whether to trust it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from planrun.engine.context import StepContext, StepView
from planrun.errors import StepError
from planrun.host.interpreter import DESCRIBE_SCRIPT, Interpreter, parse_description
from planrun.packages.installed import has_debris, site_packages

_NOTES = ".planrun"
_MADE = "made.json"
_UNFINISHED = ".unfinished"


def note_made(venv: Path, facts: Mapping[str, str]) -> None:
    """Record what the venv was made for. This is the last act of making one."""
    (venv / _NOTES).mkdir(exist_ok=True)
    (venv / _NOTES / _MADE).write_text(json.dumps(facts), encoding="utf-8")


def forget(venv: Path) -> None:
    """Mark the venv as incomplete. This is the first act of removing one."""
    (venv / _NOTES / _MADE).unlink(missing_ok=True)


def why_not_reusable(venv: Path, facts: Mapping[str, str]) -> str:
    """Return why the venv cannot serve a run with these facts, or "" if it can."""
    try:
        noted = json.loads((venv / _NOTES / _MADE).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return "it was never completed"
    if changed := [name for name in facts if not isinstance(noted, dict) or noted.get(name) != facts[name]]:
        return f"it was made for another {changed[0]}"
    if any((venv / _NOTES).glob(f"*{_UNFINISHED}")) or has_debris(venv):
        return "a change to it did not finish"
    return ""


def own_venv(step: StepView) -> Path | None:
    """Return the venv of the interpreter under test, if a `venv` step made it."""
    if step.python is None or step.use_python:
        return None
    venv = Path(step.python).parent.parent
    return venv if (venv / _NOTES / _MADE).is_file() else None


def describe(step: StepContext, *command: str) -> Interpreter | None:
    """Ask the Python that the command starts about itself. Return None if it does not run."""
    finished = step.run([*command, DESCRIBE_SCRIPT], check=False, quiet=True)
    return parse_description(finished.stdout) if finished.code == 0 else None


def search_path(step: StepContext) -> list[Path]:
    """Return the folders that the interpreter under test imports from. It is asked only if the venv does not tell."""
    if (venv := own_venv(step)) and not step.env.get("PYTHONPATH"):
        return site_packages(venv)
    if python := describe(step, step.require_python(), "-B"):
        return list(map(Path, python.search_path))
    raise StepError(f"{step.python} is not a working Python 3")


def note_of(step: StepView, venv: Path, suffix: str) -> Path:
    """Return the path of a note that this step keeps in the venv."""
    return venv / _NOTES / (hashlib.sha256(step.id.encode(errors="replace")).hexdigest()[:16] + suffix)


class _Settled(dict[Path, set[str]]):
    """What `settled` returns, by venv."""


def settled(step: StepContext, venv: Path) -> set[str]:
    """Return the set to which this run's `pip` steps add the packages that they ask for or bring."""
    return step.shared(_Settled).setdefault(venv, set())


@contextmanager
def changing(step: StepContext) -> Iterator[bool]:
    """Hold the venv under test against other steps, and keep it from being reused unless the block ends well.

    It yields whether an earlier attempt of this step left its change unfinished.
    """
    venv = own_venv(step)
    if venv is None:
        yield False
        return
    with step.exclusive(f"venv {venv}"):
        marker = note_of(step, venv, _UNFINISHED)
        was_cut_short = marker.exists()
        marker.touch()
        yield was_cut_short
        marker.unlink()
