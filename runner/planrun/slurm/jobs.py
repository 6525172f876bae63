"""One batch job: what is submitted, and what its end means for its node's report."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from planrun.host.process.base import describe_exit
from planrun.results import ExitCode, Report
from planrun.slurm.nodes import ClusterNode, SlurmRequest
from planrun.text import decode_output

_LOG_TAIL_BYTES = 4000
_ENDINGS = {
    "BOOT_FAIL": "the node failed to boot",
    "CANCELLED": "the job was cancelled",
    "DEADLINE": "the job timed out at its deadline",
    "NODE_FAIL": "the node went down during the job",
    "OUT_OF_MEMORY": "the job ran out of memory",
    "PREEMPTED": "the job was preempted",
    "TIMEOUT": "the job timed out at its time limit",
}
FINAL_STATES = frozenset({"COMPLETED", "FAILED", *_ENDINGS})


@dataclass
class Job:
    node: ClusterNode
    argv: Sequence[str]
    env: Mapping[str, str]  # added to what the job inherits
    cwd: Path
    log: Path
    id: str = ""
    state: str = ""  # Slurm's word; empty until it is submitted
    reason: str = ""  # why it is pending
    started: bool = False
    wait_status: int | None = None  # None if Slurm gave none that we can read
    problem: str = ""  # why it was given up, or never submitted
    hidden: Sequence[str] = ()  # the words of `argv` that hold a secret

    @property
    def secret_variables(self) -> dict[str, str]:
        """The hidden words travel in the environment, since Slurm stores a job's script and shows it."""
        return {f"PLANRUN_ARGUMENT_{number}": word for number, word in enumerate(self.hidden)}

    @property
    def ended(self) -> bool:
        return bool(self.problem) or self.state in FINAL_STATES

    @property
    def completed(self) -> bool:
        return self.state == "COMPLETED" and not self.problem

    @property
    def exit_code(self) -> int | None:
        """The command's own, if it ended by itself and not by a signal."""
        if self.wait_status is None or self.wait_status & 0x7F:
            return None
        return self.wait_status >> 8 if self.state in ("COMPLETED", "FAILED") and not self.problem else None

    @property
    def activity(self) -> str:
        if not self.state:
            return "held back"
        return self.state.lower() + (f" ({self.reason.partition(',')[0]})" if self.state == "PENDING" else "")

    @property
    def outcome(self) -> str:
        if self.problem:
            return self.problem
        what = _ENDINGS.get(self.state) or f"the job {_describe_status(self.wait_status)}"
        # Slurm gives these reasons, the second from 23.02 on, for any death by a signal too.
        if self.reason.startswith(("JobLaunchFailure", "RaisedSignal")) and not self.log.exists():
            what = "the job could not be launched; the node must be able to write to the output folder"
        elif self.state == "CANCELLED" and not self.started:
            what = "never started: the job was cancelled"
        return f"{what} (job {self.id}, {self.state})"

    def sbatch_arguments(self, request: SlurmRequest, name: str) -> list[str]:
        exports = (option for option in request.sbatch_options if option.startswith("--export="))
        names = ",".join(self.secret_variables)
        kept = [f"{option.removesuffix('NONE')},{names}".replace("=,", "=") for option in exports]
        # Ours come last, so that they win. A requeued job would hide that its node failed.
        return [
            "--export=ALL",  # a profile's SBATCH_EXPORT=NONE would drop modules and proxies; the user's option may
            *request.sbatch_options,
            *(kept if self.hidden else ()),
            "--parsable",
            "--no-requeue",
            "--nodes=1",
            f"--job-name={name}",
            f"--partition={self.node.partition}",
            f"--nodelist={self.node.name}",
            f"--chdir={self.cwd}",
            f"--output={_literal_pattern(str(self.log))}",
        ]

    def script(self) -> str:
        # Slurm would quietly start in /tmp on a node that lacks the folder. `exec` lets scancel's signal arrive.
        exports = [f"export {name}={shlex.quote(value)}" for name, value in self.env.items()]
        hidden = {word: f'"${{{name}:?}}"' for name, word in self.secret_variables.items()}
        words = " ".join(hidden.get(word) or shlex.quote(word) for word in self.argv)
        unset = [f"unset {name}" for name in self.secret_variables]
        start = ["#!/bin/sh", f"cd {shlex.quote(str(self.cwd))} || exit"]
        return "\n".join([*start, *exports, f"set -- {words}", *unset, 'exec "$@"\n'])


def judge(job: Job, report: Report, unreadable: str = "") -> Report:
    """Turn a report red unless it is complete and Slurm agrees with it. `unreadable` is the error in reading it."""
    code_agrees = job.exit_code == report.exit_code
    if job.wait_status is None:  # the state alone then tells 0 from the rest
        code_agrees = job.state in ("COMPLETED", "FAILED") and not job.problem
    if report.complete and code_agrees and job.completed == report.ok:
        return report
    reason = job.outcome
    if job.completed and not report.complete:
        reason = f"job {job.id} completed without a whole report; the nodes must share the output folder"
    elif job.completed:
        reason = f"job {job.id} completed, although its report is red"
    evidence = [report.problem, unreadable if job.completed else "", "" if report.complete else _log_tail(job)]
    return replace(report, exit_code=ExitCode.FAILED, problem="\n".join(filter(None, [reason, *evidence])))


def _log_tail(job: Job) -> str:
    try:
        with job.log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
            return decode_output(log.read()).strip()
    except OSError:
        return ""


def read_wait_status(exit_code: str) -> int | None:
    """Read squeue's exit_code: a wait status, or STATUS:SIGNAL from Slurm 23.02 on."""
    if found := re.fullmatch(r"(\d+):(\d+)", exit_code):
        return int(found[1]) << 8 | int(found[2])
    return int(exit_code) if exit_code.isdecimal() else None


def _describe_status(wait_status: int | None) -> str:
    if wait_status is None:
        return "ended with an unknown exit code"
    signal = wait_status & 0x7F
    return describe_exit(-signal if signal else wait_status >> 8)


def _literal_pattern(path: str) -> str:
    # In sbatch's file patterns, any backslash turns the % codes off.
    return path.replace("\\", "\\\\") if "\\" in path else path.replace("%", "%%")
