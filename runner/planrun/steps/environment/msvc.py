"""Finding Visual Studio and capturing its x64 build environment, for `vcvars` and for steps that compile."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from planrun.engine.context import StepContext
from planrun.errors import StepError, StepFailed
from planrun.host.environment import EnvChange, Environment
from planrun.host.shells.batch import system_program
from planrun.steps.environment.capture import capture

_YEARS = {"15": "2017", "16": "2019", "17": "2022", "18": "2026"}
VCVARS = Path("VC", "Auxiliary", "Build", "vcvars64.bat")
# Without `-products *`, the Build Tools are left out.
VSWHERE_ARGUMENTS = (
    *("-products", "*", "-prerelease", "-requires", "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"),
    *("-format", "json", "-utf8"),
)
# GPU compilers take a while to accept a new MSVC: older HIP clang cannot read the <cmath> of Visual Studio 2026.
_PREFERRED_MAJOR = "17"
_MAJORS = {year: major for major, year in _YEARS.items()}
_INSTALL_REMEDY = (
    "Install the Visual Studio 2022 Build Tools with the workload 'Desktop development with C++', "
    "or give the `vcvars` step a `path`."
)
# Left by an earlier activation, these would make vcvars64.bat keep that one's choices.
_STALE = ("VSCMD_", "__VSCMD_", "VSINSTALLDIR", "VCINSTALLDIR", "VCTOOLS", "VISUALSTUDIOVERSION", "DEVENVDIR")
_LISTS = ("PATH", "INCLUDE", "EXTERNAL_INCLUDE", "LIB", "LIBPATH")


class NoVisualStudio(StepError):
    """The search found no installation of any version."""


class Installation(NamedTuple):
    folder: Path
    version: str  # such as 17.14.36310.24, or only 17 for one found by its folder
    is_preview: bool = False

    @property
    def script(self) -> Path:
        return self.folder / VCVARS

    @property
    def major(self) -> str:
        return self.version.partition(".")[0]

    def __str__(self) -> str:
        return f"Visual Studio {_YEARS.get(self.major, self.major)} in {self.folder}"

    def is_version(self, wanted: str) -> bool:
        """Return whether it is of this year, or its version starts with these whole numbers."""
        return f"{self.version}.".startswith(f"{_MAJORS.get(wanted, wanted)}.")

    def has_toolset(self, wanted: str) -> bool:
        return any(folder.name.startswith(wanted) for folder in self.folder.glob("VC/Tools/MSVC/*"))


class _Activations(dict[tuple[Path, str], EnvChange]):
    """What each vcvars64.bat and toolset changed in this run."""


def msvc_environment(step: StepContext, version: str = "", toolset: str = "", path: str = "") -> EnvChange:
    """Return the change that makes `cl` work. It is empty in an x64 developer prompt, unless a choice is made."""
    if not (version or toolset or path) and step.env.get("VSCMD_ARG_TGT_ARCH") == "x64" and step.env.which("cl"):
        step.log("Visual Studio's x64 environment is active already")
        return EnvChange()
    script = _named_script(step.path(path)) if path else _choose(step, version, toolset).script
    with step.exclusive("vcvars"):  # it takes seconds, and every kernel check on the CPU may ask
        if (script, toolset) in (known := step.shared(_Activations)):
            step.log(f"using the environment that {script} gave earlier in this run")
        else:
            known[script, toolset] = _activate(step, script, toolset)
        return known[script, toolset]


def vcvars_arguments(toolset: str) -> list[str]:
    return [f"-vcvars_ver={toolset}"] if toolset else []


def installations(step: StepContext) -> list[Installation]:
    """Find those that have the x64 C++ tools, the best first."""
    return best_first([*_ask_vswhere(step), *in_known_folders(step.env)])


def _named_script(path: Path) -> Path:
    script = path / VCVARS if path.is_dir() else path
    if not script.is_file():
        raise StepError(f"{script} does not exist", remedy=_INSTALL_REMEDY)
    return script


def _choose(step: StepContext, version: str, toolset: str) -> Installation:
    """Choose the best installation of the version, and of those one that has the toolset."""
    found = installations(step)
    if not found:
        raise NoVisualStudio("no Visual Studio with the x64 C++ tools was found", remedy=_INSTALL_REMEDY)
    fitting = [installation for installation in found if not version or installation.is_version(version)]
    if not fitting:
        raise StepError(
            f"Visual Studio {version} with the x64 C++ tools was not found",
            details="\n".join(f"found {installation}" for installation in found),
            remedy="Install it, or ask for another `version`.",
        )
    return next((one for one in fitting if toolset and one.has_toolset(toolset)), fitting[0])


def _ask_vswhere(step: StepContext) -> list[Installation]:
    installed = [root / "Installer" / "vswhere.exe" for root in _roots(step.env)]
    vswhere = next((path for path in installed if path.is_file()), None) or step.env.which("vswhere")
    if vswhere is None:
        return []
    try:
        answer = step.run([vswhere, *VSWHERE_ARGUMENTS], check=False, quiet=True)
    except StepError as error:
        if step.is_interrupted:
            raise
        step.log(error.message)
        return []
    return parse_vswhere(answer.stdout)


def parse_vswhere(output: str) -> list[Installation]:
    """Read vswhere's answer. If it is broken, only the known folders are searched."""
    try:
        return [
            Installation(Path(entry["installationPath"]), str(entry["installationVersion"]), entry.get("isPrerelease"))
            for entry in json.loads(output.lstrip("\ufeff"))
        ]
    except (ValueError, TypeError, KeyError):
        return []


