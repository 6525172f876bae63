"""The plugin's behaviour, loaded from a toxfile. test_installed.py covers its entry point."""

import sys

import pytest

from tests.fronts.launching import INTERRUPTS, assert_teardown_survives, results, write_plans
from tests.support import Project

pytestmark = pytest.mark.slow
OPT_IN = "[tox]\nplanrun_plans = plans\n"
ON_CPU = ("--", "--backend", "cpu")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.launcher = [sys.executable, "-m", "tox"]
    project.env["TOX_DISABLED_EXTERNAL_PLUGINS"] = "planrun"
    project.write("toxfile.py", "from planrun.tox import *")
    project.write("tox.ini", OPT_IN)
    return project


def environments(project, *options):
    outcome = project.planrun("list", "--no-desc", *options)
    assert outcome.code == 0, outcome
    return sorted(outcome.stdout.split())


def test_it_is_inert_until_a_project_opts_in(project):
    write_plans(project)
    project.write("tox.ini", "[tox]\nenv_list = mine\n")
    assert environments(project) == ["mine"]
    assert "runner = virtualenv" in project.planrun("config", "-k", "runner").stdout


def test_each_plan_is_listed_and_a_broken_one_hides_none(project):
    write_plans(project)
    default, others = project.planrun("list").stdout.split("additional environments:")
    assert [line.split()[0] for line in default.splitlines() if "->" in line] == ["bad", "broken", "good"]
    assert "All is well" in default
    assert "elsewhere" in others


def test_it_exits_as_planrun_does_whatever_testenv_says(project):
    write_plans(project)
    project.write("tox.ini", OPT_IN + "[testenv]\nignore_outcome = true\ncommands_pre = no-such-program\n")
    assert project.planrun("-e", "bad", *ON_CPU).code == 1
    assert results(project, "bad").steps["wrong"]["repeat"].startswith("tox -e bad -- ")
    assert project.planrun("-e", "elsewhere", *ON_CPU).code == 2


@pytest.mark.portable
def test_from_a_subfolder_with_every_variable(project):
    variables = {"HIP_VISIBLE_DEVICES": "1", "ROCM_HOME": "rocm", "VSCMD_ARG_TGT_ARCH": "x64", "INCLUDE": "a;b"}
    script = f"import os; assert os.environ.items() >= {variables}.items() and '.tox' not in os.environ['PATH']"
    project.write(
        "plans/env.yaml", f"tags: [quick]\nchecks:\n  - run:\n    - {sys.executable}\n    - -c\n    - >\n      {script}"
    )
    (project.folder / "deep").mkdir()
    inside = Project(project.folder / "deep")
    inside.launcher, inside.env = project.launcher, project.env
    outcome = inside.planrun("run", "-m", "quick", *ON_CPU, env=variables)
    assert outcome.code == 0, outcome
    assert results(project, "env").report["exit_code"] == 0


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("tox.ini", OPT_IN + "[testenv:{good,lint}]\ncommands = mine", ["good", "lint", "planrun-good"]),
        ("tox.ini", OPT_IN + "env_list = good\n[testenv]\ncommands = mine", ["good", "planrun-good"]),
        ("tox.ini", OPT_IN + "env_list = a\n[testenv]\ncommands = good: mine", ["a", "good", "planrun-good"]),
        ("tox.ini", OPT_IN + "env_list = a, good\n[testenv]\ncommands = a: mine", ["a", "good"]),
        ("tox.ini", OPT_IN + "env_list = a\n[testenv]\ncommands = mine", ["a", "good"]),
        ("tox.toml", 'planrun_plans = "plans"\n[env.good]\ncommands = [["mine"]]', ["good", "planrun-good"]),
        ("pyproject.toml", '[tool.tox]\nplanrun_plans = "plans"', ["good"]),
    ],
)
def test_a_projects_own_environment_is_never_replaced(project, file, text, expected):
    write_plans(project, "good")
    (project.folder / "tox.ini").unlink()
    project.write(file, text)
    sections = project.planrun("config", "-e", "ALL", "-k", "commands").stdout.split("[testenv:")[1:]
    commands = dict(section.split("]", 1) for section in sections)
    assert sorted(commands) == expected
    assert "-m planrun run plans/good.yaml" in commands[expected[-1]]
    assert ("mine" in commands["good"]) is ("planrun-good" in expected)


def test_running_the_projects_own_points_to_the_plan(project):
    write_plans(project, "good")
    project.write("tox.ini", OPT_IN + "[testenv:good]\nskip_install = true\ncommands = python -c 'print(6 * 7)'")
    outcome = project.planrun("-e", "good", env={"VIRTUALENV_NO_SEED": "1"})
    assert "\n42\n" in outcome.stdout
    assert "good.yaml is `tox -e planrun-good`" in outcome.stdout


def test_no_plans_is_no_success(project):
    outcome = project.planrun()
    assert outcome.code != 0
    assert "there are no plans in" in outcome.text


@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_an_interrupt_lets_teardown_finish(project, interrupt):
    assert_teardown_survives(project, interrupt, "-e", "slow", *ON_CPU)


@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_so_does_the_death_of_the_tox_that_provisioned_this_one(project, interrupt):
    # Like that tox, the shell names the environment, waits for its child and passes no signal on.
    project.launcher = ["sh", "-c", 'TOX_ENV_NAME=.tox "$@"; exit $?', "sh", *project.launcher]
    assert_teardown_survives(project, interrupt, "-e", "slow", *ON_CPU)


def test_tox_neither_prints_nor_logs_a_secret(project):
    check = 'test "$OWN ${{ vars.own }}" = "$(cat expected)"'
    project.write("plans/p.yaml", f"secrets: [OWN, own]\nvars: {{own: ''}}\nchecks:\n  - run: {check}")
    project.write("plans/expected", "leak-env leak-var")
    env = {"OWN": "leak-env", "PIP_INDEX_URL": "https://me:leak@index.example/simple"}
    outcome = project.planrun("-e", "p", "--result-json", ".tox/result.json", *ON_CPU, "--var", "own=leak-var", env=env)
    written = "".join(file.read_text() for file in (project.folder / ".tox").rglob("*") if file.is_file())
    assert outcome.code == 0 and "1 passed" in written, outcome
    assert "leak" not in outcome.text + written
