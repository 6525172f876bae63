"""Check plans, or parts of plans, and list all that is wrong with them."""

from __future__ import annotations

import argparse
import sys

from planrun.cli.dispatch import add_var_option
from planrun.errors import PlanrunError
from planrun.pipeline.plans import load_each
from planrun.results import ExitCode
from planrun.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plans", metavar="PLAN", nargs="+", help="a file, or a plan's name")
    add_var_option(parser)
    parser.add_argument(
        "--strict", action="store_true", help="changes nothing: all that is doubtful in a plan is an error"
    )


def main(arguments: argparse.Namespace) -> int:
    code = ExitCode.GOOD
    loaded = load_each(arguments.plans, dict(arguments.var), allow_parts=True)
    for written, plan in loaded.items():
        if isinstance(plan, PlanrunError):
            print(plan, file=sys.stderr)
            code = ExitCode.USAGE
        else:
            print(f"{written}: valid, {plural(len(plan.steps), 'step')}")
    return code
