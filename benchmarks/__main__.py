"""`python -m benchmarks [GROUP ...]`"""

from __future__ import annotations

import argparse
import importlib
import os
import platform

GROUPS = ("overhead", "gpu", "search", "cards", "libraries", "crosscheck", "doctor", "merge", "suites")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure planrun beside its baselines.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Time | Baseline | Its time | Ratio | Target | Met | Note |\n" + "|---" * 8 + "|")
    for group in groups:
        for row in importlib.import_module(f"benchmarks.{group}").measure():
            ours, theirs = row["seconds"], row["baseline_seconds"]
            ratio = f"{ours / theirs:.2f}x the time" if ours >= theirs / 2 else f"{theirs / ours:.1f}x faster"
            met = {True: "yes", False: "NO", None: ""}[row["met"]]
            cells = [row["work"], f"{ours:.2f} s", row["baseline"], f"{theirs:.2f} s", ratio, row["target"], met]
            print(f"| {' | '.join(cells)} | {row['note']} |", flush=True)


if __name__ == "__main__":
    main()
