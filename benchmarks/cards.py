"""`health` on a sound GPU. One red run ends the benchmark, so it also looks for false reds."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.gpu import BY_HAND, USE_THIS_PYTHON, sees_a_gpu
from benchmarks.timing import PLANRUN, row, seconds_of
from planrun.report.json_file import read_report
from planrun.results import Report

HEALTH_RUNS = 10
_LEAST_SHARE_OF_MEMORY = 0.9
_TOTAL_MEMORY = "import torch; print(torch.cuda.get_device_properties(0).total_memory / 2**30)"


def measure() -> Iterator[dict[str, Any]]:
    if not sees_a_gpu("cards"):
        return
    with tempfile.TemporaryDirectory() as name:
        seconds, reports = _runs("health", HEALTH_RUNS, Path(name))
        share = _median_of("tested_gib", reports) / float(
            subprocess.check_output([sys.executable, "-c", _TOTAL_MEMORY])
        )
        timed = row("`health`", seconds, "the target", 20, 1, f"{HEALTH_RUNS} green runs; {share:.0%} of the memory")
        yield {**timed, "met": timed["met"] and share >= _LEAST_SHARE_OF_MEMORY}
        by_hand = map(float, subprocess.check_output([sys.executable, BY_HAND / "rates.py"]).split())
        for metric, theirs in zip(("copy_gbps", "bfloat16_tflops"), by_hand, strict=True):
            ours = _median_of(metric, reports)
            compared = row(f"1,000 over `{metric}`", 1000 / ours, "plain torch", 1000 / theirs, None)
            note = f"{ours:.0f} against {theirs:.0f}"
            yield {**compared, "target": "within 5%", "met": abs(ours - theirs) <= 0.05 * theirs, "note": note}


def _runs(plan: str, count: int, folder: Path) -> tuple[float, list[Report]]:
    """Give the median time, and each run's report."""
    seconds, reports = [], []
    for _ in range(count):
        seconds.append(seconds_of([*PLANRUN, "run", plan, *USE_THIS_PYTHON], folder))
        reports.append(read_report(folder / "test-results" / plan))
    return median(seconds), reports


def _median_of(metric: str, reports: list[Report]) -> float:
    return median(step.metrics[metric] for report in reports for step in report.steps if metric in step.metrics)
