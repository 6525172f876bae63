"""Examine an existing Python environment, and change nothing. It writes run's reports, and environment.md."""

from __future__ import annotations

import argparse
import os

from planrun.cli import run
from planrun.errors import UsageError
from planrun.host.environment import inherited_environment
from planrun.host.interpreter import active_python, find_python
from planrun.resources import DOCTOR_PLAN, PACKAGE_DIR


def configure(parser: argparse.ArgumentParser) -> None:
    run.configure(parser)
    parser.usage = "%(prog)s [PYTHON] [options]"
    plans = next(action for action in parser._actions if action.dest == "plans")  # argparse cannot replace one
    plans.metavar, plans.help = "PYTHON", "an interpreter, or an environment's folder (default: the active one)"


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse the words as those of `run doctor`, so that a bad one turns the reports red too."""
    arguments = run.parse(parser, [str(DOCTOR_PLAN), *words])
    named, arguments.plans = arguments.plans[1:], [str(DOCTOR_PLAN)]
    if arguments.refusal:
        arguments.refusal = arguments.refusal.replace("planrun run", parser.prog, 1)
        return arguments
    try:
        arguments.use_python = _python([*named, *([] if arguments.use_python is None else [arguments.use_python])])
    except UsageError as refusal:
        arguments.refusal = str(refusal)
    # A run drops PYTHONPATH, but the user's own Python has it. The entry that only finds planrun is left out.
    entries = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    if path := os.pathsep.join(entry for entry in entries if os.path.realpath(entry) != str(PACKAGE_DIR.parent)):
        arguments.var = [("pythonpath", path), *arguments.var]
    return arguments


def _python(named: list[str]) -> str:
    if len(named) > 1:
        raise UsageError(f"planrun doctor examines one interpreter, not {' and '.join(named)}")
    return find_python(named[0], inherited_environment(), named_by="planrun doctor") if named else active_python()


main = run.main
