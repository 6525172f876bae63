"""A `pip` step's part in `planrun bisect`: listing a package's versions, and installing one of them."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from planrun.engine.context import StepContext
from planrun.errors import StepEnded, StepError, StepSkipped
from planrun.packages.distributions import installed_in, named_requirements
from planrun.packages.install_request import InstallRequest
from planrun.packages.installer_output import is_failed_build
from planrun.packages.pins import Offer, Pin, VersionQuery
from planrun.packages.requirement_files import Line, lines_of_files, with_sources_of
from planrun.steps.environment.installing import list_versions

if TYPE_CHECKING:
    from packaging.requirements import Requirement

Install = Callable[[InstallRequest], str]


def install_for_bisect(step: StepContext, request: InstallRequest, venv: Path, install: Install) -> str:
    """Do what the run's bisection asks for. `install` is the step's ordinary work, and gives its message."""
    bisection = step.bisection
    assert bisection is not None
    if request.no_build_isolation:  # a cached build would be one against another trial's torch
        request = replace(request, settings={**request.settings, "no-cache-dir": "1"})
    lines = lines_of_files(request, step.env)
    if isinstance(bisection, VersionQuery):
        return _answer(bisection, step, request, lines, venv, install)
    is_first, step_id = venv not in bisection.venvs, step.shown_id
    if is_first and step_id not in bisection.steps:
        return install(request)
    try:
        message = install(_pinned(bisection, step, request, lines, is_first))
    except StepEnded:
        # That a later package no longer builds against this version may be the very failure to find.
        if is_first or not is_failed_build(step.logged()):
            bisection.refused_by.add(step_id)
        raise
    bisection.venvs.add(venv)
    return message


def _answer(
    query: VersionQuery, step: StepContext, request: InstallRequest, lines: Sequence[Line], venv: Path, install: Install
) -> str:
    """List the versions if the step names the package, or brings it as a dependency."""
    redact = step.redact
    listing = with_sources_of(lines, request, step.env)
    sources = [redact(source) for source in listing.sources]
    query.asked[step.shown_id] = [
        *sources,
        *map(redact, request.packages),
        *(redact(line.text) for line in lines),
    ]
    wanted = [*request.packages, *(line.text for line in lines if not line.is_constraint)]
    named = [requirement for text in wanted if (requirement := _requirement_of(query.name, text))]

    def offer() -> None:
        if any(re.search(r"\s--hash\b", line.text) for line in lines):
            raise StepError("its requirements have hashes, which admit no other version; bisect a copy without them")
        bounds = (_requirement_of(query.name, line.text) for line in lines if line.is_constraint)
        specifier = ",".join(str(requirement.specifier) for requirement in (*named, *bounds) if requirement)
        versions = list_versions(step, listing, query.name)
        query.offers[step.shown_id] = Offer(versions, sources, specifier, listing.pre)

    if named:
        offer()
    if not query.installs:
        raise StepSkipped("this run only lists versions")
    before = installed_in(venv).get(query.name)
    message = install(request)
    if not named and installed_in(venv).get(query.name) != before:
        offer()
    return message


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
    """Return a requirement of the package the pin's version, and leave any other line as it is."""
    requirement = _requirement_of(pin.name, text)
    if requirement is None:
        return text
    exact = _exactly(pin, requirement.extras)
    return f"{exact}; {requirement.marker}" if requirement.marker else exact


def _exactly(pin: Pin, extras: Collection[str] = ()) -> str:
    return f"{pin.name}[{','.join(sorted(extras))}]=={pin.version}" if extras else f"{pin.name}=={pin.version}"


def _requirement_of(name: str, text: str) -> Requirement | None:
    """Return a line's requirement if it is one of this package."""
    return next((each for each in named_requirements([text], ()) if canonicalize_name(each.name) == name), None)
