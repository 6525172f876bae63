"""Reading requirements, and testing versions and markers against them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from planrun.text import decode_file

if TYPE_CHECKING:
    from packaging.requirements import Requirement


def requirement_lines(packages: Iterable[str], files: Iterable[str]) -> Iterator[str]:
    """Return the packages, then the files' lines without comments. A remote file is one line, its address."""
    yield from packages
    for file in files:
        text = decode_file(Path(file).read_bytes()) if os.path.isfile(file) else file
        yield from filter(None, (re.split(r"(?:^|\s)#", line)[0].strip() for line in text.splitlines()))


def as_requirement(line: str) -> Requirement | None:
    from packaging.requirements import InvalidRequirement, Requirement  # heavy, and `validate` needs none

    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def named_requirements(packages: Iterable[str], files: Iterable[str] = ()) -> Iterator[Requirement]:
    """Yield the requirements that have a name, made canonical. Paths, options and remote files are left out."""
    lines = (re.split(r"\s--|\\$", line)[0].strip() for line in requirement_lines(packages, files))
    for requirement in filter(None, map(as_requirement, lines)):
        requirement.name = canonicalize_name(requirement.name)
        yield requirement


def admits(asked: SpecifierSet, version: str, *, pre: bool = True) -> bool:
    """Return whether a version is in a range. One that breaks PEP 440 is in none."""
    try:
        return asked.contains(Version(version), prereleases=pre or bool(asked.prereleases))
    except InvalidVersion:
        return False


def admits_prereleases(requirement: Requirement) -> bool:
    """Return whether a range names a pre-release. pip then lets them compete, and uv prefers a release."""
    return any(clause.prereleases and not clause.operator.startswith("==") for clause in requirement.specifier)


def is_pin(requirement: Requirement) -> bool:
    return any(clause.operator.startswith("==") for clause in requirement.specifier)


def applies(requirement: Requirement, python: str, extras: Iterable[str] = ()) -> bool:
    """Return whether a requirement's marker holds under a Python such as 3.12.1, with none or one of these extras."""
    markers = dict.fromkeys(("python_full_version", "implementation_version"), python)
    markers["python_version"] = python.rpartition(".")[0]
    environments = ({**markers, "extra": extra} for extra in ("", *extras))
    with contextlib.suppress(ValueError, KeyError):  # a marker that cannot be evaluated
        return not requirement.marker or any(map(requirement.marker.evaluate, environments))
    return False
