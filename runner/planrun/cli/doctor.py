"""Examine an existing Python environment, and change nothing. It writes run's reports, and environment.md."""

from __future__ import annotations

import argparse

from planrun.cli import run
from planrun.cli.users_environment import given_python, in_the_users_environment
from planrun.errors import UsageError
from planrun.host.environment import inherited_environment
from planrun.host.interpreter import active_python, find_python
from planrun.resources import DOCTOR_PLAN


def configure(parser: argparse.ArgumentParser) -> None:
    run.configure(parser)
    parser.usage = "%(prog)s [PYTHON] [options]"
    plans = next(action for action in parser._actions if action.dest == "plans")  # argparse cannot replace one
    plans.metavar, plans.help = "PYTHON", "an interpreter, or an environment's folder (default: the active one)"


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse the words as those of `run doctor`, so that a bad one turns the reports red too."""
    arguments = run.parse(parser, [str(DOCTOR_PLAN), *words])
    named, arguments.plans = arguments.plans[1:], [str(DOCTOR_PLAN)]
    return in_the_users_environment(arguments, parser.prog, lambda: _python([*named, *given_python(arguments)]))


def _python(named: list[str]) -> str:
    if len(named) > 1:
        raise UsageError(f"planrun doctor examines one interpreter, not {' and '.join(named)}")
    return find_python(named[0], inherited_environment(), named_by="planrun doctor") if named else active_python()


main = run.main
