"""Which nodes a request means, and which of them can take a job."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from planrun.slurm.clients import SlurmError, call

_OUT_OF_SERVICE = re.compile(r"drain|down|fail|inval|future|error")


@dataclass(frozen=True)
class SlurmRequest:
    partition: str
    nodelist: str  # in Slurm's notation, such as n[1-4],n7
    sbatch_options: tuple[str, ...]
    queue_seconds: float  # how long a job may wait to start
    mixed: bool = False  # the nodes differ in their GPUs on purpose

    def passes(self, option: str) -> bool:
        """Return whether sbatch gets this long option."""
        return any(given.partition("=")[0] == option for given in self.sbatch_options)


class ClusterNode(NamedTuple):
    name: str
    partition: str = ""
    problem: str = ""  # why it cannot take a job
    silent: bool = False  # it does not answer the controller, which may pass


def find_nodes(request: SlurmRequest) -> list[ClusterNode]:
    known = known_nodes(request)
    if not known:
        raise SlurmError(f"Slurm has no nodes{f' in a partition {request.partition!r}' if request.partition else ''}")
    if not request.nodelist:
        return list(known.values())
    # sinfo would pass over a name that it does not know, and a node that was asked for must not just vanish.
    names = dict.fromkeys(call("scontrol", "show", "hostnames", "--", request.nodelist).split())
    if not names:
        raise SlurmError(f"{request.nodelist!r} is not a list of nodes, such as n[1-4],n7")
    unknown = f"Slurm has no such node{f' in the partition {request.partition}' if request.partition else ''}"
    return [known.get(name) or ClusterNode(name, problem=unknown) for name in names]


def known_nodes(request: SlurmRequest) -> dict[str, ClusterNode]:
    """Return the nodes of the request's partition, or else all, each in a partition that is up if it has one."""
    where = f"--partition={request.partition}" if request.partition else "--all"
    # --all adds the partitions that are hidden, or closed to this user.
    offered = [] if request.partition else call("sinfo", "--noheader", "--format=%R").split()
    has_reservation = request.passes("--reservation") or bool(os.environ.get("SBATCH_RESERVATION"))
    choices: dict[str, tuple[tuple[bool, ...], ClusterNode]] = {}
    for line in call("sinfo", "--noheader", "--Node", where, "--format=%N|%P|%a|%T|%E").splitlines():
        if line.count("|") < 4:
            continue
        name, listed_in, availability, state, reason = line.split("|", 4)
        partition, problem = listed_in.rstrip("*"), _problem(state, reason, has_reservation)
        if availability != "up" and not problem:
            problem = f"the partition {partition} is {availability}"
        silent = state.endswith("*") and not state.startswith("reboot")
        # A node is listed once for each of its partitions. The default one has a star.
        merit = (not problem, partition in offered, listed_in.endswith("*"))
        if name not in choices or merit > choices[name][0]:
            choices[name] = merit, ClusterNode(name, partition, problem, silent)
    return {name: node for name, (_, node) in choices.items()}


def _problem(state: str, reason: str, has_reservation: bool) -> str:
    """Return why a node in this state takes no job, or "". One that reboots or is powered down will take one."""
    because = "" if reason in ("", "none") else f" ({reason})"
    if _OUT_OF_SERVICE.match(state):
        return f"the node is {state.rstrip('*~#!%$@^-+')}{because}"
    if (state.startswith("maint") or state.endswith("$")) and not has_reservation:
        return f"the node is reserved for maintenance{because}; to test it, pass --sbatch=--reservation=NAME"
    return ""
