"""The `pip` steps of a search's runs: they list a package's versions, or install one of them."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from planrun.engine.context import StepContext
from planrun.errors import StepEnded, StepError, StepSkipped
from planrun.packages.install_request import InstallRequest
from planrun.packages.installed import installed_in
from planrun.packages.installer_output import is_failed_build
from planrun.packages.requirement_files import Line, lines_of_files, with_sources_of
from planrun.packages.requirements import named_requirements
from planrun.steps.environment import pip
from planrun.steps.environment.installing import list_versions

_HAS_HASHES = "its requirements have hashes, which admit no other version; bisect a copy without them"


class Offer(NamedTuple):
    """The versions of a package on one step's sources."""

    versions: list[str]
    sources: list[str]  # without their secrets
    specifier: str = ""  # what the plan itself asks for
    pre: bool = False


@dataclass
class VersionQuery:
    """Finds the versions that each step which installs a package could take."""

    name: str  # canonical
    installs: bool  # false leaves the installs out, and so finds only the steps that name the package
    offers: dict[str, Offer] = field(default_factory=dict)  # by the step's id, as reports show it
    asked: dict[str, list[str]] = field(default_factory=dict)  # what each `pip` step installs, without secrets

    @property
    def found_versions(self) -> bool:
        return any(offer.versions for offer in self.offers.values())

    def run_pip(self, step: StepContext) -> str:
        """List the versions if the step names the package, or brings it as a dependency."""
        venv, request, lines = _prepare(step)
        listing = with_sources_of(lines, request, step.env)
        sources = [step.redact(source) for source in listing.sources]
        self.asked[step.shown_id] = [*sources, *map(step.redact, [*request.packages, *(line.text for line in lines)])]
        wanted = [*request.packages, *(line.text for line in lines if not line.is_constraint)]
        named = [requirement for text in wanted if (requirement := _requirement_of(self.name, text))]

        def offer() -> None:
            if any(re.search(r"\s--hash\b", line.text) for line in lines):
                raise StepError(_HAS_HASHES)
            bounds = (_requirement_of(self.name, line.text) for line in lines if line.is_constraint)
            specifier = ",".join(str(requirement.specifier) for requirement in (*named, *bounds) if requirement)
            self.offers[step.shown_id] = Offer(list_versions(step, listing, self.name), sources, specifier, listing.pre)

        if named:
            offer()
        if not self.installs:
            raise StepSkipped("this run only lists versions")
        before = installed_in(venv).get(self.name)
        message = pip.install_and_check(step, venv, request)
        if not named and installed_in(venv).get(self.name) != before:
            offer()
        return message


@dataclass
class Pin:
    """Makes some steps install one version of a package, and the later ones keep it."""

    name: str  # canonical
    version: str
    steps: Collection[str]
    extras: Collection[str] = ()  # besides those that the plan asks for
    venvs: set[Path] = field(default_factory=set)  # those that it was installed into
    refused_by: set[str] = field(default_factory=set)  # the steps whose installs failed over it

    def run_pip(self, step: StepContext) -> str:
        venv, request, lines = _prepare(step)
        is_first = venv not in self.venvs
        if is_first and step.shown_id not in self.steps:
            return pip.install_and_check(step, venv, request)
        try:
            message = pip.install_and_check(step, venv, _pinned(self, step, request, lines, is_first))
        except StepEnded:
            # That a later package no longer builds against this version may be the very failure to find.
            if is_first or not is_failed_build(step.logged()):
                self.refused_by.add(step.shown_id)
            raise
        self.venvs.add(venv)
        return message


def _prepare(step: StepContext) -> tuple[Path, InstallRequest, Sequence[Line]]:
    """Return the step's venv, what it would install, and the lines of its requirements files."""
    venv, request = pip.prepare(step)
    if request.no_build_isolation:  # a cached build would be one against another trial's torch
        request = replace(request, settings={**request.settings, "no-cache-dir": "1"})
    return venv, request, lines_of_files(request, step.env)


def _pinned(
    pin: Pin, step: StepContext, request: InstallRequest, lines: Sequence[Line], is_first: bool
) -> InstallRequest:
    """Return the request with the pin in place of all that it says of the package's version."""
    # Gone when the step ends, since a requirements file can hold credentials.
    folder = Path(step.hold(tempfile.TemporaryDirectory(dir=step.scratch())))

    def saved(name: str, texts: Sequence[str]) -> tuple[str, ...]:
        # Without the BOM, pip would read it in the locale's encoding.
        text = "".join(f"{text}\n" for text in texts)
        (folder / name).write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")
        return (str(folder / name),) if texts else ()

    if any(_requirement_of(pin.name, line.text) for line in lines):
        request = replace(
            request,
            settings={name: value for name, value in request.settings.items() if name != "constraint"},
            requirements=saved("requirements.txt", [_repinned(pin, t) for t, binds in lines if not binds]),
            constraints=saved("constraints.txt", [_repinned(pin, t) for t, binds in lines if binds]),
        )
    packages = [_repinned(pin, text) for text in request.packages]
    if is_first and (pin.extras or not any(_requirement_of(pin.name, text) for text in packages)):
        packages.append(_exactly(pin, pin.extras))
    constraints = (*request.constraints, *saved("pin.txt", [_exactly(pin)]))
    return replace(request, packages=tuple(packages), constraints=constraints)


def _repinned(pin: Pin, text: str) -> str:
    """Pin the line if it is a requirement of the package, and return any other line as it is."""
    requirement = _requirement_of(pin.name, text)
    if requirement is None:
        return text
    exact = _exactly(pin, requirement.extras)
    return f"{exact}; {requirement.marker}" if requirement.marker else exact


def _exactly(pin: Pin, extras: Collection[str] = ()) -> str:
    return f"{pin.name}[{','.join(sorted(extras))}]=={pin.version}" if extras else f"{pin.name}=={pin.version}"


def _requirement_of(name: str, text: str) -> Requirement | None:
    """Return a line's requirement if it is one of this package."""
    return next((each for each in named_requirements([text]) if each.name == name), None)
