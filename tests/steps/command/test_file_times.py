"""A verdict that rests on which file is the newer holds however close the two are, and however coarse the clock."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

import planrun
from tests.host.support import pwsh
from tests.support import ROOT, need

pytestmark = pytest.mark.slow
FRESHNESS = {
    "setup": [{"id": "first", "run": "echo new > after.pt"}],
    "checks": [
        {"id": name, "run": "echo", "expect": {"files": f"{name}.pt"}} for name in ("before", "future", "after")
    ],
}
SUITE = '<testsuite><testcase name="fp8"><failure/></testcase><testcase name="ok"/></testsuite>'
COPY = "cp suite.in REPORT"
SCRIPTS = {
    "bash-last": {"run": f"sh -c '{COPY}; exit 1'"},
    "bash-then-fails": {"run": f"{COPY}\nfalse"},
    "pwsh-last": {"run": f"sh -c '{COPY}; exit 1'", "shell": "pwsh"},
    "pwsh-then-fails": {"run": f"{COPY}\nsh -c 'exit 1'", "shell": "pwsh"},
    "python-last": {"python": f"import subprocess\nsubprocess.run('{COPY}; exit 1', shell=True, check=True)"},
    "python-then-fails": {"python": "import shutil\nshutil.copy('suite.in', 'REPORT')\nraise SystemExit(1)"},
}


@pytest.fixture
def on_whole_seconds(project):
    cc = need(sys.platform == "linux" and shutil.which("cc"), "cc on Linux")
    library = project.folder / "whole_seconds.so"
    subprocess.run([cc, "-shared", "-fPIC", "-o", library, ROOT / "tests/standins/whole_seconds.c"], check=True)
    project.env["LD_PRELOAD"] = str(library)
    return project


def write_old_files(project):
    os.utime(project.write("future.pt", "old"), (4e9, 4e9))
    project.write("before.pt", "old")


@pytest.mark.portable
def test_a_file_from_just_before_the_run_is_stale(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("plan.yaml", json.dumps(FRESHNESS))
    for _ in range(3):  # in process, so that no start-up lies between the write and the run
        write_old_files(project)
        report = planrun.run("plan.yaml", backend="cpu", quiet=True)
        assert {step.id for step in report.steps if step.status.is_red} == {"before", "future"}


def test_a_file_from_the_second_in_which_the_run_began_is_stale(on_whole_seconds):
    time.sleep(1.02 - time.time() % 1)
    write_old_files(on_whole_seconds)
    assert sorted(on_whole_seconds.run(json.dumps(FRESHNESS)).red) == ["before", "future"]


def test_a_report_from_the_same_second_excuses_no_later_command(on_whole_seconds):
    on_whole_seconds.write("suite.in", SUITE)
    on_whole_seconds.env["PATH"] += f":{os.path.dirname(pwsh())}"
    steps = [
        {"id": name, "junit": {"path": f"{name}.xml", "xfail": "fp8"}}
        | {key: text.replace("REPORT", f"{name}.xml") for key, text in script.items()}
        for name, script in SCRIPTS.items()
    ]
    outcome = on_whole_seconds.run(json.dumps({"checks": steps}), "--use-python", sys.executable, "-j", "6")
    assert sorted(outcome.red) == ["bash-then-fails", "pwsh-then-fails", "python-then-fails"]
    assert all("which ends a script" in outcome.steps[name]["message"] for name in outcome.red)


def test_a_report_that_is_written_twice_in_a_second_counts_twice(on_whole_seconds):
    on_whole_seconds.write("suite.in", SUITE.replace("<failure/>", ""))
    step = {"run": "cp suite.in report.xml", "junit": {"path": "*.xml"}}
    assert on_whole_seconds.run(json.dumps({"checks": [step, step]})).code == 0
