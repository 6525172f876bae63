"""What the packages in a venv require of one another."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from planrun.packages.distributions import admits, installed_in, named_requirements, python_of

if TYPE_CHECKING:
    from packaging.requirements import Requirement


class Dependencies:
    """A venv's packages as they are now, by their canonical names."""

    def __init__(self, venv: Path) -> None:
        self.installed = installed_in(venv)
        python = python_of(venv)
        self._markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
        self._required: dict[str, list[Requirement]] = {}

    def applying(self, lines: Iterable[str]) -> list[Requirement]:
        """Return the requirements among these lines whose markers hold in this venv."""
        return [each for each in _parsed(lines) if self.holds(each)]

    def holds(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        """Tell whether a requirement's marker holds, with none or one of these extras."""
        environments = ({**self._markers, "extra": extra} for extra in ("", *extras))
        with contextlib.suppress(ValueError, KeyError):  # a marker that cannot be evaluated
            return not requirement.marker or any(map(requirement.marker.evaluate, environments))
        return False

    def required_by(self, name: str) -> list[Requirement]:
        """Return a package's requirements that the venv meets, those of its extras included."""
        if name not in self._required:
            metadata = self.installed[name].metadata
            self._required[name] = [
                each
                for each in _parsed(metadata.get_all("Requires-Dist") or [])
                if each.name in self.installed
                and admits(each.specifier, self.installed[each.name].version)
                and self.holds(each, metadata.get_all("Provides-Extra") or [])
            ]
        return self._required[name]

    def reached_from(self, names: Iterable[str], *, pinned: bool = False) -> set[str]:
        """Return these packages, if installed, and all that they need. With `pinned`, only what they need with `==`."""
        found, waiting = set(), [name for name in names if name in self.installed]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += (each.name for each in self.required_by(name) if is_pin(each) or not pinned)
        return found


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for requirement in named_requirements(lines, ()):
        requirement.name = canonicalize_name(requirement.name)
        yield requirement


def is_pin(requirement: Requirement) -> bool:
    return any(clause.operator.startswith("==") for clause in requirement.specifier)
