"""Checking and describing what an install changed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from planrun.packages.installed import Distribution, installed_in, python_of
from planrun.packages.installer_output import missing_extra
from planrun.packages.requirements import admits_prereleases

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_MOST_NAMED = 4


def disputed_choices(venv: Path, before: Mapping[str, Distribution], *, pre: bool) -> dict[str, str]:
    """Return each package that uv has just installed and of which pip might take another version, with the reason."""
    after = installed_in(venv)
    python = python_of(venv)
    disputed: dict[str, str] = {}
    for name, package in after.items():
        with suppress(InvalidSpecifier):  # pip passes over one too
            pythons = SpecifierSet(",".join(package.header("Requires-Python")))
            if python not in pythons:  # uv ignores upper bounds
                disputed[name] = f"{package} needs Python {pythons}"
        for needed in package.requires:
            if admits_prereleases(needed) and not pre:
                disputed[canonicalize_name(needed.name)] = f"{name} admits pre-releases of {needed.name}"
    return {name: reason for name, reason in disputed.items() if name in after and after[name] != before.get(name)}


def missing_extras(requirements: Iterable[Requirement], installed: Mapping[str, Distribution]) -> Iterator[str]:
    """Describe each extra that its package lacks. uv does not even warn if the package was there already."""
    for requirement in requirements:
        package = installed.get(canonicalize_name(requirement.name))
        if package and requirement.extras and requirement.marker is None:
            offered = {canonicalize_name(extra) for extra in package.header("Provides-Extra")}
            for extra in sorted(requirement.extras):
                if canonicalize_name(extra) not in offered:
                    yield missing_extra(str(package), extra)


def describe_change(
    before: Mapping[str, Distribution], after: Mapping[str, Distribution], asked: Iterable[Requirement]
) -> str:
    """Return a line such as "torch 2.13.0, numpy 2.3.1 (was 1.26.4) and 9 more". What was asked for comes first."""
    changed = [name for name in sorted(after) if name not in before or before[name].version != after[name].version]
    asked_names = [canonicalize_name(requirement.name) for requirement in asked]
    named: list[str] = [name for name in asked_names if name in after]
    replaced = [name for name in changed if name in before]
    shown: dict[str, str] = {}
    for name in [*(named or changed)[:_MOST_NAMED], *replaced]:
        shown[name] = str(after[name])
        if name in replaced:
            shown[name] += f" (was {before[name].version})"
    text = ", ".join(shown.values())
    if not changed:
        return f"{text}: already installed" if text else "already installed"
    others = sum(name not in shown for name in changed)
    return f"{text} and {others} more" if others else text
