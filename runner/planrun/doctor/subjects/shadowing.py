"""Modules that an import finds in place of an installed one, or of the standard library's."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path

from planrun.doctor.examination import Examination, Subject
from planrun.doctor.importing import import_torch, main_modules
from planrun.doctor.remedies import uninstall
from planrun.doctor.symptoms import IMPORT_SYMPTOMS, any_of, import_errors
from planrun.finding import Finding, Severity
from planrun.packages.installed import Distribution
from planrun.text import plural


def examine(examination: Examination) -> Iterator[Finding]:
    own = [*map(str, examination.folders), *filter(None, examination.env.get("PYTHONPATH", "").split(os.pathsep))]
    for name in sorted(sys.stdlib_module_names - set(sys.builtin_module_names)):
        if origin := _origin(name, own):
            severity = Severity.FAULT if name in import_torch(examination).imported else Severity.WARNING
            yield _shadow(severity, name, origin, f"the standard library's {name}")
    folders = [*own, *examination.search_path]
    for each in examination.installed.values():
        for name in each.modules if each.record and not each.project else ():
            # A backport is meant to give way to the standard library.
            origin = None if "." in name or name in sys.stdlib_module_names else _origin(name, folders)
            if origin and not any(_owns(other, origin) for other in (each, *examination.distributions)):
                # A project's folder often holds the source of the package that was installed from it.
                is_stray = (
                    origin.name != "__init__.py" and each in examination.dependents and name in main_modules(each)
                )
                severity = Severity.FAULT if is_stray or each in examination.core else Severity.WARNING
                yield _shadow(severity, name, origin, f"{each} in {each.folder}")
    for each in examination.distributions:
        first = examination.installed[each.name]
        if first.folder != each.folder and first.version != each.version and each.name.startswith(("torch", "triton")):
            remedy = f"If that is not meant, run {uninstall(examination, each.name)}, which removes the first."
            evidence = f"{first.folder} comes before {each.folder}"
            yield Finding(f"{first} hides {each}", remedy, evidence, Severity.WARNING)


def _origin(name: str, folders: Sequence[str]) -> Path | None:
    """Ask Python's own finder, which imports nothing. A folder with no __init__.py hides no module."""
    spec = PathFinder.find_spec(name, folders)
    return Path(spec.origin) if spec and spec.origin else None


def _owns(distribution: Distribution, file: Path) -> bool:
    path = f"{file.parent.name}/{file.name}" if file.name.partition(".")[0] == "__init__" else file.name
    own = distribution.folder / path
    return path in distribution.record and own.exists() and own.samefile(file)  # a venv's lib64 is a link to its lib


def _shadow(severity: Severity, name: str, origin: Path, hidden: str) -> Finding:
    place = origin.parent if origin.name == "__init__.py" else origin
    return Finding(
        f"{place} shadows {hidden}",
        f"Rename {place}, or start Python in another folder and with no PYTHONPATH that leads there.",
        f"`import {name}` finds {origin} first",
        severity,
        f"{import_errors([name])}|{any_of([repr(name)])} is not a package",
    )


def summary(examination: Examination) -> str:
    return f"{plural(len(examination.search_path) + len(examination.folders), 'folder')} on the search path"


SUBJECT = Subject(examine, summary, IMPORT_SYMPTOMS, per_step=True)
