"""This repository's own noxfile, tox.ini and pre-commit hook."""

import configparser
import re
import shlex
import sys
import sysconfig

import nox.project
import pytest
import yaml

from planrun.host import OS_NAME
from tests.fronts.launching import write_plans
from tests.support import ROOT, Project

DEPENDENCIES = nox.project.load_toml(ROOT / "pyproject.toml")["project"]["dependencies"]
PLANS = {path.stem for path in (ROOT / "plans").glob("*.yaml")}
# tox's installer: it lends this Python's packages, and adds one. In test_init.py, tox installs with pip.
LEND_PACKAGES = """
import pathlib, sys, sysconfig
site = pathlib.Path(sysconfig.get_path("purelib"))
(site / "lent.pth").write_text(sys.argv[1])
(site / "lacking-1.dist-info").mkdir()
(site / "lacking-1.dist-info/METADATA").write_text("Name: lacking\\nVersion: 1")
"""


def run_here(tool, *arguments):
    project = Project(ROOT)
    project.launcher = [sys.executable, "-m", tool]
    del project.env["PYTHONPATH"]
    project.env["VIRTUALENV_NO_SEED"] = "1"
    outcome = project.planrun(*arguments)
    assert outcome.code == 0, outcome
    return outcome.stdout


def test_the_noxfiles_header_and_tox_ini_list_the_dependencies():
    assert nox.project.load_toml(ROOT / "noxfile.py")["dependencies"] == DEPENDENCIES
    tox_ini = configparser.ConfigParser()
    tox_ini.read(ROOT / "tox.ini")
    assert tox_ini["tox"]["requires"].strip().splitlines() == DEPENDENCIES


def test_a_bare_nox_runs_this_systems_plan_alone():
    listing = run_here("nox", "-l")
    marks = dict(match[::-1] for match in re.findall(r"^([*-]) (\S+) .*->", listing, re.MULTILINE))
    assert re.search(r"linux .*-> Install PyTorch", listing)
    assert marks.keys() == PLANS | {"quick", "tests", "lint", "bench", "wine", "slurm", "rocm_runtime"}
    assert [name for name in marks if marks[name] == "*"] == [OS_NAME]


@pytest.mark.slow
def test_a_bare_tox_leaves_out_the_plans_that_are_asked_for_by_name(tmp_path):
    assert run_here("tox", "list", "-d", "--no-desc", "--workdir", tmp_path).split() == ["linux", "multiarch"]


@pytest.mark.slow
def test_tox_runs_the_checkouts_plans(tmp_path):
    shown = run_here("tox", "--workdir", tmp_path, "-e", "linux", "--", "--backend", "cpu", "--dry-run")
    assert "add-one-jit" in shown
    assert not list(tmp_path.rglob("*.log"))  # a tox that installs `requires` would log the environment


@pytest.mark.slow
def test_the_tox_that_installs_the_dependencies_neither_prints_nor_logs_its_options(tmp_path):
    (installer := tmp_path / "install.py").write_text(LEND_PACKAGES)
    command = shlex.join(["python", str(installer), sysconfig.get_path("purelib")])
    lacking = ["-x", "tox.requires+=lacking", "-x", f"testenv:.tox.install_command={command} {{packages}}"]
    shown = run_here("tox", "--workdir", tmp_path, *lacking, "-e", "linux", "--", "--backend", "cpu", "--dry-run")
    assert "automatically provisioned" in shown and "add-one-jit" in shown
    assert "--dry-run" not in shown
    assert not list(tmp_path.rglob("*.log"))


def test_the_pre_commit_hook_goes_red_for_a_broken_plan(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    write_plans(project)
    project.write("plans/parts/part.yaml", "steps: [run: echo]")
    project.write("mkdocs.yaml", "site_name: not a plan")
    names = [path.relative_to(project.folder).as_posix() for path in project.folder.rglob("*.yaml")]
    chosen = [name for name in names if re.search(hook["files"], name)]
    program, *command = shlex.split(hook["entry"])
    assert (program, len(chosen)) == ("planrun", 5)
    assert project.planrun(*command, *chosen).code == 2
    assert project.planrun(*command, *(name for name in chosen if "broken" not in name)).code == 0
