"""One import of torch for many runs. Each worker is still a process of its own, forked by planrun's own server."""

import contextlib
import os
import sys
from functools import cache
from pathlib import Path

import pytest

from planrun.host.environment import Environment
from planrun.host.process import new_launcher
from planrun.host.process.fork_pool import ForkPool
from tests.support import ROOT

_PRELOADS = Path(__file__).with_name("preloads")
_READ_BY_THE_IMPORT = ("PYTHON", "LANG", "LC_", "LD_", "OMP_", "TORCH", "AOT_")  # a fork gets the others later


@cache
def _pool(module):
    """Each module has its own, since a pool holds only eight servers."""
    return ForkPool(new_launcher(), ())  # its servers end with this process


@contextlib.contextmanager
def sharing_the_import_of(module, on_racks=False):
    """Have the runs in this process fork their workers from a server that has imported `module`, and outlives them.

    `on_racks` takes in the workers of a Rack, and needs a module that imports preloads/for_racks.py.
    """
    get, shared = ForkPool.get, _pool(module)  # made here, since steps that start together could each make one

    def get_shared(pool, python, env, cwd, preload, not_before):
        if on_racks and "STANDIN_MACHINE" in env:
            python, env = sys.executable, {name: env[name] for name in env if name != "LD_LIBRARY_PATH"}
        if python != sys.executable:
            return get(pool, python, env, cwd, preload, not_before)
        early = {name: value for name, value in env.items() if name.startswith(_READ_BY_THE_IMPORT)}
        early.pop("TORCHDYNAMO_DISABLE", None)  # torch.compile reads it at each call
        early["PYTHONPATH"] = os.pathsep.join([str(_PRELOADS), early.get("PYTHONPATH", str(ROOT / "runner"))])
        return get(shared, python, Environment(early), _PRELOADS, module, 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ForkPool, "get", get_shared)
        yield
