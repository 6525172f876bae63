"""Reading the two ends of a search, and choosing the versions between them and their order."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import VERSION_PATTERN, InvalidVersion, Version

from planrun.analysis.bisect.pinning import Offer
from planrun.errors import UsageError
from planrun.packages.nightlies import night_of
from planrun.report.json_file import read_report

_MOST_STAND_INS = 5  # if so many in a row do not install, the versions are hardly the cause
_VALID = re.compile(VERSION_PATTERN, re.VERBOSE | re.IGNORECASE)
# What differs in a local label from one build to the next: a nightly's own version, or a commit.
_BUILD = re.compile(r"[\d.]*(?:a|b|rc|dev)20\d{6}|g(?:it)?[0-9a-f]{6,}|\b[0-9a-f]{7,}\b")


class End(NamedTuple):
    """A version or a day. 20261201 can be both, and an end that is neither is the newest version."""

    label: str  # as in "--good 1.0"
    version: str = ""
    day: date | None = None


def read_end(flag: str, written: str | None, package: str, out: Path) -> End:
    """Read a version, a date, or the version that a run's folder records. `out` is the search's own folder."""
    if written is None:
        return End("the newest")
    label, version, day = f"{flag} {written}", "", None
    with contextlib.suppress(InvalidVersion):
        version = str(Version(written))
    if re.fullmatch(r"\d{4}-\d\d?-\d\d?|\d{8}", written):
        with contextlib.suppress(ValueError):
            day = datetime.strptime(written, "%Y-%m-%d" if "-" in written else "%Y%m%d").date()
    if (version or day) and not os.path.isfile(os.path.join(written, "report.json")):
        return End(label, version, day)
    if not os.path.exists(written):
        raise UsageError(f"{label} is not a version, a date such as 2026-08-23, or a run's folder")
    version = read_report(Path(written)).versions.get(f"package.{package}", "")
    try:
        version = str(Version(version))
    except InvalidVersion:
        raise UsageError(f"{label}: that run records no version of {package}") from None
    if Path(written).resolve().is_relative_to(out.resolve()):
        raise UsageError(f"{label} is in the folder that this search clears; give {flag} {version}, or another --out")
    return End(f"{label} ({version})", version)


class Span(NamedTuple):
    """The versions to search, the oldest first.

    An end that names no version has several to try: its own, then those that an installer would fall back on.
    """

    versions: list[str]
    good: list[str]
    bad: list[str]


def span_between(good: End, bad: End, offer: Offer) -> Span:
    """Return what lies between the ends on a step's sources. Raise UsageError if nothing does."""
    listed = sorted(filter(_VALID.fullmatch, offer.versions), key=_rank)
    if not listed:
        raise UsageError("pip lists no version for this Python and platform, or cannot reach the index")
    first, last = (_named(end, listed, offer.specifier) for end in (good, bad))
    named = [version for version in (first, last) if version]
    if named:
        listed = [version for version in listed if _vendor(version) in map(_vendor, named)]
    is_by_date = not first or (not last and bad.day is not None)
    newest_is_nightly = not last and offer.pre and night_of(listed[-1])
    if is_by_date or newest_is_nightly or any(map(night_of, named)):
        versions = _nightlies(listed, named, good, bad, offer)
    else:
        versions = _releases(listed, named, offer.pre)
    goods, bads = [first] if first else _as_of(good, versions), [last] if last else _as_of(bad, versions)
    start, end = versions.index(goods[0]), versions.index(bads[0])
    if start == end:
        raise UsageError(f"{good.label} and {bad.label} are both {goods[0]}, so there is nothing to search")
    if len({(Version(each).public, night_of(each), _flavour(each)) for each in (goods[0], bads[0])}) == 1:
        raise UsageError(f"{good.label} and {bad.label} differ only by a commit, so the order of builds is unknown")
    if start > end:
        raise UsageError(f"{good.label} is newer than {bad.label}; the good end is the older one")
    versions = versions[versions.index(goods[-1]) : end + 1]
    return Span(versions, goods, [version for version in bads if version in versions[len(goods) :]])


