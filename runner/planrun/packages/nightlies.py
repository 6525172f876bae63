"""The night on which a version was built, and the newest night that packages can share."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from planrun.packages.requirements import admits

# As in 2.12.0.dev20260218, 7.0.0rc20250903 and 2.9.0+x7.10.0a20251124, but not a release numbered by the calendar.
_NIGHT = re.compile(r"[\d.](?:a|b|rc|dev)(20\d{6})")
_HARDWARE = re.compile(r"\+(cpu|cu\d+|rocm|xpu)")


def night_of(version: str) -> date | None:
    """Return the date in a nightly's version. Order nightlies by this: PEP 440 puts +x7.14 above +x10.1."""
    found = _NIGHT.search(version)
    try:
        return datetime.strptime(found[1], "%Y%m%d").date() if found else None
    except ValueError:
        return None


def has_dated_label(version: str) -> bool:
    """Return whether the date is that of the SDK which it was built against, as in 2.9.0+x7.10.0a20251124."""
    return night_of(version.partition("+")[2]) is not None


@dataclass
class Nightly:
    """A package that is, or would be, installed as a nightly."""

    version: str
    listed: Sequence[str]
    asked: SpecifierSet
    pre: bool = False
    follows: bool = False  # another nightly pins it, and so brings the right one along

    @cached_property
    def allowed(self) -> dict[date, list[str]]:
        """Each night's versions that may take its place: those in the range, and built for the same hardware."""
        found: dict[date, list[str]] = {}
        for version in filter(night_of, dict.fromkeys([*self.listed, self.version])):
            pre = self.pre or not admits(SpecifierSet(), self.version, pre=False)
            if _HARDWARE.findall(version) == _HARDWARE.findall(self.version) and admits(self.asked, version, pre=pre):
                found.setdefault(night_of(version) or date.min, []).append(version)
        return found

    def range_of(self, night: date) -> str:
        """Return a range that admits this night's versions alone. Which of them fits is the installer's to find."""
        wanted = self.allowed[night]
        if len(wanted) == 1:
            return f"==={wanted[0]}"
        ends = sorted(Version(Version(version).public) for version in wanted)
        span = SpecifierSet(f">={ends[0]},<={ends[-1]}")
        spared = {*wanted, *(Version(version).public for version in wanted)}  # !=2.13.0 excludes 2.13.0+cpu too
        others = [version for version in {*self.listed, self.version} - spared if admits(span, version)]
        return ",".join([str(span), *(f"!={version}" for version in sorted(others))])


class Night(NamedTuple):
    """A night to move some packages to."""

    day: date
    ranges: dict[str, str]  # by package


def is_bounded(asked: SpecifierSet) -> bool:
    """Return whether a range pins a version, or bounds it from above."""
    return any(not clause.operator.startswith((">", "!")) for clause in asked)


def newest_night(group: Mapping[str, Nightly], last: date = date.max) -> Night | None:
    """Return the newest night that these packages share, or None if they are there already.

    A pin or an upper bound on one of them holds all to the last night that it allows.
    """
    last = min([last, *(max(each.allowed, default=date.min) for each in group.values() if is_bounded(each.asked))])
    leaders = {name: each for name, each in group.items() if not each.follows}
    nights = {night for each in leaders.values() for night in each.allowed if night <= last}
    shared = [night for night in nights if all(night in each.allowed for each in leaders.values())]
    if not shared:
        return None
    newest = max(shared)
    for each in leaders.values():
        # A torchvision may pin the torch of the day before, but builds against two SDKs do not mix.
        night = night_of(each.version) or newest
        if night < newest or (night > newest and has_dated_label(each.version)):
            return Night(newest, {name: leader.range_of(newest) for name, leader in leaders.items()})
    return None
