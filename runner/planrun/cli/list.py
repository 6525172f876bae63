"""List a plan's steps, with includes and matrices written out, and the vars that it offers."""

from __future__ import annotations

import argparse
import os
import sys

from planrun.cli.dispatch import add_var_option
from planrun.pipeline.plans import load
from planrun.pipeline.secrets import redactor_for
from planrun.plan.documents import offers
from planrun.results import ExitCode

_WIDEST_COLUMN = 50
_SHOWN_NEEDS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", metavar="PLAN", help="a file, or a plan's name")
    add_var_option(parser)


def main(arguments: argparse.Namespace) -> int:
    plan = load(arguments.plan, dict(arguments.var))
    steps, redact = plan.steps, redactor_for(plan, os.environ).text
    width = min(_WIDEST_COLUMN, max(len(redact(step.id)) for step in steps))
    for step in steps:
        notes = []
        if step.needs:
            more = ", ..." if len(step.needs) > _SHOWN_NEEDS else ""
            notes.append(redact(f"needs: {', '.join(step.needs[:_SHOWN_NEEDS])}{more}"))
        if step.tags:
            notes.append(redact(f"tags: {', '.join(sorted(step.tags))}"))
        place = f"{step.position.file}:{step.position.line}"
        print(step.phase.ljust(8), redact(step.id).ljust(width), step.kind.ljust(12), place, *notes, sep="  ")
    print(f"for --var, {plan.path.name} {offers(plan.open_vars)}", file=sys.stderr)  # stdout has one line to a step
    return ExitCode.GOOD
