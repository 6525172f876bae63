"""`planrun compare A B`: what changed since the run that was green."""

from __future__ import annotations

import argparse
from pathlib import Path

from planrun.analysis.compare import compare, render
from planrun.host.redaction import without_secrets
from planrun.pipeline.options import DEFAULT_NOISE_PERCENT, check_noise
from planrun.report.json_file import read_report
from planrun.results import ExitCode


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", metavar="A", type=Path, help="the earlier run: its output folder or its report.json")
    add("after", metavar="B", type=Path, help="the later run")
    noise = "by how much a metric may be worse (default: %(default)g)"
    add("--noise", metavar="PERCENT", type=float, default=DEFAULT_NOISE_PERCENT, help=noise)
    parser.epilog = "Exit code: 0 if B is no worse than A, 1 if it is worse, 2 if a report cannot be read."


def main(arguments: argparse.Namespace) -> int:
    check_noise(arguments.noise)
    comparison = compare(read_report(arguments.before), read_report(arguments.after), arguments.noise)
    print(without_secrets(render(comparison)))
    return ExitCode.FAILED if comparison.regressions else ExitCode.GOOD
