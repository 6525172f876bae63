"""The plugin of `nox -s quick`: it leaves out the tests marked `slow`, and fails any other that uses a slow tool."""

import os
import re
import sys
from pathlib import Path

import pytest

from planrun.host.process import new_launcher

ADVICE = (
    "`nox -s quick` has no torch, compiler, installer, PowerShell or browser. "
    "If the test needs one, mark it with @pytest.mark.slow, or its file with `pytestmark = pytest.mark.slow`."
)
PROGRAMS = "cc c++ gcc g++ clang clang++ nvcc hipcc icpx cmake ninja pip uv pwsh chromium".split()  # noqa: SIM905
MODULES = {"pip", "ensurepip", "uv", "tox"}
_SLOW_FILE = re.compile(r"^pytestmark = (\[[^\]]*)?pytest\.mark\.slow", re.MULTILINE)
_used = []


def pytest_ignore_collect(collection_path):
    """A file that is slow as a whole is not even imported, so it may import torch."""
    if collection_path.match("test_*.py") and _SLOW_FILE.search(collection_path.read_text(encoding="utf-8")):
        return True
    return None


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session", autouse=True)
def _watch_slow_tools(tmp_path_factory):
    """Note each use, so that a test fails even if it expects a red step. Scripts find decoys on PATH."""
    decoys = tmp_path_factory.mktemp("decoys")
    for name in PROGRAMS:
        (decoys / name).write_text(f"#!/bin/sh\necho {name} >>'{decoys}/used'; exit 127\n")
        (decoys / name).chmod(0o755)
    launcher = type(new_launcher())
    start = launcher.start

    def watched_start(self, command, *sinks):
        _note_an_installer(command.argv)
        return start(self, command, *sinks)

    sys.addaudithook(lambda event, details: event == "subprocess.Popen" and _note_an_installer(details[1]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(decoys), prepend=os.pathsep)
        patch.setattr(launcher, "start", watched_start)
        yield decoys / "used"


def _note_an_installer(argv):
    """Installers are started by their path, or with -m."""
    words = argv.split() if isinstance(argv, str) else list(map(str, argv))
    started = words[words.index("-m") + 1 :] if "-m" in words else [Path(words[0]).stem]
    _used.extend(MODULES.intersection(started[:1]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if (by_scripts := item.funcargs.get("_watch_slow_tools")) and by_scripts.exists():
        _used.extend(by_scripts.read_text().split())
        by_scripts.unlink()
    if _used and not report.failed:
        report.outcome, report.longrepr = "failed", f"It started {', '.join(sorted(set(_used)))}."
    _used.clear()
    return report


def pytest_terminal_summary(terminalreporter):
    if terminalreporter.stats.keys() & {"failed", "error"}:
        terminalreporter.write_line(ADVICE, yellow=True)
