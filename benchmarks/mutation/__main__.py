"""`python -m benchmarks.mutation [--backend cpu|cuda] [-k TEXT] [--no-baseline] [--out DIR]`"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.mutation import checks, mutants, score
from benchmarks.mutation.mutants import Case
from planrun.results import Status


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the faults that planrun's kernel checks catch by default.")
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("-k", action="append", metavar="TEXT", help="only kernels with this in their id; may repeat")
    parser.add_argument("--no-baseline", action="store_true", help="leave out the `assert_close` tests")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the mutants, plans and reports here")
    options = parser.parse_args()
    cases = mutants.right_kernels() + mutants.faults()
    cases = [case for case in cases if any(text in case.kernel for text in options.k or [""])]
    if not cases:
        parser.error("no kernel has such an id")
    with tempfile.TemporaryDirectory() as scratch:
        _measure(cases, options.backend, (options.out or Path(scratch)).absolute(), not options.no_baseline)


def _measure(cases: Sequence[Case], backend: str, folder: Path, with_baseline: bool) -> None:
    began = time.perf_counter()

    def tell(news: str) -> None:
        print(f"After {time.perf_counter() - began:.0f} s: {news}.", flush=True)

    # Sanitizers are slow on a GPU, and a fault that shows without them needs none.
    faults = [case for case in cases if case.rule]
    results = checks.run(faults, backend, folder / "first", sanitize=False)
    left = [case for case in faults if results[case.id].status is not Status.FAILED]
    tell(f"planrun caught {len(faults) - len(left)} of {len(faults)} faults on {backend} with `sanitize: false`")
    right = [case for case in cases if not case.rule]
    results |= checks.run(right + left, backend, folder / "second")
    tell(f"it checked the other {len(left)}, and {len(right)} right kernels, with its defaults")
    left = [case for case in left if results[case.id].status is not Status.FAILED]
    varied = results | checks.run(right + left, backend, folder / "third", vary="all", sanitize=False)
    tell(f"it checked the last {len(left)}, and the right kernels, with `vary: all`")
    attempts = {}
    if with_baseline:
        from benchmarks.mutation import baseline  # imports torch

        attempts = baseline.run(cases, backend, folder / "baseline")
        tell("the baseline tested them all")
    print()
    score.show(cases, results, varied, attempts)


if __name__ == "__main__":
    main()
