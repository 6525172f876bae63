"""The options of `planrun run` that send a plan to a cluster's nodes."""

from __future__ import annotations

import argparse
import re

from planrun.errors import UsageError
from planrun.plan.scalars import as_seconds
from planrun.slurm.nodes import SlurmRequest

_PASSED_THROUGH = ("gres", "account", "time")
_NEED_SLURM = ("partition", "nodelist", *_PASSED_THROUGH, "queue_timeout", "sbatch", "mixed")
_DEFAULT_QUEUE_TIMEOUT = "1h"
# planrun sets these itself, or could not follow a job that has them. sbatch's short names for them come second.
_RESERVED = (
    *("--array", "--chdir", "--clusters", "--error", "--job-name", "--nodefile", "--nodelist", "--nodes", "--output"),
    *("--partition", "--quiet", "--requeue", "--test-only", "--wait", "--wrap"),
    *("-a", "-D", "-M", "-e", "-J", "-F", "-w", "-N", "-o", "-p", "-Q", "-W"),
)


def add_slurm_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Slurm").add_argument
    add("--slurm", action="store_true", help="run the plan once on each node, and merge the results")
    add("--partition", metavar="NAME", help="on every node of this partition")
    add("--nodelist", metavar="LIST", help="on these nodes, such as 'n[1-4],n7'")
    add("--gres", metavar="SPEC", help="what each job gets, such as gpu:8")
    add("--account", metavar="NAME", help="the account to charge")
    add("--time", metavar="LIMIT", help="each job's time limit, as sbatch takes it")
    add(
        "--queue-timeout",
        metavar="DURATION",
        help=f"fail a node whose job has not started after 90, 10m, 2h... (default: {_DEFAULT_QUEUE_TIMEOUT})",
    )
    add("--sbatch", action="append", metavar="OPTION", help="another option for sbatch, as in --sbatch=--exclusive")
    add("--mixed", action="store_true", default=None, help="the nodes differ in their GPUs on purpose")


def slurm_request(arguments: argparse.Namespace) -> SlurmRequest | None:
    if not arguments.slurm:
        if given := next((name for name in _NEED_SLURM if getattr(arguments, name) is not None), None):
            raise UsageError(f"--{given.replace('_', '-')} needs --slurm")
        return None
    if not arguments.partition and not arguments.nodelist:
        raise UsageError("--slurm needs --partition or --nodelist, to say which nodes to test")
    if "" in (arguments.partition, arguments.nodelist):
        # An unset shell variable must not widen the run to a whole partition.
        raise UsageError(f"--{'partition' if arguments.partition == '' else 'nodelist'} is empty")
    named = (f"--{name}={value}" for name in _PASSED_THROUGH if (value := getattr(arguments, name)))
    return SlurmRequest(
        partition=arguments.partition or "",
        nodelist=arguments.nodelist or "",
        sbatch_options=(*map(_checked, arguments.sbatch or ()), *named),
        queue_seconds=_seconds(arguments.queue_timeout or _DEFAULT_QUEUE_TIMEOUT),
        mixed=bool(arguments.mixed),
    )


def _checked(option: str) -> str:
    # sbatch would take a bare word for the script to run.
    if not re.match(r"--?[A-Za-z]", option):
        raise UsageError(f"--sbatch takes one whole option, as in --sbatch=--qos=debug, not {option!r}")
    # sbatch takes a long option by its first letters, and a short one after those that have no value.
    written = option.partition("=")[0] if option.startswith("--") else re.sub(r"^-[HOsv]+(?=.)", "-", option)[:2]
    if name := next((reserved for reserved in _RESERVED if reserved.startswith(written)), ""):
        raise UsageError(f"--sbatch cannot pass {name}: planrun submits, places and follows one job for each node")
    return option


def _seconds(duration: str) -> float:
    if (seconds := as_seconds(duration)) is None:
        raise UsageError(f"--queue-timeout takes a duration such as 90, 10m or 2h, not {duration!r}")
    return seconds