def in_known_folders(env: Mapping[str, str]) -> Iterator[Installation]:
    """Find <root>/2022/BuildTools and the like. From 2026 on, the folder has the major version for the year."""
    for root in _roots(env):
        for folder in sorted(root.glob("*/*")):
            major = _MAJORS.get(folder.parent.name, folder.parent.name)
            if major.isdecimal():
                yield Installation(folder, major, folder.name in ("Preview", "Insiders"))


def best_first(installations: Iterable[Installation]) -> list[Installation]:
    """Sort those that have vcvars64.bat, once each: releases before previews, then 2022, then the newest."""
    unique: dict[str, Installation] = {}
    for installation in installations:
        if installation.script.is_file():
            unique.setdefault(os.path.normcase(installation.folder), installation)
    return sorted(unique.values(), key=_rank, reverse=True)


def _rank(installation: Installation) -> tuple[bool, bool, list[int]]:
    numbers = [int(part) for part in installation.version.split(".") if part.isdecimal()]
    return not installation.is_preview, installation.major == _PREFERRED_MAJOR, numbers


def _roots(env: Mapping[str, str]) -> list[Path]:
    # The installer and the Build Tools are under the first, and the IDEs from 2022 on under the second.
    folders = env.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)"), env.get("PROGRAMFILES", r"C:\Program Files")
    return [Path(folder, "Microsoft Visual Studio") for folder in folders]


def _activate(step: StepContext, script: Path, toolset: str) -> EnvChange:
    """Run vcvars64.bat, check that it worked, and return what it added."""
    # It starts from a short PATH, since cmd.exe cannot extend a long one. Only what it adds is kept.
    short_path = os.pathsep.join(system_program(folder) for folder in ("", "Wbem", r"WindowsPowerShell\v1.0"))
    start = {"PATH": short_path, "VSCMD_SKIP_SENDTELEMETRY": "1"}
    env = EnvChange(start, unset=[name for name in step.env if name.startswith(_STALE)])
    captured = capture(step, script, vcvars_arguments(toolset), env=env, cwd=script.parent)
    # It reports most failures this way, and exits with 0.
    if errors := [line.strip() for line in captured.output.splitlines() if "[ERROR:" in line]:
        remedy = f"Add the MSVC {toolset} build tools in the Visual Studio Installer." if toolset else _INSTALL_REMEDY
        raise StepFailed(f"{script.name} reported {errors[0]}", details="\n".join(errors[1:]), remedy=remedy)
    change = _as_growth(captured.require_change(script))
    if not Environment(start).apply(change).which("cl"):
        raise StepFailed(f"{script} ran, but did not put cl on PATH", remedy=_INSTALL_REMEDY)
    return change


def _as_growth(change: EnvChange) -> EnvChange:
    """Put a list that the script made anew before a step's own, instead of replacing it."""
    assigned = {name: value for name, value in change.set.items() if name not in _LISTS}
    lists = {name: value.split(os.pathsep) for name, value in change.set.items() if name in _LISTS}
    return EnvChange(assigned, {**change.prepend, **lists}, change.append, change.unset)