def _named(end: End, listed: Sequence[str], specifier: str) -> str:
    """Return the version that an end names, which may be without its local label. Return "" if it names none."""
    if not end.version:
        return ""
    matches = list(SpecifierSet(f"=={end.version}").filter(listed, prereleases=True))
    if same_night := [version for version in matches if night_of(version) == night_of(end.version)]:
        pinned = [_flavour(clause.version) for clause in SpecifierSet(specifier) if "+" in clause.version]
        return max(same_night, key=lambda version: (_flavour(version) in pinned, _rank(version)))
    if end.day:
        return ""
    if matches:
        raise UsageError(f"{end.label} was built on many nights; give a date, or a whole version such as {matches[-1]}")
    older = [version for version in listed if _rank(version) < _rank(end.version)]
    nearest = " and ".join([*older[-1:], *listed[len(older) :][:1]])
    raise UsageError(f"{end.label} is not listed for this Python and platform, or is yanked; nearest to it: {nearest}")


def _as_of(end: End, versions: Sequence[str]) -> list[str]:
    """Return the newest versions that there were on an end's day, the newest first."""
    found = [version for version in versions if not end.day or (night_of(version) or date.max) <= end.day]
    if not found:
        oldest = next(filter(night_of, versions))
        raise UsageError(f"{end.label} is before the oldest nightly that is still listed, {oldest}")
    return found[::-1][:_MOST_STAND_INS]


def _releases(listed: Sequence[str], named: Sequence[str], pre: bool) -> list[str]:
    """Leave out nightlies, pre-releases that nobody asked for, and builds other than the one that the ends share."""
    pre = pre or any(Version(version).is_prerelease for version in named)
    releases = [version for version in listed if not night_of(version) and (pre or not Version(version).is_prerelease)]
    flavour = _flavour(named[0])
    if flavour != _flavour(named[1] if len(named) > 1 else releases[-1]):
        return releases
    return [version for version in releases if _flavour(version) == flavour]


def _nightlies(listed: Sequence[str], named: Sequence[str], good: End, bad: End, offer: Offer) -> list[str]:
    """Return one line of nightlies. An end that is a release has its place among them, or the releases before them."""
    lines = _lines(listed)
    if not lines:
        raise UsageError(f"{(good if good.day else bad).label}: no listed version has a date in it; give a version")

    def merit(line: list[str]) -> tuple[object, ...]:
        nights = [_night(version) for version in line]
        is_allowed = any(SpecifierSet(offer.specifier).filter(line, prereleases=True))
        has_good = good.day is None or nights[0] <= good.day
        has_bad = any((good.day or date.min) < night <= (bad.day or date.max) for night in nights)
        return sum(version in line for version in named), is_allowed, has_good, has_bad, _rank(line[-1])

    line = max(lines, key=merit)
    if any(night_of(version) and version not in line for version in named):
        raise UsageError(
            f"{good.label} and {bad.label} are of two lines of nightlies, so more than the night differs; "
            "give one of them as a date"
        )
    releases = [version for version in named if not night_of(version)]
    if releases:
        releases += [version for version in _releases(listed, named, pre=False) if _rank(version) < _rank(line[0])]
    for release in dict.fromkeys(releases):
        line.insert(sum(_rank(version) < _rank(release) for version in line), release)
    return line


def _lines(listed: Sequence[str]) -> list[list[str]]:
    """Sort the nightlies into lines, each by date. AMD builds several releases of torch each night."""

    def line_of(version: str) -> object:
        parsed = Version(version)
        return "" if parsed.is_prerelease else parsed.public, _flavour(version)

    lines: list[list[str]] = []
    for group in _grouped(filter(night_of, listed), line_of):
        lines.append([])
        # A main branch goes on from 2.12.0a0 to 2.13.0a0, and is still one line. Two that overlap are not.
        for release in _grouped(group, lambda version: Version(version).release):
            release.sort(key=_night)
            if lines[-1] and _night(release[0]) < _night(lines[-1][-1]):
                lines.append([])
            lines[-1] += release
    return lines


def _grouped(versions: Iterable[str], key: Callable[[str], object]) -> list[list[str]]:
    groups = defaultdict(list)
    for version in versions:
        groups[key(version)].append(version)
    return list(groups.values())


def _night(version: str) -> date:
    return night_of(version) or date.min


def _rank(version: str) -> tuple[Version, list[str | int]]:
    """Order as PEP 440 does, but by the numbers in a local label: +rocm7.14 comes before +rocm10.1."""
    parsed = Version(version)
    parts = re.split(r"(\d+)", parsed.local or "")
    return Version(parsed.public), [int(part) if part.isdigit() else part for part in parts]


def _flavour(version: str) -> str:
    """Return what a version was built for, such as cpu, cu130 or rocm7.1."""
    return _BUILD.sub("", Version(version).local or "").strip(".")


def _vendor(version: str) -> str:
    return re.sub(r"[\d.]", "", _flavour(version))
