"""Trouble outside any plan gets one line, and no traceback."""

import os
import subprocess

import pytest

from tests.support import need


def shell(project, script):
    project.write("p.yaml", "checks: [{run: 'true'}]")
    command = ["bash", "-c", script, "bash", *project.launcher]
    return subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["list p.yaml", "validate p.yaml", "schema", "run p.yaml --dry-run"])
def test_a_full_standard_output(project, command):
    need(os.path.exists("/dev/full"), "/dev/full")
    done = shell(project, f'"$@" {command} >/dev/full')
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left on device" in done.stderr


@pytest.mark.parametrize("command", ["run", "validate", "list"])
def test_a_current_folder_that_is_gone(project, command):
    done = shell(project, f'plan=$PWD/p.yaml; mkdir gone; cd gone; rmdir ../gone; "$@" {command} "$plan"')
    assert (done.returncode, done.stderr) == (
        2,
        "planrun: the current folder no longer exists; change to one that does\n",
    )


@pytest.mark.parametrize("module", ["argparse", "yaml"])
def test_ctrl_c_during_start_up(project, module):
    project.write(f"{module}.py", "raise KeyboardInterrupt")  # a background job would ignore the signal itself
    done = shell(project, '"$@" run p.yaml --backend cpu')
    assert (done.returncode, done.stderr) == (130, "planrun: interrupted\n")
