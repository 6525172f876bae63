"""Whether the shards that were handed in add up to whole plans."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planrun.results import Report
from planrun.text import list_names

_MOST_LISTED = 1000  # N comes from a file, so it may be anything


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


@dataclass
class ShardSet:
    split: Split
    reports: dict[int, list[Report]] = field(default_factory=lambda: defaultdict(list))  # by shard number

    def __iter__(self) -> Iterator[Report]:
        return (report for reports in self.reports.values() for report in reports)


def shard_sets(reports: Sequence[Report]) -> list[ShardSet]:
    sets: dict[Split, ShardSet] = {}
    for report in reports:
        if report.shard:
            index, count = report.shard
            version = report.versions.get("planrun", "")
            split = Split(report.plan, count, report.shard_digest, report.host.os, report.host.backend, version)
            sets.setdefault(split, ShardSet(split)).reports[index].append(report)
    return list(sets.values())


def missing_shards(sets: Sequence[ShardSet]) -> Iterator[MissingShard]:
    """Find the shards that are there less often than the others of their set.

    Each is there once if hosts shared them out, and once for each host if each ran them all.
    """
    splits: dict[str, list[Split]] = defaultdict(list)
    for found in sets:
        splits[found.split.plan].append(found.split)
    for found in sets:
        plan, count = found.split.plan, found.split.parts
        fullest = max(found.reports, key=lambda index: len(found.reports[index]))
        hosts = [report.host.name for report in found.reports[fullest]]
        other = next((split for split in splits[plan] if split != found.split), None)
        note = f"; {hosts[0]}'s shard does not match others, which {_mismatch(found.split, other)}" if other else ""
        for index in range(1, min(count, len(found.reports) + _MOST_LISTED) + 1):
            present = found.reports.get(index, [])
            if len(present) < len(hosts):
                message = f"shard {index}/{count} of {plan} is missing{_where(present, hosts, fullest, count)}{note}"
                yield MissingShard(plan, (index, count), message)


def excused_shards(sets: Sequence[ShardSet]) -> Iterator[Report]:
    """Yield the shards that may have no passed check, because another shard of the same set has one."""
    for found in sets:
        by_host: dict[str, list[Report]] = defaultdict(list)
        for report in found:
            by_host[report.host.name].append(report)
        any_passed = any(map(_passed_a_check, found))
        for own in by_host.values():
            ran_all = len({report.shard for report in own}) == found.split.parts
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
