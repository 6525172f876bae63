"""What `doctor` and `crosscheck` share: running a shipped plan in the environment that the user already has."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable

from planrun.errors import UsageError
from planrun.resources import PACKAGE_DIR


def given_python(arguments: argparse.Namespace) -> list[str]:
    return [] if arguments.use_python is None else [arguments.use_python]


def in_the_users_environment(
    arguments: argparse.Namespace, command: str, find_python: Callable[[], str]
) -> argparse.Namespace:
    """Add the interpreter and PYTHONPATH to the arguments of `run`. A refusal names `command` instead of that."""
    if arguments.refusal:
        arguments.refusal = arguments.refusal.replace("planrun run", command, 1)
        return arguments
    try:
        arguments.use_python = find_python()
    except UsageError as refusal:
        arguments.refusal = str(refusal)
    # A run drops PYTHONPATH, but the user's own Python has it. The entry that only finds planrun is left out.
    entries = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    if path := os.pathsep.join(entry for entry in entries if os.path.realpath(entry) != str(PACKAGE_DIR.parent)):
        arguments.var = [("pythonpath", path), *arguments.var]
    return arguments
