"""What the subcommands share: being found, --var, and errors as one line with an exit code."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from planrun.errors import PlanError, PlanrunError, UsageError
from planrun.host.redaction import without_secrets
from planrun.resources import VERSION
from planrun.results import ExitCode

_COMMANDS = {
    "run": "run plans and write their reports",
    "doctor": "examine an existing Python environment",
    "crosscheck": "find the wrong operator in a program of your own",
    "validate": "check plans without running them",
    "list": "list a plan's steps",
    "init": "set a project up with a first plan",
    "schema": "print the JSON Schema of plans, for editors",
    "explain": "say why a log shows a failure",
    "inspect": "list the GPU architectures in a binary",
    "compare": "show what changed between two runs",
    "merge": "join the results of shards and hosts",
    "bisect": "find the version of a package that broke a plan",
}


def dispatch(words: Sequence[str]) -> int:
    _open_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            return int(_call(list(words)))
        finally:
            _flush_output()
    except BrokenPipeError:
        return ExitCode.FAILED
    except PlanError as error:
        _complain(str(error))
    except PlanrunError as error:
        _complain(f"planrun: {error}")
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        _complain(f"planrun: {reason}")
    return ExitCode.USAGE


def add_var_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--var", metavar="K=V", type=_pair, action="append", default=[], help="override a var; a list takes a,b,c"
    )


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        error.filename = "standard output"
        raise


def _complain(message: str) -> None:
    with contextlib.suppress(OSError):
        print(without_secrets(message), file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))  # which quotes the words that it cannot use


def _open_closed_streams() -> None:
    """Open the standard streams if a service left them closed, or a step's pipe would get one of their numbers."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def _call(words: list[str]) -> int:
    if not words or words[0] not in _COMMANDS:
        parser = argparse.ArgumentParser(prog="planrun", description="Run YAML test plans on PyTorch GPU machines.")
        parser.add_argument("--version", action="version", version=f"planrun {VERSION}")
        commands = parser.add_subparsers(metavar="COMMAND", required=True)
        for name, summary in _COMMANDS.items():
            commands.add_parser(name, help=summary)
        parser.parse_args(words)
        parser.error("the command comes first")
    try:
        os.getcwd()
    except OSError:
        raise UsageError("the current folder no longer exists; change to one that does") from None
    command = importlib.import_module(f"{__package__}.{words[0]}")
    parser = _Parser(prog=f"planrun {words[0]}", description=command.__doc__, allow_abbrev=False)
    command.configure(parser)
    parse = getattr(command, "parse", argparse.ArgumentParser.parse_intermixed_args)
    code: int = command.main(parse(parser, words[1:]))
    return code
