"""One import of the real torch for all stand-in venvs. Each worker is still a process of its own."""

import contextlib
import os
import sys
from functools import cache
from pathlib import Path

import pytest

from planrun.host.environment import Environment
from planrun.host.process import new_launcher
from planrun.host.process.fork_pool import ForkServer
from tests.support import ROOT

_ENTER_VENV = ROOT / "tests" / "standins" / "enter_venv.py"


@cache
def _server():
    env = Environment({"OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"})
    return ForkServer(new_launcher(), sys.executable, env, Path(os.sep), "torch")  # it ends with this process


class _Forks:
    def start(self, command, stdout, stderr):
        argv = [command.argv[0], str(_ENTER_VENV), str(command.cwd), *command.argv]
        return _server().start(command._replace(argv=argv), stdout, stderr)


@contextlib.contextmanager
def sharing_the_real_torch():
    """Have the runs in this process fork their workers, on any backend. The `torch` step still starts afresh."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr("planrun.steps.checks.torch.fork_server", lambda step: None)
            patch.setattr("planrun.steps.worker_process.fork_server", lambda step, env: _Forks())
        yield
