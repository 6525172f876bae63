import sys

import pytest

from planrun.cli.init import NOXFILE
from tests.fronts.launching import INTERRUPTS, assert_teardown_survives, listed_sessions, results, write_plans
from tests.support import Project

pytestmark = pytest.mark.slow
ON_CPU = ("--", "--backend", "cpu")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.launcher = [sys.executable, "-m", "nox"]
    project.write("noxfile.py", NOXFILE)
    return project


def test_each_plan_is_listed_and_a_broken_one_hides_none(project):
    write_plans(project)
    project.write("plans/parts/part.yaml", "steps: []")
    lines = project.planrun("-l").stdout.splitlines()
    assert sorted(" ".join(line.split()[:2]) for line in lines if " -> " in line) == [
        "* bad",
        "* broken",
        "* good",
        "- elsewhere",
    ]
    good = listed_sessions(project)["good"]
    assert (good["description"], good["tags"]) == ("All is well", ["quick", "nightly"])


def test_each_session_has_its_own_verdict(project):
    write_plans(project)
    outcome = project.planrun(*ON_CPU)
    assert outcome.code == 1
    assert "plans/broken.yaml:" in outcome.text
    assert results(project, "good").report["exit_code"] == 0
    assert results(project, "bad").steps["wrong"]["repeat"].startswith("nox -s bad -- ")
    assert not (project.folder / "test-results/elsewhere").exists()


@pytest.mark.portable
def test_a_tag_selects_plans(project):
    write_plans(project)
    assert project.planrun("-t", "quick", *ON_CPU).code == 0
    assert results(project, "good").statuses == {"prepare": "passed", "hello": "passed"}


@pytest.mark.parametrize("arguments", [("-s", "elsewhere", *ON_CPU), ("-s", "good", "--", "--no-such-option")])
def test_bad_usage_fails_the_session(project, arguments):
    write_plans(project)
    outcome = project.planrun(*arguments)
    assert outcome.code == 1
    assert "planrun exited with code 2" in outcome.stderr


def test_install_only_runs_set_up_alone(project):
    write_plans(project, "good")
    assert project.planrun("--install-only", *ON_CPU).code == 0
    statuses = results(project, "good").statuses
    assert [name for name in statuses if statuses[name] == "passed"] == ["prepare"]


def test_reuse_is_passed_on(project):
    project.write("plans/p.yaml", "setup: [{id: venv, venv: {}}]\nchecks: [python: pass]")
    for options, reused in (((), False), (("-r",), True)):
        assert project.planrun(*options, *ON_CPU).code == 0
        assert results(project, "p").steps["venv"]["message"].endswith("reused") is reused


def test_names_do_not_collide(project):
    write_plans(project, "good")
    project.write("plans/one.yaml", "name: my plan\nchecks: [run: echo]")
    project.write("plans/two.yaml", "name: my plan\nchecks: [run: echo]")
    project.write("noxfile.py", f"import nox\n@nox.session\ndef good(session): 'Mine'\n{NOXFILE}")
    sessions = listed_sessions(project)
    assert list(sessions) == ["good", "planrun-good", "my-plan", "my-plan_2"]
    assert sessions["good"]["description"] == "Mine"


def test_no_plans_is_no_success(project):
    outcome = project.planrun()
    assert outcome.code == 1
    assert "there are no plans in" in outcome.stderr


@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_an_interrupt_lets_teardown_finish_and_starts_no_other_session(project, interrupt):
    write_plans(project, "good")
    outcome = assert_teardown_survives(project, interrupt, "-s", "slow", "good", *ON_CPU)
    assert outcome.code == 130
    assert not (project.folder / "test-results/good").exists()
