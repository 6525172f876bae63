"""Folding in a child's JUnit report: with long failures, and with many xfail globs. Linux only."""

from __future__ import annotations

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.timing import PLANRUN, row, seconds_of
from planrun.resources import PACKAGE_DIR

FEW, MANY, MOST_MB = 1_000, 10_000, 300
TESTS, GLOBS = 100_000, 5_000
_GLOB_SHAPES = ("test_op{0}_*", "*test_op{0}_*", "TestOps{1}.test_*{0}_float32")
_TRACEBACK = "traceback line here\n" * 800  # 16 kB
# The child reports its own peak: what wait4 tells would include this process's.
_RUN = "import sys; from planrun.cli import main; c = main(); print(open('/proc/self/status').read()); sys.exit(c)"


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def measure() -> list[dict[str, Any]]:
    few, many = _cost(FEW), _cost(MANY)
    note = f"peak {many.peak_mb:.0f} MB; at most {MOST_MB}"
    large = row(f"a child report of {MANY:,} failures of 16 kB", many.seconds, f"one of {FEW:,}", few.seconds, 12, note)
    return [{**large, "met": large["met"] and many.peak_mb < MOST_MB}, *map(_globs_row, _GLOB_SHAPES)]


def _globs_row(shape: str) -> dict[str, Any]:
    work = f"{TESTS:,} tests, {GLOBS:,} xfail globs like `{shape.format(20, 0)}`"
    return row(work, _cpu_seconds(TESTS, shape), "a tenth of each", _cpu_seconds(TESTS // 10, shape), 12, "CPU time")


def _cpu_seconds(tests: int, shape: str) -> float:
    """Time a run that is green only if the globs match each failure and no other test."""
    failing = range(0, tests, TESTS // GLOBS)
    cases = (
        f'<testcase classname="TestOps{n // 1000}" name="test_op{n:06}_float32">'
        + ("<failure/></testcase>" if n in failing else "</testcase>")
        for n in range(tests)
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "made.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
        (folder / "known.yaml").write_text("".join(f"- '{shape.format(f'{n:06}', n // 1000)}'\n" for n in failing))
        (folder / "plan.yaml").write_text(
            "checks: [{run: mv made.xml child.xml, junit: {path: child.xml, xfail_files: known.yaml}}]"
        )
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds_of([*PLANRUN, "run", "plan.yaml", "--backend", "cpu"], folder, GITHUB_ACTIONS="")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _cost(failures: int) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (folder / "made.xml").open("w") as file:
            file.write("<testsuite>")
            file.writelines(
                f'<testcase name="t{n}"><failure>{_TRACEBACK}</failure></testcase>' for n in range(failures)
            )
            file.write("</testsuite>")
        (folder / "plan.yaml").write_text("checks: [{run: mv made.xml child.xml, junit: {path: child.xml}}]")
        command = [sys.executable, "-c", _RUN, "run", "plan.yaml", "--backend", "cpu", "--out", "out"]
        env = {**os.environ, "PYTHONPATH": str(PACKAGE_DIR.parent), "GITHUB_ACTIONS": ""}
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - began
        peak = re.search(r"VmHWM:\s*(\d+) kB", done.stdout)
        if not peak or not _has_every_case(folder / "out", failures):
            raise RuntimeError(f"the run went wrong:\n{done.stdout}{done.stderr}")
        return Cost(seconds, int(peak[1]) * 1024 / 1e6)


def _has_every_case(out: Path, failures: int) -> bool:
    (step,) = json.loads((out / "report.json").read_bytes())["steps"]
    in_junit = (out / "junit.xml").read_bytes().count(b"<failure ") - 1  # less the step's own
    return len(step["cases"]) == in_junit == failures and (out / "report.html").exists()
