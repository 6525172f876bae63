"""Timing whole commands."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planrun.resources import PACKAGE_DIR

Words = Sequence["str | Path"]
PLANRUN: Words = [sys.executable, "-m", "planrun"]


def seconds_of(command: Words, folder: Path, *, may_fail: bool = False, **variables: str) -> float:
    env = {**os.environ, **variables}
    env["PYTHONPATH"] = os.pathsep.join([str(PACKAGE_DIR.parent), *filter(None, [env.get("PYTHONPATH")])])
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed planrun is compiled
    with (folder / "printed.txt").open("w+", errors="replace") as printed:
        began = time.perf_counter()
        code = subprocess.call(command, cwd=folder, env=env, stdout=printed, stderr=printed)
        seconds = time.perf_counter() - began
        if code and not (may_fail and code == 1):
            printed.seek(0)
            raise SystemExit(f"{command} exited with code {code}:\n{printed.read()[-3000:]}")
    return seconds


def medians(commands: Sequence[Words], folder: Path, rounds: int) -> list[float]:
    """The commands take turns, so that a busy moment costs them alike. A first round warms the caches."""
    times = [[seconds_of(command, folder) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def row(
    work: str, seconds: float, baseline: str, baseline_seconds: float, most: float | None, note: str = ""
) -> dict[str, Any]:
    """`most` is the greatest ratio of the two times that meets the target."""
    target = "" if most is None else f"at most {most:g}x" if most >= 1 else f"{1 / most:g}x faster"
    return {
        "work": work,
        "seconds": seconds,
        "baseline": baseline,
        "baseline_seconds": baseline_seconds,
        "target": target,
        "met": None if most is None else seconds <= most * baseline_seconds,
        "note": note,
    }
