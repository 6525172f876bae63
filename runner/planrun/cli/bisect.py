"""Find the version of a package that broke a plan, by running the plan with one version after another."""

from __future__ import annotations

import argparse
import os
import sys

from packaging.utils import canonicalize_name

from planrun.analysis.bisect.bisection import Bisection, bisect
from planrun.analysis.bisect.runs import SearchConsole
from planrun.analysis.bisect.trials import NoAnswer
from planrun.cli.run import add_run_options, run_options
from planrun.errors import UsageError
from planrun.host.process.base import show_command
from planrun.host.redaction import without_secrets
from planrun.packages.requirements import as_requirement
from planrun.pipeline.entries import INVOKED_AS
from planrun.results import ExitCode

_REFUSED = {
    "--use-python": "each trial installs a version, and planrun installs only into a venv of its own",
    "--reuse": "each trial needs a new venv, or one version's dependencies would stay for the next",
    "--rerun-failed": "each trial must run the same checks; choose them with -k",
    "--dry-run": "each trial depends on the last one's verdict; `planrun run --dry-run` shows the plan",
    "--slurm": "the trials run on one machine; start `planrun bisect` itself with srun or sbatch",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plan", metavar="PLAN", help="a file, or the name of a plan in plans/ or of a shipped one")
    add("--package", metavar="NAME", required=True, help="a package that a `pip` step installs")
    add("--good", metavar="VERSION", required=True, help="a version that passes, a date, or a run's folder")
    add("--bad", metavar="VERSION", help="a later one that fails, in the same forms (default: the newest)")
    add("--repeat", metavar="N", type=int, default=1, help="call a version good only if N runs pass (default: 1)")
    add_run_options(parser, default_out="test-results/PLAN-bisect")
    parser.epilog = "Exit code: 0 with an answer, 1 without, 2 for a bad plan or option, 130 if interrupted."


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse the options, and say of those of `run` that cannot work here why not."""
    for word in words:
        if (flag := word.partition("=")[0]) in _REFUSED:
            raise UsageError(f"bisect cannot take {flag}: {_REFUSED[flag]}")
    return parser.parse_intermixed_args(words)


def main(arguments: argparse.Namespace) -> int:
    package = as_requirement(arguments.package)
    if package is None or package.specifier or package.url or package.marker:
        raise UsageError("--package takes a package's name alone; the versions go in --good and --bad")
    if arguments.repeat < 1:
        raise UsageError(f"--repeat takes a number from 1, not {arguments.repeat}")
    search = Bisection(
        plan=arguments.plan,
        package=canonicalize_name(package.name),
        extras=sorted(package.extras),
        good=arguments.good,
        bad=arguments.bad,
        repeat=arguments.repeat,
    )
    # For the `repeat` line in a trial's report: `planrun run` would install another version.
    own = [f"--{name}={value}" for name in ("package", "good", "bad", "repeat") if (value := getattr(arguments, name))]
    os.environ[INVOKED_AS] = show_command(["planrun", "bisect", search.plan, *own])
    try:
        bisect(search, run_options(arguments), SearchConsole(sys.stdout, sys.stderr))
    except NoAnswer as error:
        print(without_secrets(f"planrun: {error}"), file=sys.stderr)
        return ExitCode.FAILED
    except KeyboardInterrupt:
        print("planrun: interrupted; the same command resumes the search", file=sys.stderr)
        return ExitCode.INTERRUPTED
    return ExitCode.GOOD
