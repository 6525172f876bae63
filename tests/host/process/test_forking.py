"""Checks forked from one import of torch behave as fresh processes would. A tiny module plays torch's part here,
so that it can count its imports and misbehave; tests/steps/checks forks the real one."""

import contextlib
import json
import os
import sys
import time

import psutil
import pytest

from planrun.host.environment import Environment
from planrun.host.process import new_launcher
from planrun.host.process.base import Command
from planrun.host.process.fork_pool import ForkPool

SCRIPT = """
    import json, os, subprocess, sys, heavy
    heavy.touched.append(1)
    daemon = subprocess.Popen(["sleep", "300"], start_new_session=True)
    seen = {"pid": os.getpid(), "importer": heavy.importer, "touched": len(heavy.touched), "daemon": daemon.pid}
    print(json.dumps({**seen, "mask": os.environ.get("MASK"), "cwd": os.getcwd(), "note": heavy.note()}), flush=True)
    if sys.argv[1] == "crash":
        os.abort()
    sys.exit(int(sys.argv[1]))
    """
HEAVY = """
    import os
    importer, touched, note = os.getpid(), [], lambda: None
    exec(os.environ.get("MISCHIEF", ""))
    """


@pytest.fixture
def run(project):
    script = project.write("script.py", SCRIPT)
    project.write("heavy.py", HEAVY)
    with contextlib.closing(new_launcher()) as launcher, contextlib.closing(ForkPool(launcher, ["MASK"])) as pool:

        def run(argument="0", not_before=0.0, cwd=project.folder, **variables):
            env, printed = Environment({**os.environ, "PYTHONPATH": str(project.folder), **variables}), []
            command = Command([sys.executable, str(script), argument], env, cwd)
            server = pool.get(sys.executable, env, cwd, "heavy", not_before)
            child = server.start(command, printed.append, printed.append)
            while (code := child.wait(1)) is None:
                pass
            text = b"".join(printed).decode()
            return code, json.loads(text) if text.startswith("{") else text

        yield run


def test_each_fork_has_its_own_process_mask_and_fate(run, project):
    runs = [run("crash", MASK="1"), run("3", MASK="2"), run()]
    assert [code for code, _ in runs] == [-6, 3, 0]
    assert [seen["mask"] for _, seen in runs] == ["1", "2", None]
    assert len({seen["importer"] for _, seen in runs}) == 1
    assert len({seen["pid"] for _, seen in runs}) == 3
    assert {(seen["touched"], seen["cwd"]) for _, seen in runs} == {(1, str(project.folder))}
    assert not any(psutil.pid_exists(seen["daemon"]) for _, seen in runs)


def test_another_environment_or_an_install_since_means_another_import(run):
    importers = [run()[1], run(OTHER="1")[1], run(not_before=time.monotonic())[1]]
    assert len({seen["importer"] for seen in importers}) == 3


@pytest.mark.parametrize(("entry", "folder"), [("src", "src"), ("", "."), ("../{name}/src", "src")])
def test_a_relative_path_is_that_of_the_commands_own_folder(run, project, entry, folder):
    for name in ("one", "two"):
        project.write(f"{name}/{folder}/lib.py", f"NAME = {name!r}")
    project.write("lib.py", "NAME = 'installed'")
    for name in ("one", "two"):
        path = f"{entry.format(name=name)}:{project.folder}"
        _, seen = run(cwd=project.folder / name, PYTHONPATH=path, MISCHIEF="import lib; note = lambda: lib.NAME")
        assert seen["note"] == name
        assert seen["importer"] != seen["pid"]


@pytest.mark.parametrize("written", ["later/lib.py", "installed/lib.py"])
def test_a_module_that_is_shadowed_or_edited_after_the_import_is_imported_anew(run, project, written):
    project.write("installed/lib.py", "NAME = 'old'")
    env = {"PYTHONPATH": "later:installed:.", "MISCHIEF": "import lib; note = lambda: lib.NAME"}
    (project.folder / "later").mkdir()
    assert run(**env)[1]["note"] == "old"
    project.write(written, "NAME = 'newer'")
    assert run(**env)[1]["note"] == "newer"


def test_a_folder_of_libraries_that_appears_later_is_not_missed(run, project):
    project.write("build/Makefile", "")
    first = run(LD_LIBRARY_PATH="build/lib")[1]
    project.write("build/lib/libnew.so", "")
    second = run(LD_LIBRARY_PATH="build/lib")[1]
    assert (first["importer"] == first["pid"], second["importer"] == second["pid"]) == (False, True)


def test_a_variable_that_the_import_changed_stays_changed(run):
    mischief = "os.environ['MODE'] = 'imported'; note = lambda: os.environ['MODE']"
    assert run(MODE="given", MISCHIEF=mischief)[1]["note"] == "imported"


def test_an_import_that_fails_shows_why_in_the_checks_own_output(run):
    code, printed = run(MISCHIEF="raise ImportError('libamdhip64.so is missing')")
    assert code == 1 and "libamdhip64.so is missing" in printed


def test_an_import_that_opens_a_device_is_not_forked(run):
    code, seen = run(MISCHIEF="device = os.openpty()")
    assert (code, seen["importer"]) == (0, seen["pid"])
