"""Installing the newest night's nightlies. Installers take the highest version, which may be months old."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

from packaging.specifiers import SpecifierSet

from planrun.engine.context import StepContext
from planrun.packages.dependencies import Dependencies
from planrun.packages.install_request import InstallRequest
from planrun.packages.installed import has_debris, installed_in
from planrun.packages.installer_output import is_failed_build
from planrun.packages.nightlies import Night, Nightly, has_dated_label, is_bounded, newest_night, night_of
from planrun.packages.requirement_files import lines_of_files, requested_lines, with_sources_of
from planrun.packages.requirements import admits, applies, is_pin
from planrun.steps.environment.installing import InstallResult, constrained, list_versions

_MOST_LISTED_AHEAD = 4  # a listing takes a second, and doing it ahead only spares a download


class NewestNight:
    """One install. `kept` are the packages that must stay as they are."""

    def __init__(
        self,
        step: StepContext,
        request: InstallRequest,
        venv: Path,
        kept: Collection[str],
        install: Callable[[InstallRequest], InstallResult],
    ) -> None:
        self._step, self._request, self._venv, self._install = step, request, venv, install
        self._kept = set(kept)
        self._before = Dependencies(venv)
        lines = lines_of_files(request, step.env)
        self._has_hashes = any("--hash" in line.text for line in lines)  # which admit no other file
        self._asked = self._before.applying([*request.packages, *(line.text for line in lines)])
        wanted = self._before.applying(requested_lines(request, step.env))
        self._named: list[str] = list(dict.fromkeys(each.name for each in wanted if not each.url))
        listing = with_sources_of(lines, request, step.env)
        self._pre = listing.pre
        self._listed = cache(partial(list_versions, step, listing))

    def install(self) -> InstallResult:
        if self._has_hashes:
            return self._install(self._request)
        expected = self._expected_night()
        result = self._install_night(expected)
        if expected and self._was_refused(result, self._before):
            result = self._install_night(None)
        if result.code:
            return result
        self._request = replace(self._request, reinstall=False, upgrade=False)
        for group in self._groups():
            if not result.code:
                result = self._move(group) or result
        return result

    def _move(self, group: Mapping[str, Nightly]) -> InstallResult | None:
        """Bring a group to its newest night. Return None if it stays as it is."""
        newest = newest_night(group)
        if newest is None:
            return None
        before = Dependencies(self._venv)
        result = self._install_night(newest)
        if self._was_refused(result, before):
            # A night's packages are published hours apart, so the last one may lack some yet.
            day_before = newest.day - timedelta(days=1)
            if all(night_of(group[name].version) == day_before for name in newest.ranges):
                return None
            if (earlier := newest_night(group, day_before)) and earlier.day == day_before:
                result = self._install_night(earlier)
        return result._replace(
            remedy=f"The newest night of {', '.join(newest.ranges)} is {newest.day}, and it cannot be installed. "
            "To test an older one, pin its whole version."
        )

    def _install_night(self, night: Night | None) -> InstallResult:
        if night:
            self._step.log(f"taking {', '.join(night.ranges)} from the night of {night.day}")
        return self._install(constrained(self._step, self._request, night.ranges if night else {}))

    def _was_refused(self, result: InstallResult, before: Dependencies) -> bool:
        """Return whether the installer failed with nothing built or changed."""
        if not result.code or is_failed_build(result.output):
            return False
        return installed_in(self._venv) == before.installed and not has_debris(self._venv)

    def _expected_night(self) -> Night | None:
        """Guess the night from the listings alone, so that a stale one is not downloaded first."""
        group = {}
        for name in self._named[:_MOST_LISTED_AHEAD]:
            there = self._before.installed[name].version if name in self._before.installed else ""
            if self._pre or night_of(there):
                asked = self._range(name, there)
                listed = self._versions(name, asked)
                highest = next((version for version in listed if admits(asked, version, pre=self._pre)), "")
                if night_of(highest):
                    group[name] = Nightly(highest, listed, asked, self._pre)
        return newest_night(group)

    def _groups(self) -> Iterator[dict[str, Nightly]]:
        """Yield the installed nightlies that this step stands for, with those that must be of the same night."""
        venv = Dependencies(self._venv)
        if not any(night_of(package.version) for package in venv.installed.values()):
            return
        changed = {name for name, package in venv.installed.items() if package != self._before.installed.get(name)}
        self._kept -= changed
        own = {*self._named, *changed} if self._request.no_deps else venv.reached_from([*self._named, *changed])
        names = (own | self._kept) & venv.installed.keys()
        versions = {name: version for name in sorted(names) if night_of(version := venv.installed[name].version)}
        self._kept |= {name for name in versions if (venv.installed[name].info / "direct_url.json").exists()}
        ranges = {name: self._range(name, version) for name, version in versions.items()}
        pins, links = set(), []
        for name, needed in [(owner, each) for owner in names for each in venv.required_by(owner)]:
            if needed.name not in versions:
                continue
            if name in versions and is_pin(needed):
                pins.add((name, needed.name))
            elif applies(needed, venv.python, (e for each in self._asked if each.name == name for e in each.extras)):
                ranges[needed.name] &= needed.specifier
                if has_dated_label(versions.get(name, "")) and has_dated_label(versions[needed.name]):
                    links.append((name, needed.name))
        followers = {second for first, second in pins if (second, first) not in pins and not self._request.no_deps}
        for group in _joined([*([name] for name in versions), *pins, *links]):
            yield {name: self._nightly(name, versions[name], ranges[name], name in followers) for name in sorted(group)}

    def _range(self, name: str, installed: str) -> SpecifierSet:
        if name in self._kept:
            return SpecifierSet(f"==={installed}")
        return SpecifierSet(",".join(str(each.specifier) for each in self._asked if each.name == name))

    def _versions(self, name: str, asked: SpecifierSet) -> list[str]:
        """Return the versions to choose from, the highest first. pip is asked only if there is a choice."""
        exact = (each for each in asked if each.operator == "===" or (each.operator == "==" and night_of(each.version)))
        return [each.version for each in exact] or self._listed(name)

    def _nightly(self, name: str, version: str, asked: SpecifierSet, follows: bool) -> Nightly:
        if follows and not is_bounded(asked):
            return Nightly(version, [], asked, self._pre, follows)
        if not (listed := self._versions(name, asked)):
            self._step.warn(f"{name} {version} may not be the newest nightly: pip cannot list its versions")
        return Nightly(version, listed, asked, self._pre, follows)


def _joined(sets: Iterable[Collection[str]]) -> list[set[str]]:
    """Merge the sets that overlap."""
    groups: list[set[str]] = []
    for names in sets:
        merged = set(names).union(*(group for group in groups if not group.isdisjoint(names)))
        groups = [*(group for group in groups if group.isdisjoint(names)), merged]
    return groups
