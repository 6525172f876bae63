"""Run plans, and write junit.xml, report.json, report.html and logs/ for each."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import NoReturn

from planrun.cli.dispatch import add_var_option
from planrun.cli.slurm_options import add_slurm_options, slurm_request
from planrun.errors import UsageError
from planrun.pipeline.dry_run import dry_run
from planrun.pipeline.made_files import is_signed
from planrun.pipeline.options import BACKEND_CHOICES, DEFAULT_NOISE_PERCENT, RunOptions
from planrun.pipeline.stages import output_folders, run_plans, worst_exit_code
from planrun.report.console import Console
from planrun.results import ExitCode
from planrun.slurm.cluster import run_on_slurm


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plans", metavar="PLAN", nargs="+", help="a file, or the name of a plan in plans/ or of a shipped one")
    add_run_options(parser, default_out="test-results/PLAN")
    add("--use-python", metavar="EXE", help="test this interpreter; venv and pip steps are skipped")
    add("--reuse", action="store_true", help="keep the venv of the last run")
    add("--rerun-failed", action="store_true", help="only checks that did not pass in the last run")
    add("--dry-run", action="store_true", help="print each step as resolved, and run nothing")
    add("-v", "--verbose", action="store_true", help="also print the steps that do not apply here")
    add_slurm_options(parser)


def add_run_options(parser: argparse.ArgumentParser, default_out: str) -> None:
    """Add the options that `bisect` takes too."""
    add = parser.add_argument
    add("--backend", metavar="B", default="auto", help=f"{', '.join(BACKEND_CHOICES)} (default: auto)")
    add_var_option(parser)
    add("-k", metavar="PATTERN", dest="patterns", action="append", default=[], help="only checks with such an id")
    add("--tag", metavar="T", dest="tags", action="append", default=[], help="only checks with this tag")
    add("-j", "--jobs", metavar="N", type=int, help="steps at a time (default: the cores, from 2 to 16)")
    add("--out", metavar="DIR", type=Path, help=f"the output folder (default: {default_out})")
    add("--fail-fast", action="store_true", help="start no more checks after a failure")
    add("--install-only", action="store_true", help="run set-up alone")
    add("--strict", action="store_true", help="make warnings errors")
    add("--shard", metavar="I/N", type=_shard, help="only part I of N of the checks")
    add("--baseline", metavar="RUN", type=Path, help="fail a metric that is worse than in this run's folder")
    add("--noise", metavar="PERCENT", type=float, help=f"by how much it may be (default: {DEFAULT_NOISE_PERCENT:g})")


def run_options(arguments: argparse.Namespace) -> RunOptions:
    given = {name: value for name, value in vars(arguments).items() if name in RunOptions.__dataclass_fields__}
    return RunOptions(vars=dict(arguments.var), **given)


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse the options. A bad one is returned with the plans and --out, so that their reports can be turned red."""

    def refuse(message: str) -> NoReturn:
        raise UsageError(message)

    parser.error = refuse  # type: ignore[method-assign]
    try:
        return parser.parse_intermixed_args(words, argparse.Namespace(refusal=""))
    except UsageError as refusal:
        lenient = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        lenient.add_argument("--out", nargs="?", type=Path)
        lenient.add_argument("--dry-run", action="store_true")
        lenient.error = refuse  # type: ignore[method-assign]
        known, rest = lenient.parse_known_args(words)
        flags = [index for index, word in enumerate(rest) if word.startswith("-")]
        plans = rest[: min(flags, default=None)] or [word for word in rest if re.search(r"\.ya?ml$", word)]
        plans = plans or [word for word in rest if _is_a_plan(word)]
        if not plans and known.out and is_signed(known.out / "junit.xml"):
            plans = ["planrun"]  # as when a variable for the plan was unset; the refusal comes before any loading
        if known.dry_run or not plans:
            raise UsageError(f"{refusal}\n{parser.format_usage().rstrip()}") from None
        return argparse.Namespace(plans=plans, out=known.out, refusal=f"planrun run: {refusal}; see --help")


def main(arguments: argparse.Namespace) -> int:
    console = Console(sys.stdout, sys.stderr, verbose=not arguments.refusal and arguments.verbose)
    try:
        if arguments.refusal:
            raise UsageError(arguments.refusal)
        request = slurm_request(arguments)
    except UsageError as refusal:
        return worst_exit_code(run_plans(arguments.plans, RunOptions(out=arguments.out, refusal=str(refusal)), console))
    options = run_options(arguments)
    if arguments.dry_run:
        print("\n".join(dry_run(arguments.plans, options)))
        return ExitCode.GOOD
    if request:
        return worst_exit_code(run_on_slurm(arguments.plans, options, request, console))
    return worst_exit_code(run_plans(arguments.plans, options, console))


def _is_a_plan(word: str) -> bool:
    """Return whether the word names a plan that has run here, and so has reports that must turn red."""
    [(_, folder)] = output_folders([word], None).values()
    return not word.startswith("-") and is_signed(folder / "junit.xml")


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]+)/([0-9]+)", text)):
        raise argparse.ArgumentTypeError(f"expected I/N, such as 1/4, not {text!r}")
    return int(found[1]), int(found[2])
