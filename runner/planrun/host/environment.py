"""Environment variables as immutable values, and changes to them."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planrun.host import WINDOWS

# PYTHONOPTIMIZE turns `assert` off; the others would mix the launcher's packages into the stack under test.
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "PYTHONOPTIMIZE", "__PYVENV_LAUNCHER__", "PLANRUN_INVOKED_AS")
# Output is read as UTF-8. Into a pipe, Python would write the ANSI code page, and die of a character that it lacks.
# Visual Studio's tools cannot be asked for UTF-8, so they are asked for English.
_WINDOWS_DEFAULTS = {"PYTHONIOENCODING": "utf-8", "VSLANG": "1033"}


def canonical_name(name: str) -> str:
    return name.upper() if WINDOWS else name


@dataclass(frozen=True)
class EnvChange:
    """A change to an environment, applied in this order: unset, set, prepend, append.

    The last two hold entries of PATH-like lists.
    """

    set: Mapping[str, str] = field(default_factory=dict)
    prepend: Mapping[str, Sequence[str]] = field(default_factory=dict)
    append: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unset: Sequence[str] = ()

    @classmethod
    def between(cls, before: Environment, after: Environment) -> EnvChange:
        """Return the change from one environment to another. A list that grew is kept as a prepend or an append.

        That way, what two scripts add to PATH can be combined.
        """
        assigned: dict[str, str] = {}
        prepend: dict[str, Sequence[str]] = {}
        append: dict[str, Sequence[str]] = {}
        for name, value in after.items():
            old = before.get(name)
            if value == old:
                continue
            head, found, tail = f"{os.pathsep}{value}{os.pathsep}".partition(f"{os.pathsep}{old}{os.pathsep}")
            if old and found:
                prepend[name], append[name] = _entries(head), _entries(tail)
            elif not old and name.upper().endswith("PATH") and value.endswith(os.pathsep):
                prepend[name] = _entries(value)  # from `X=new:$X` while X was empty
            else:
                assigned[name] = value
        return cls(assigned, prepend, append, [name for name in before if name not in after])


class Environment(Mapping[str, str]):
    """An immutable set of variables. Their names ignore case on Windows."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = {canonical_name(name): value for name, value in variables.items()}

    def __getitem__(self, name: str) -> str:
        return self._variables[canonical_name(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def as_dict(self) -> dict[str, str]:
        return dict(self._variables)

    def updated(self, variables: Mapping[str, str]) -> Environment:
        return Environment({**self._variables, **variables}) if variables else self

    def apply(self, change: EnvChange) -> Environment:
        variables = self.as_dict()
        for name in change.unset:
            variables.pop(canonical_name(name), None)
        variables.update((canonical_name(name), value) for name, value in change.set.items())
        for name, first in change.prepend.items():
            key = canonical_name(name)
            variables[key] = _joined([*first, *_entries(variables.get(key, ""))])
        for name, last in change.append.items():
            key = canonical_name(name)
            variables[key] = _joined([*_entries(variables.get(key, "")), *last])
        return Environment(variables)

    def which(self, program: str, cwd: Path | None = None) -> str | None:
        """Find a program on this environment's PATH. A name with a folder in it is relative to `cwd`."""
        folders = [""] if os.path.dirname(program) else _entries(self.get("PATH", os.defpath))
        suffixes = [""]
        if WINDOWS:
            runnable = self.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
            suffixes = [""] if os.path.splitext(program)[1].lower() in runnable else runnable
        for folder in folders:
            for suffix in suffixes:
                candidate = os.path.join(cwd or os.getcwd(), folder.strip('"'), program + suffix)
                if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
                    return candidate
        return None


def scripts_dir(venv: Path) -> Path:
    return venv / ("Scripts" if WINDOWS else "bin")


def venv_python(venv: Path) -> Path:
    return scripts_dir(venv) / ("python.exe" if WINDOWS else "python")


def inherited_environment() -> Environment:
    """Return the host's environment, less the launcher's own venv."""
    inherited = Environment(os.environ).apply(EnvChange(unset=_NOT_INHERITED))
    if WINDOWS:
        inherited = _without_pwsh_modules(Environment({**_WINDOWS_DEFAULTS, **inherited}))
    if sys.prefix == sys.base_prefix:
        return inherited
    own_scripts = scripts_dir(Path(sys.prefix))
    path = [entry for entry in _entries(inherited.get("PATH", os.defpath)) if not _same_place(entry, own_scripts)]
    is_active = _same_place(inherited.get("VIRTUAL_ENV", os.devnull), Path(sys.prefix))
    return inherited.apply(EnvChange(set={"PATH": _joined(path)}, unset=["VIRTUAL_ENV"] if is_active else []))


def _without_pwsh_modules(env: Environment) -> Environment:
    """Take PowerShell 7's folders out of PSModulePath, where they hide the cmdlets of Windows PowerShell.

    pwsh does that only for a powershell.exe that it starts itself. It adds them again whenever it starts.
    """
    kept = [folder for folder in _entries(env.get("PSModulePath", "")) if not _belongs_to_pwsh(Path(folder))]
    return env.apply(EnvChange(set={"PSModulePath": _joined(kept)}) if kept else EnvChange(unset=["PSModulePath"]))


def _belongs_to_pwsh(modules: Path) -> bool:
    # The user's and the shared folder are PowerShell\Modules; the built-in one is beside the program.
    return modules.parent.name.lower() == "powershell" or os.path.isfile(modules.parent / "pwsh.dll")


def _same_place(first: str, second: Path) -> bool:
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def _entries(value: str) -> list[str]:
    # An empty entry would mean the current folder.
    return [entry for entry in value.split(os.pathsep) if entry]


def _joined(entries: Sequence[str]) -> str:
    return os.pathsep.join(dict.fromkeys(entry for entry in entries if entry))
