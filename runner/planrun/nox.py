"""Plans as nox sessions."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path

import nox
import nox.command
import nox.registry

from planrun.cli import main
from planrun.pipeline.entries import INVOKED_AS, PlanEntry, entries
from planrun.results import ExitCode

__all__ = ["register_plans"]


def register_plans(folder: str | os.PathLike[str] = "plans") -> list[str]:
    """Make a session of each plan in `folder`, relative to the noxfile, and return the sessions' names.

    A plan whose name is already a session's becomes `planrun-NAME`. A bare `nox` leaves out the plans for another OS.
    """
    root = Path.cwd()  # nox loads a noxfile from its own folder
    found = list(entries(root / folder, nox.registry.get().__contains__))
    if not found:
        # With no sessions, a bare `nox` would succeed.
        raise SystemExit(f"planrun: there are no plans in {root / folder}")
    for entry in found:
        _register(entry, root)
    return [entry.name for entry in found]


def _register(entry: PlanEntry, root: Path) -> None:
    def run_plan(session: nox.Session) -> None:
        with session.chdir(root) if Path.cwd() != root else nullcontext():
            code = _run(entry, [*entry.command(root), *_options_of_nox(session), *session.posargs])
        if code == ExitCode.INTERRUPTED:
            raise KeyboardInterrupt  # so that nox starts no other session
        if code:
            session.warn(f"planrun exited with code {code}")
            raise nox.command.CommandFailed  # session.error would have nox say "aborted"

    run_plan.__doc__ = entry.description
    # The plan makes its own venv.
    nox.session(name=entry.name, python=False, tags=entry.tags, default=entry.runs_here)(run_plan)


def _options_of_nox(session: nox.Session) -> list[str]:
    runner = session._runner  # nox has no public way to ask for these
    chosen = {"--reuse": runner.reuse_existing_venv(), "--install-only": runner.global_config.install_only}
    return [option for option, is_chosen in chosen.items() if is_chosen]


def _run(entry: PlanEntry, argv: list[str]) -> int:
    """Run planrun in this process, since nox kills a child within a second of Ctrl-C, and passes no SIGTERM on."""
    outer = os.environ.get(INVOKED_AS)
    os.environ[INVOKED_AS] = f"nox -s {entry.name} --"
    try:
        return int(main(argv))
    except SystemExit as ending:  # argparse, after --help or a bad option
        return ending.code if isinstance(ending.code, int) else int(ExitCode.USAGE)
    finally:
        if outer is None:
            del os.environ[INVOKED_AS]
        else:
            os.environ[INVOKED_AS] = outer
