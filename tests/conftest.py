import gc
import os
import signal
import sys
from collections import defaultdict
from statistics import fmean

import pytest
from hypothesis import HealthCheck, settings

from tests.devicecode.toolchains import Samples
from tests.support import WINDOWS, Project

settings.register_profile(
    "planrun", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("planrun")
os.environ.update(POWERSHELL_TELEMETRY_OPTOUT="1", POWERSHELL_UPDATECHECK="Off")
# pwsh starts in a fifth less time without .NET's second mapping of its code, and its compiling ahead on another core.
os.environ.update(DOTNET_EnableWriteXorExecute="0", DOTNET_MultiCoreJitMinNumCpus="FFFF", DOTNET_TieredPGO="0")
if WINDOWS:
    os.environ.pop("LD_PRELOAD", None)  # wine/run.sh sets it for Wine itself

# Under nohup, planrun would ignore the hang-up that a test sends. A handler is not inherited.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays to the end, so the garbage collector need not search it, now or later."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
        gc.set_threshold(50_000)  # by default it would search again after each 700 new objects


def pytest_itemcollected(item):
    if {"browser", "samples"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start the files with most slow tests first, so that short ones are left to fill every core at the end."""
    are_slow = defaultdict(list)
    for item in items:
        are_slow[item.path].append(bool(item.get_closest_marker("slow")))
    share = {path: fmean(marks) for path, marks in are_slow.items()}
    items.sort(key=lambda item: (-share[item.path], item.path))


@pytest.fixture(scope="session", autouse=True)
def _python_on_path(tmp_path_factory):
    """A step's `python` is a plain interpreter. A shim, such as pyenv's, takes eight times as long to start."""
    with pytest.MonkeyPatch.context() as patch:
        if not WINDOWS:
            folder = tmp_path_factory.mktemp("bin")
            for name in ("python", "python3"):
                (folder / name).symlink_to(sys._base_executable)
            own, *rest = os.environ["PATH"].split(os.pathsep)  # the tests' own venv stays first
            patch.setenv("PATH", os.pathsep.join([own, str(folder), *rest]))
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    return Samples(tmp_path_factory)
