"""What is asked for, and what is installed in a venv, read from its metadata."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from planrun.packages.installer_output import missing_extra
from planrun.text import decode_file

if TYPE_CHECKING:
    from importlib.metadata import PackageMetadata

    from packaging.requirements import Requirement

_MOST_NAMED = 4


class Package(NamedTuple):
    version: str
    dist_info: Path

    @property
    def metadata(self) -> PackageMetadata:
        from importlib.metadata import PathDistribution  # heavy, and `validate` needs none

        return PathDistribution(self.dist_info).metadata


def installed_in(venv: Path) -> dict[str, Package]:
    """Return a venv's packages by their canonical names."""
    found: dict[str, Package] = {}
    for folder in _site_packages(venv):
        for dist_info in folder.glob("*.dist-info"):
            name, _, version = dist_info.stem.rpartition("-")
            found[canonicalize_name(name)] = Package(version, dist_info)
    return found


def python_of(venv: Path) -> str:
    """Return the version of a venv's Python, such as 3.12.1."""
    settings = decode_file((venv / "pyvenv.cfg").read_bytes())
    return str(re.findall(r"^version\w* = (\d+\.\d+\.\d+)", settings, re.MULTILINE)[0])


def has_debris(venv: Path) -> bool:
    """Look for signs of a killed `pip install`: pip moves old files to ~names, and writes RECORD last."""
    return any(
        entry.name.startswith("~") or (entry.suffix == ".dist-info" and not _is_whole(entry))
        for folder in _site_packages(venv)
        for entry in folder.iterdir()
    )


def _is_whole(dist_info: Path) -> bool:
    return (dist_info / "RECORD").exists() and (dist_info / "INSTALLER").exists()


def _site_packages(venv: Path) -> list[Path]:
    return sorted({*venv.glob("lib/*/site-packages"), *venv.glob("Lib/site-packages")})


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


def named_requirements(packages: Iterable[str], files: Iterable[str]) -> Iterator[Requirement]:
    """Return the requirements that have a name. Paths, options and remote files are the installer's to read."""
    lines = (re.split(r"\s--|\\$", line)[0].strip() for line in requirement_lines(packages, files))
    return filter(None, map(as_requirement, lines))


def admits(asked: SpecifierSet, version: str, *, pre: bool = True) -> bool:
    """Tell whether a version is in a range. One that breaks PEP 440 is in none."""
    try:
        return asked.contains(Version(version), prereleases=pre or bool(asked.prereleases))
    except InvalidVersion:
        return False


def admits_prereleases(requirement: Requirement) -> bool:
    """Tell whether a range names a pre-release. pip then lets them compete, and uv prefers a release."""
    return any(clause.prereleases and not clause.operator.startswith("==") for clause in requirement.specifier)


def disputed_choices(venv: Path, before: Mapping[str, Package], *, pre: bool) -> dict[str, str]:
    """Return each package that uv has just installed and of which pip might take another version, with the reason."""
    after = installed_in(venv)
    python = python_of(venv)
    disputed: dict[str, str] = {}
    for name, package in after.items():
        metadata = package.metadata
        with suppress(InvalidSpecifier):  # pip passes over one too
            pythons = SpecifierSet(",".join(metadata.get_all("Requires-Python") or []))
            if python not in pythons:  # uv ignores upper bounds
                disputed[name] = f"{name} {package.version} needs Python {pythons}"
        for needed in named_requirements(metadata.get_all("Requires-Dist") or [], []):
            if admits_prereleases(needed) and not pre:
                disputed[canonicalize_name(needed.name)] = f"{name} admits pre-releases of {needed.name}"
    return {name: reason for name, reason in disputed.items() if name in after and after[name] != before.get(name)}


def missing_extras(requirements: Iterable[Requirement], installed: Mapping[str, Package]) -> Iterator[str]:
    """Describe each extra that its package lacks. uv does not even warn if the package was there already."""
    for requirement in requirements:
        package = installed.get(canonicalize_name(requirement.name))
        if package and requirement.extras and requirement.marker is None:
            provided = package.metadata.get_all("Provides-Extra") or []
            offered = {canonicalize_name(extra) for extra in provided}
            for extra in sorted(requirement.extras):
                if canonicalize_name(extra) not in offered:
                    yield missing_extra(f"{canonicalize_name(requirement.name)} {package.version}", extra)


def describe_change(before: Mapping[str, Package], after: Mapping[str, Package], asked: Iterable[Requirement]) -> str:
    """Say what was asked for by name, what took another version's place, and how many more came along."""
    changed = [name for name in sorted(after) if name not in before or before[name].version != after[name].version]
    asked_names = [canonicalize_name(requirement.name) for requirement in asked]
    named: list[str] = [name for name in asked_names if name in after]
    replaced = [name for name in changed if name in before]
    shown: dict[str, str] = {}
    for name in [*(named or changed)[:_MOST_NAMED], *replaced]:
        shown[name] = f"{name} {after[name].version}"
        if name in replaced:
            shown[name] += f" (was {before[name].version})"
    text = ", ".join(shown.values())
    if not changed:
        return f"{text}: already installed" if text else "already installed"
    others = sum(name not in shown for name in changed)
    return f"{text} and {others} more" if others else text
