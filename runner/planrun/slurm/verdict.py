"""A node's verdict, from what Slurm says of its job and what the job left behind."""

from __future__ import annotations

import os
from dataclasses import replace

from planrun.results import ExitCode, Report
from planrun.slurm.jobs import Job
from planrun.text import decode_output

_LOG_TAIL_BYTES = 4000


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
