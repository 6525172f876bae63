"""Running a plan of this folder. PLANRUN_TEST_BACKEND=cuda (or rocm) runs the same tests on a GPU."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from planrun.backends import BACKENDS
from planrun.steps.worker_process import backend_fields
from planrun.worker.protocol import BackendFields, Task
from tests.support import WINDOWS, Project, need

HERE = Path(__file__).parent
BACKEND = os.environ.get("PLANRUN_TEST_BACKEND", "cpu")
only_on_cpu = pytest.mark.skipif(BACKEND != "cpu", reason="it is about the cpu backend")


def fields_of(backend):
    return BackendFields(**backend_fields(BACKENDS[backend]))


def make_task(name, settings, backend, folder, gpu_arch="", cores=1):
    """A task to run in this process."""
    return Task(name, settings, fields_of(backend), gpu_arch, cores, scratch=str(folder), result="", deadline=0)


def need_host_compiler(python_headers=False):
    """On Windows, planrun finds Visual Studio's by itself."""
    if not WINDOWS:
        need(shutil.which("c++"), "a C++ compiler")
    if python_headers:
        need(Path(sysconfig.get_path("include"), "Python.h").exists(), "Python's headers")


def hasty_compiler(folder):
    """The real compiler, for CXX. It neither optimizes nor collects its garbage, which is slow with torch's headers."""
    script = f'#!/bin/sh\nexec {shutil.which("c++")} "$@" -O0 -g0 --param=ggc-min-heapsize=2000000\n'
    return str(Project(folder).write("hasty/c++", script, executable=True))


def hasty_env(folder):
    """A GPU's compiler chooses its own host compiler, and on Windows planrun does."""
    return {"CXX": hasty_compiler(folder)} if BACKEND == "cpu" and not WINDOWS else {}


def run_file(folder, plan, *arguments, env=None):
    return Project(folder).planrun(
        "run", plan, "--out", "out", "--backend", BACKEND, "--use-python", sys.executable, *arguments, env=env
    )


def assert_ended(outcome, step, status, *fragments):
    result = outcome.steps[step]
    assert result["status"] == status, result
    for fragment in fragments:
        assert fragment in result["message"], result
