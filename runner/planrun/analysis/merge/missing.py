"""What the runs of a merge lack, which no single run can know: shards of a plan, and cards of a host."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from planrun.results import Report
from planrun.text import list_names

_MOST_LISTED = 1000  # N comes from a file, so it may be anything
_Cards = tuple[tuple[str, str], ...]  # the name and the architecture of each, in order


class Split(NamedTuple):
    """What shards must have in common to complete one another. Another backend runs other checks."""

    plan: str
    parts: int
    digest: str
    os: str
    backend: str
    version: str  # of planrun


class MissingShard(NamedTuple):
    plan: str
    shard: tuple[int, int]
    message: str


ShardSets = dict[Split, dict[int, list[Report]]]  # the reports of each split, by shard number


def shard_sets(reports: Sequence[Report]) -> ShardSets:
    sets: ShardSets = {}
    for report in reports:
        if report.shard:
            index, count = report.shard
            version = report.versions.get("planrun", "")
            split = Split(report.plan, count, report.shard_digest, report.host.os, report.host.backend, version)
            sets.setdefault(split, {}).setdefault(index, []).append(report)
    return sets


def missing_shards(sets: ShardSets) -> Iterator[MissingShard]:
    """Find the shards that are there less often than the others of their set.

    Each is there once if hosts shared them out, and once for each host if each ran them all.
    """
    for split, shards in sets.items():
        plan, count = split.plan, split.parts
        fullest = max(shards, key=lambda index: len(shards[index]))
        hosts = [report.host.name for report in shards[fullest]]
        other = next((each for each in sets if each.plan == plan and each != split), None)
        note = f"; {hosts[0]}'s shard does not match others, which {_mismatch(split, other)}" if other else ""
        for index in range(1, min(count, len(shards) + _MOST_LISTED) + 1):
            present = shards.get(index, [])
            if len(present) < len(hosts):
                message = f"shard {index}/{count} of {plan} is missing{_where(present, hosts, fullest, count)}{note}"
                yield MissingShard(plan, (index, count), message)


def excused_shards(sets: ShardSets) -> Iterator[Report]:
    """Yield the shards that may have no passed check, because another shard of the same set has one."""
    for split, shards in sets.items():
        by_host: dict[str, list[Report]] = defaultdict(list)
        for report in chain(*shards.values()):
            by_host[report.host.name].append(report)
        any_passed = any(map(_passed_a_check, chain(*shards.values())))
        for own in by_host.values():
            ran_all = len({report.shard for report in own}) == split.parts
            excused = any(map(_passed_a_check, own)) if ran_all else any_passed
            if excused:
                yield from own


def _passed_a_check(report: Report) -> bool:
    return any(step.is_passed_check for step in report.steps)


def _where(present: Sequence[Report], hosts: Sequence[str], fullest: int, count: int) -> str:
    """Return the end of the message about a missing shard: the hosts that lack it, if they are known."""
    if not present:
        return ""
    absent = sorted(set(hosts) - {report.host.name for report in present})
    if len(absent) == len(hosts) - len(present):
        return f" for {list_names(absent, 10)}"
    return f": there are {len(hosts)} runs of shard {fullest}/{count} and only {len(present)} of this one"


def _mismatch(own: Split, other: Split) -> str:
    if own.version != other.version:
        return f"planrun {other.version} made, not planrun {own.version}; run all shards with one version"
    if own.parts != other.parts:
        return f"split the plan in {other.parts}"
    if (own.os, own.backend) != (other.os, other.backend):
        return f"ran on {other.os} with {other.backend}, not on {own.os} with {own.backend}"
    causes = "ran another revision of the plan, or had other vars or options"
    if own.version == "0.1.0":
        return f"may be from another version of planrun, since two call themselves 0.1.0; if not, they {causes}"
    return causes


def lost_cards(reports: Sequence[Report]) -> list[str]:
    """Return for each run a message about its missing cards, or "".

    A host with seven H100s is missing one if another run of the same plan has eight.
    """
    fleets: dict[str, dict[_Cards, str]] = defaultdict(dict)
    for report in reports:
        fleets[report.plan].setdefault(_cards(report), report.host.name)
    losses = {(plan, cards): _loss(cards, fleet) for plan, fleet in fleets.items() for cards in fleet}
    # A run that ended before it chose a backend is red for that.
    return [losses[report.plan, _cards(report)] if report.host.backend else "" for report in reports]


def _cards(report: Report) -> _Cards:
    return tuple(sorted((gpu.name, gpu.arch) for gpu in report.host.gpus))


def _loss(cards: _Cards, fleet: dict[_Cards, str]) -> str:
    fuller = [other for other in fleet if Counter(cards) < Counter(other)]
    if not fuller:
        return ""
    fullest = max(fuller, key=len)
    lacking = ", ".join(f"{count} x {name}" for (name, _), count in (Counter(fullest) - Counter(cards)).items())
    found = f"only {len(cards)} of {len(fullest)} GPUs found" if cards else "no GPU was found"
    return f"{found}: it lacks {lacking}, which {fleet[fullest]} has; if the hosts differ on purpose, pass --mixed"
