"""One import of the real torch, and one of pip, for all stand-in venvs. Each command is still a process of its own."""

import contextlib
import os
import sys
import threading
from functools import cache
from pathlib import Path

import pytest

from planrun.engine.context import StepContext
from planrun.host.environment import Environment
from planrun.host.process import new_launcher
from planrun.host.process.fork_pool import ForkServer
from tests.support import ROOT

_STANDINS = ROOT / "tests" / "standins"
_ONE_AT_A_TIME = threading.Lock()  # two steps could each make a server, and the one that is dropped ends its forks


@cache
def _server(module):
    env = Environment({"OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"})
    return ForkServer(new_launcher(), sys.executable, env, Path(os.sep), module)  # it ends with this process


class _Forks:
    """A launcher that hands each command to a script of standins/, in a fork that has imported a module."""

    def __init__(self, module, script):
        self._module, self._script = module, str(_STANDINS / script)

    def start(self, command, stdout, stderr):
        argv = [command.argv[0], self._script, *command.argv]
        with _ONE_AT_A_TIME:
            server = _server(self._module)
        return server.start(command._replace(argv=argv), stdout, stderr)


def _start(step, argv, start=StepContext.start, **options):
    if list(argv[1:5]) == ["-I", "-m", "pip", "index"]:  # a listing is the same from any venv
        options["launcher"] = _Forks("pip._internal.commands.index", "run_pip.py")
    return start(step, argv, **options)


@contextlib.contextmanager
def sharing_imports():
    """Have the runs in this process fork their workers, on any backend. The `torch` step still starts afresh."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr("planrun.steps.checks.torch.fork_server", lambda step: None)
            patch.setattr("planrun.steps.worker_process.fork_server", lambda *_: _Forks("torch", "enter_venv.py"))
            patch.setattr(StepContext, "start", _start)
        yield
