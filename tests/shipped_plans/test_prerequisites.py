"""What a machine lacks is told in one line, before any download."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import in_mount_namespace, need

pytestmark = pytest.mark.slow
BUILDS = """
setup: [{id: sanity, include: "planrun:parts/setup.yaml"}]
checks: [{include: "planrun:parts/checks.yaml"}]
"""


def mounting(user, *mounts):
    """Start planrun in a mount namespace of its own."""
    script = "".join(f"mount {mount}; " for mount in mounts)
    user.launcher = in_mount_namespace(user.launcher, f'set -e; {script} exec "$@"')


def library(name):
    found = subprocess.run(
        [need(shutil.which("c++"), "c++"), f"-print-file-name={name}"], capture_output=True, text=True
    )
    return need(os.path.isabs(path := found.stdout.strip()) and os.path.realpath(path), name)


def lacking(outcome):
    assert (outcome.code, outcome.red) == (1, ["sanity/machine-prerequisites"]), outcome
    assert outcome.statuses["sanity/rocm/install"] == "blocked"
    step = outcome.steps["sanity/machine-prerequisites"]
    return step["message"], step["hints"][0]["remedy"]


def test_an_mi300x_in_a_slim_container_is_told_all_at_once_and_then_passes(lab, tmp_path):
    user = lab.user(tmp_path, "gfx942")
    whole = user.launcher
    hidden = [library("libatomic.so.1"), library("libquadmath.so.0"), os.path.realpath(shutil.which("c++"))]
    mounting(
        user,
        *(f"--bind /dev/null {file}" for file in hidden),
        f"-t tmpfs tmpfs {sysconfig.get_path('include')}",
        f"--bind {user.write('os-release', 'ID=debian')} /etc/os-release",
    )
    message, remedy = lacking(user.run_plan("linux"))
    assert all(name in message for name in ("libatomic.so.1", "libquadmath.so.0", "C++ compiler", "Python.h"))
    assert remedy == f"As root: `apt install libatomic1 libquadmath0 g++ python3.{sys.version_info.minor}-dev`."
    user.launcher = whole
    outcome = user.run_plan("linux", "--install-only")
    assert (outcome.code, outcome.report["host"]["gpus"][0]["arch"]) == (0, "gfx942"), outcome


@pytest.mark.parametrize(
    ("release", "remedy"),
    [
        ('ID=rocky\nID_LIKE="rhel centos fedora"', "As root: `dnf install libatomic python3.{}-devel`."),
        ("ID=nixos", "Install what Debian calls libatomic1, python3.{}-dev."),
    ],
)
def test_the_packages_have_the_distributions_names(user, release, remedy):
    mounting(
        user,
        f"--bind /dev/null {library('libatomic.so.1')}",
        f"-t tmpfs tmpfs {sysconfig.get_path('include')}",
        f"--bind {user.write('os-release', release)} /etc/os-release",
    )
    assert lacking(user.run_plan("linux"))[1] == remedy.format(sys.version_info.minor)


def test_a_small_disk_and_a_path_with_a_space_that_the_user_chose(user):
    (user.folder / "my disk").mkdir()
    mounting(user, "-t tmpfs -o size=200m tmpfs 'my disk'")
    message, remedy = lacking(user.run_plan("linux", env={"PLANRUN_SCRATCH": "my disk"}))
    assert "only 0.2 GiB are free" in message
    assert "path has a space" in message
    assert all(words in remedy for words in ("larger disk", "no space in its path", "PLANRUN_SCRATCH"))


def test_a_compiler_is_asked_only_of_a_run_that_builds(user):
    def prerequisites(plan, *arguments):
        (user.folder / "empty").mkdir(exist_ok=True)
        index = Path(user.folder, "empty").as_uri()
        outcome = user.run_plan(plan, *arguments, index=index, env={"CXX": "no-such-compiler"})
        return outcome.statuses["sanity/machine-prerequisites"], len(outcome.report["warnings"])

    assert prerequisites("linux") == ("failed", 0)
    assert prerequisites("linux", "--tag", "jit") == ("passed", 0)
    assert prerequisites(user.write("plan.yaml", BUILDS)) == ("failed", 0)
    assert prerequisites("plan.yaml", "--var", "require_compiler=false") == ("passed", 1)
