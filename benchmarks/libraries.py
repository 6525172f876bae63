"""`libraries` on a real GPU, with five seeds and once without forks. It prints each fault, and runs its script."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.gpu import USE_THIS_PYTHON, sees_a_gpu
from benchmarks.timing import PLANRUN, row, seconds_of
from planrun.report.json_file import read_report
from planrun.results import Report, Status

SEEDS = range(5)
_FEWEST_CASES, _MOST_INTERPRETERS = 5000, 40


def measure() -> Iterator[dict[str, Any]]:
    if not sees_a_gpu("libraries"):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        times, reports = zip(*(_run(folder, seed) for seed in SEEDS), strict=True)
        cases = min(sum(step.metrics.get("cases", 0) for step in report.steps) for report in reports)
        note = f"at least {cases:,} cases; from {min(times):.1f} to {max(times):.1f} s"
        timed = row("`libraries`", median(times), "the target", 60, 1, note)
        yield {**timed, "met": timed["met"] and cases >= _FEWEST_CASES}
        seconds, report = _run(folder, 0, PLANRUN_NO_FORK="1")
        started = 1 + sum(step.metrics.get("processes", 0) for step in report.steps)  # the set-up has one
        timed = row("The same with forks off", seconds, "with forks", times[0], 1.25, f"{started} interpreters")
        yield {**timed, "met": timed["met"] and started <= _MOST_INTERPRETERS}
        _reproduce(reports, folder)


def _run(folder: Path, seed: int, **variables: str) -> tuple[float, Report]:
    command = [*PLANRUN, "run", "libraries", *USE_THIS_PYTHON, "--var", f"seed={seed}"]
    seconds = seconds_of(command, folder, may_fail=True, **variables)
    report = read_report(folder / "test-results/libraries")
    for step in report.red_steps:
        for line in [case.message for case in step.cases if case.status.is_red] or [step.message]:
            print(f"seed {seed}: {line}", file=sys.stderr, flush=True)
    return seconds, report


def _reproduce(reports: tuple[Report, ...], folder: Path) -> None:
    """Run one script for each operator and report upstream. A fault whose script passes would be a false red."""
    scripts = defaultdict(list)
    for case in (case for report in reports for step in report.steps for case in step.cases):
        if case.status is Status.FAILED:
            fault = case.message.partition(": ")[0], case.message.partition("known: ")[2]
            scripts[fault].append(case.details[case.details.index("# To reproduce") :])
    for (operator, link), found in scripts.items():
        ran = subprocess.run([sys.executable, "-"], input=found[0], text=True, capture_output=True, cwd=folder)
        errors = re.findall(r"^[\w.]*Error: .*", ran.stderr, re.MULTILINE) or ["no exception"]
        verdict = f"exit {ran.returncode}, {errors[-1][:100]}"
        print(f"{operator} {link}: in {len(found)} of {len(reports)} runs; its script: {verdict}", file=sys.stderr)
