"""Run a program, and check each of its torch operators against float64 on the CPU. It writes run's reports."""

from __future__ import annotations

import argparse
import json
import os

from planrun.cli import run
from planrun.cli.users_environment import in_the_users_environment
from planrun.host.interpreter import active_python
from planrun.resources import CROSSCHECK_PLAN

_EXAMPLE = "planrun crosscheck -- python train.py"


def configure(parser: argparse.ArgumentParser) -> None:
    run.configure(parser)
    parser.usage = "%(prog)s [options] -- COMMAND ..."
    plans = next(action for action in parser._actions if action.dest == "plans")  # argparse cannot replace one
    plans.metavar, plans.help = "COMMAND", f"the program and its arguments, as in `{_EXAMPLE}`"


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse the words as those of `run crosscheck`, so that a bad one turns the reports red too."""
    end = words.index("--") if "--" in words else len(words)
    arguments, command = run.parse(parser, [str(CROSSCHECK_PLAN), *words[:end]]), words[end + 1 :]
    if not command or (len(arguments.plans) > 1 and not arguments.refusal):
        arguments.refusal = f"planrun crosscheck takes its options, then -- and a command, as in `{_EXAMPLE}`"
    arguments.plans = [str(CROSSCHECK_PLAN)]
    if not arguments.refusal:
        arguments.var = [("command", json.dumps(command, ensure_ascii=False)), ("folder", os.getcwd()), *arguments.var]
    return in_the_users_environment(
        arguments, parser.prog, lambda: active_python() if arguments.use_python is None else arguments.use_python
    )


main = run.main
