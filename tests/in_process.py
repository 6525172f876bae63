"""planrun's command, called in pytest's own process. That takes a tenth of the time of a fresh start."""

import contextlib
import io
import os
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from tests.standins import launch

_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")  # by the interpreter or the loader
_spare_supervisors = []  # each is a connection and its process, which ends when this process does


def read_at_start(env):
    """Return the variables that a running process cannot take up."""
    names = (name for name in env if name.startswith(_READ_AT_START) and name != "PYTHONDONTWRITEBYTECODE")
    return {name: env[name] for name in names}


def can_replace(launcher):
    """Return whether `call` does what the launcher would."""
    if threading.current_thread() is not threading.main_thread():  # threads share one folder and one environment
        return False
    if launcher[:2] == [sys.executable, launch.__file__]:
        return not Path(launcher[2], "unprivileged").exists()
    return launcher == [sys.executable, "-m", "planrun"]


def call(launcher, arguments, folder, env):
    """Return the exit code, stdout and stderr. Afterwards this process has its own folder and variables again."""
    from planrun.cli import main

    stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3))
    with pytest.MonkeyPatch.context() as patch, _environment(env):
        patch.chdir(folder)
        for name, stream in {"stdin": stdin, "stdout": stdout, "stderr": stderr}.items():
            patch.setattr(sys, name, stream)
        patch.setattr(sys, "unraisablehook", sys.__unraisablehook__)  # pytest's hooks would hide a traceback
        patch.setattr(threading, "excepthook", threading.__excepthook__)
        patch.setattr(tempfile, "tempdir", None)
        if launcher[1] == launch.__file__:
            patch.setattr(*launch.replacement(Path(launcher[2])))
        if sys.platform == "linux":
            _share_supervisors(patch)
        try:
            code = main(arguments)
        except SystemExit as ending:
            code = ending.code
    return code, _written(stdout), _written(stderr)


def _share_supervisors(patch):
    """Keep a launcher's idle supervisors for the next launcher. Starting them is half the cost of a small run."""
    from planrun.host.process.posix import SupervisedLauncher

    new_supervisor, close = SupervisedLauncher.new_supervisor, SupervisedLauncher.close

    def spare_or_new_supervisor(launcher):
        try:
            connection, process = _spare_supervisors.pop()
        except IndexError:
            return new_supervisor(launcher)
        launcher._supervisors.append((connection, process))
        return connection

    def close_the_busy(launcher):
        for connection, process in list(launcher._supervisors):
            if connection in launcher._idle and process.poll() is None:
                launcher._supervisors.remove((connection, process))
                _spare_supervisors.append((connection, process))
        close(launcher)

    patch.setattr(SupervisedLauncher, "new_supervisor", spare_or_new_supervisor)
    patch.setattr(SupervisedLauncher, "close", close_the_busy)


def _written(stream):
    stream.seek(0)
    return stream.read()


@contextlib.contextmanager
def _environment(env):
    before = dict(os.environ)
    try:
        _set_environment(env)
        yield
    finally:
        _set_environment(before)


def _set_environment(env):
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in env.items()})
