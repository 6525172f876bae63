"""Calling sinfo, sbatch, squeue, scancel and scontrol."""

from __future__ import annotations

import os
import re
import subprocess

from planrun.backends import MASK_VARIABLES
from planrun.errors import PlanrunError
from planrun.text import decode_output

_ANSWER_SECONDS = 120
# Defaults from a user's profile would hide nodes or jobs from a query, or make sbatch block, submit an array, take
# stderr out of the job's log, or use a cluster that the other clients do not look at.
_MISLEADING_PREFIXES = (
    *("SINFO_", "SQUEUE_", "SCANCEL_"),
    *("SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR", "SBATCH_CLUSTERS"),
)
# Masks here name this machine's cards; on a node Slurm sets its own. And no node may write the CI job's summary.
_OF_THIS_MACHINE = (*MASK_VARIABLES, "GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY")


class SlurmError(PlanrunError):
    """A client could not be run, or refused."""


def call(client: str, *arguments: str, stdin: str = "", **variables: str) -> str:
    """Run a client, and return what it printed."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in _OF_THIS_MACHINE and not name.startswith(_MISLEADING_PREFIXES)
    }
    try:
        done = subprocess.run(
            [client, *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env=env | variables,
            timeout=_ANSWER_SECONDS,
            start_new_session=True,  # Ctrl-C must not end an sbatch between submitting a job and naming it
        )
    except FileNotFoundError:
        raise SlurmError(f"{client} is not on PATH; --slurm needs a machine from which jobs can be submitted") from None
    except OSError as error:
        raise SlurmError(f"cannot run {client}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{client} gave no answer in {_ANSWER_SECONDS} s") from None
    if done.returncode:
        complaint = "; ".join(filter(None, decode_output(done.stderr).splitlines()))
        raise SlurmError(complaint or f"{client} exited with code {done.returncode}")
    return decode_output(done.stdout)


def min_job_age() -> int | None:
    """Return the seconds for which Slurm lists a job that has ended, or None if there is no known limit."""
    try:
        found = re.search(r"^MinJobAge\s*= (\d+)", call("scontrol", "show", "config"), re.MULTILINE)
    except SlurmError:
        return None
    return (int(found[1]) or None) if found else None
