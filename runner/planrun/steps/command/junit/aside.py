"""Keeping an earlier report out of a command's way, since some runners append, and never losing it."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from planrun.engine.context import StepContext
from planrun.host.files import file_name_for
from planrun.steps.command.junit.reading import is_report

# Its stdin closes only if planrun is killed.
_PUT_BACK = "import os, sys; sys.stdin.read(); os.path.lexists(sys.argv[2]) or os.rename(*sys.argv[1:])"


@contextlib.contextmanager
def set_aside(step: StepContext, path: Path) -> Iterator[None]:
    """Move the report at `path` away, and put it back unless the command writes another."""
    aside = path.with_name(f".{path.name}.planrun-aside")
    store = step.lasting_dir.parent / ".replaced-reports" / file_name_for(str(path))
    _settle(step, path, aside, store)  # in case the machine went down in an earlier run
    before = _stamp(path)
    with contextlib.ExitStack() as stack:
        if is_report(path):
            command = [sys.executable, "-I", "-S", "-c", _PUT_BACK, str(aside), str(path)]
            quiet = subprocess.DEVNULL
            keeper = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            )
            stack.enter_context(keeper)
            stack.callback(keeper.kill)
            path.rename(aside)
        try:
            yield
        finally:
            _settle(step, path, aside, store)
            if _stamp(path) != before and not path.is_relative_to(step.work_dir):
                with contextlib.suppress(OSError):
                    store.mkdir(parents=True, exist_ok=True)
                    (store / "last-written").write_text(_stamp(path))


def _settle(step: StepContext, path: Path, aside: Path, store: Path) -> None:
    """Put a report back. One that was replaced is dropped if a run of this plan wrote it, and otherwise kept."""
    if not aside.exists():
        return
    record = store / "last-written"
    if not os.path.lexists(path):
        aside.rename(path)
    elif path.is_relative_to(step.work_dir) or (record.exists() and record.read_text() == _stamp(aside)):
        aside.unlink()
    else:
        store.mkdir(parents=True, exist_ok=True)
        kept = shutil.move(aside, store / f"{_stamp(aside)}.xml")
        step.log(f"[planrun: the command replaced {path}; what it held is in {kept}]")


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_mtime_ns}-{status.st_size}"
