"""planrun's side: the real command, on a generated plan."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from benchmarks.mutation.mutants import Case
from benchmarks.timing import PLANRUN
from planrun.report.json_file import read_report
from planrun.resources import PACKAGE_DIR
from planrun.results import StepResult

TIMEOUT = "2m"  # no mutant loops forever, and a slow check must not pass for a catch


def run(cases: Sequence[Case], backend: str, folder: Path, **keys: object) -> dict[str, StepResult]:
    """Check each case, with these keys added to its check. Return the results by the cases' ids."""
    ids = {f"{case.kernel}-{case.digest}": case for case in cases}
    checks = [
        {"id": name, "name": case.id, case.kind: {**case.check, "file": str(case.write(folder)), **keys}}
        for name, case in ids.items()
    ]
    plan, out = folder / "plan.yaml", folder / "out"
    plan.write_text(yaml.safe_dump({"timeout": TIMEOUT, "checks": checks}, sort_keys=False), encoding="utf-8")
    (out / "report.json").unlink(missing_ok=True)
    path = os.pathsep.join(filter(None, [str(PACKAGE_DIR.parent), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [*PLANRUN, "run", plan, "--backend", backend, "--use-python", sys.executable, "--out", out],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, "GITHUB_ACTIONS": ""},
        capture_output=True,
        text=True,
    )
    steps = read_report(out).steps if (out / "report.json").exists() else []
    results = {ids[step.id].id: step for step in steps if step.id in ids and not step.not_started}
    if len(results) != len(cases):
        raise SystemExit(f"planrun did not run each check:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return results
