"""`python -m benchmarks.faults [NAME ...]`: how many of staged_faults.py does `libraries` find on the cpu backend?

Each fault's area is run once with it. It is found if an operator then fails more cases than on the plain stack.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.staged_faults import FAULTS, python_with
from benchmarks.timing import PLANRUN, seconds_of
from planrun.report.json_file import read_report


def failures(area: str, fault: str, seed: int) -> Counter[str]:
    """Return the number of cases that each operator of an area fails."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = python_with(fault, folder / "venv") if fault else sys.executable
        options = ["--backend", "cpu", "--use-python", str(python), "--var", f"seed={seed}", "-k", area]
        seconds_of([*PLANRUN, "run", "libraries", *options], folder, may_fail=True)
        steps = read_report(folder / "test-results" / "libraries").steps
    found = ((case.name, re.search(r"It failed (\d+)", case.details)) for step in steps for case in step.cases)
    return sum((Counter({name: int(count[1])}) for name, count in found if count), Counter[str]())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(FAULTS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    areas = list(dict.fromkeys(FAULTS[name].area for name in options.names))
    found, tried = Counter[bool](), Counter[bool]()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        plain = dict(zip(areas, pool.map(lambda area: failures(area, "", options.seed), areas), strict=True))
        staged = pool.map(lambda name: failures(FAULTS[name].area, name, options.seed), options.names)
        for name, failed in zip(options.names, staged, strict=True):
            fault = FAULTS[name]
            red = failed - plain[fault.area]
            tried[fault.is_reported] += 1
            found[fault.is_reported] += bool(red)
            print(f"{'found ' if red else 'MISSED'} {name}: {fault.words}; {dict(red)}", flush=True)
    print(f"{found[True]} of {tried[True]} reported or moved, {found[False]} of {tried[False]} made up")


if __name__ == "__main__":
    main()
