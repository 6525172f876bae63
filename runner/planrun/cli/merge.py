"""Join the results of shards and hosts into one junit.xml, report.json and report.html."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import NoReturn

from planrun.analysis.merge.publish import merge_runs, refuse
from planrun.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    runs = "an output folder, its report.json, or a folder of such folders"
    add("runs", metavar="RUN", nargs="+", type=Path, help=runs)
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the merged reports")
    add("--mixed", action="store_true", help="the hosts differ in their GPUs on purpose")


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse the options. A bad one is returned with --out, so that an earlier merge there can be turned red."""

    def raise_it(message: str) -> NoReturn:
        raise UsageError(f"{message}\n{parser.format_usage().rstrip()}")

    lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    lenient.add_argument("--out", nargs="?", type=Path)
    parser.error = raise_it  # type: ignore[method-assign]
    try:
        return parser.parse_intermixed_args(words, argparse.Namespace(refusal=None))
    except UsageError as refusal:
        known, rest = lenient.parse_known_args(words)
        if known.out is None:
            raise
        return argparse.Namespace(runs=list(map(Path, rest)), out=known.out, refusal=refusal)


def main(arguments: argparse.Namespace) -> int:
    if arguments.refusal:
        return refuse(arguments.refusal, arguments.runs, arguments.out)
    return merge_runs(arguments.runs, arguments.out, mixed=arguments.mixed)
