"""What the packages in a venv require of one another."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from planrun.packages.installed import installed_in, python_of
from planrun.packages.requirements import admits, applies, is_pin, named_requirements

if TYPE_CHECKING:
    from packaging.requirements import Requirement


class Dependencies:
    """A venv's packages as they are now."""

    def __init__(self, venv: Path) -> None:
        self.venv = venv
        self.installed = installed_in(venv)
        self.python = python_of(venv)

    def applying(self, lines: Iterable[str]) -> list[Requirement]:
        """Return the requirements among these lines whose markers hold in this venv."""
        return [each for each in named_requirements(lines) if applies(each, self.python)]

    def required_by(self, name: str) -> list[Requirement]:
        """Return a package's requirements that the venv meets, those of its extras included."""
        package = self.installed[name]
        extras = package.header("Provides-Extra")
        return [
            each
            for each in package.requires
            if each.name in self.installed
            and admits(each.specifier, self.installed[each.name].version)
            and applies(each, self.python, extras)
        ]

    def reached_from(self, names: Iterable[str], *, pinned: bool = False) -> set[str]:
        """Return these packages, if installed, and all that they need. With `pinned`, only what they need with `==`."""
        found, waiting = set(), [name for name in names if name in self.installed]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += (each.name for each in self.required_by(name) if is_pin(each) or not pinned)
        return found
