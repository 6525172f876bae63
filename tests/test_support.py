"""The tests' own tools: the command in this process, and the guard of `nox -s quick`."""

import os
import re
import signal
import sys
import threading

import pytest

from tests.quick import ADVICE
from tests.support import ROOT, WINDOWS

UNMARKED = """
    import subprocess, sys, pytest
    from tests.support import Project
    def test_plain(tmp_path): assert Project(tmp_path).run("checks: [run: echo]").code == 0
    def test_compiler(tmp_path): assert Project(tmp_path).run("checks: [run: c++ absent.cpp || exit 1]").code == 1
    def test_installer(tmp_path): Project(tmp_path).run(f"checks: [run: [{sys.executable}, -S, -m, pip]]")
    def test_own_installer(): subprocess.run([sys.executable, "-S", "-m", "uv"])
    def test_import(): import no_such_torch
    @pytest.mark.slow
    def test_marked(): assert 0
    """


@pytest.mark.portable
def test_a_command_in_this_process_leaves_nothing_changed(project):
    def state():
        handler = signal.getsignal(signal.SIGINT)
        return os.getcwd(), dict(os.environ), list(sys.path), sys.stdout, handler, threading.excepthook

    before = state()
    outcome = project.run("checks: [{id: a, run: 'echo ${{ env.WORD }}'}]", env={"WORD": "given"})
    assert "given" in outcome.steps["a"]["output"] and "passed" in outcome.stdout
    assert state() == before


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="the decoys are shell scripts")
def test_quick_fails_an_unmarked_test_that_starts_a_slow_tool_even_if_it_expects_red(project):
    project.write("test_unmarked.py", UNMARKED)
    project.write("test_marked.py", "import pytest, no_such_torch\n" + "pytestmark = pytest.mark.slow")
    project.launcher = [sys.executable, "-m", "pytest", "-p", "tests.quick", "-v", "--basetemp", "temp"]
    path = os.pathsep.join([str(ROOT), project.env["PYTHONPATH"]])
    outcome = project.planrun(env={"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    failed = dict.fromkeys(["compiler", "installer", "own_installer", "import"], "FAILED")
    assert dict(re.findall(r"(?m)^\S+::test_(\w+) ([A-Z]+)", outcome.stdout)) == {"plain": "PASSED", **failed}, outcome
    assert "It started c++." in outcome.stdout and ADVICE in outcome.stdout
