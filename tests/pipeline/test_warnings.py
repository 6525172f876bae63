"""A warning shows everywhere and changes no verdict, until --strict."""

import pytest

PLAN = """
secrets: [TOKEN]
checks:
  - {id: sound, run: "true"}
  - {id: doubtful, needs: sound, doubt: the fan of hunter2-hunter2 is slow}
"""
KIND = """
import planrun
KIND = planrun.StepKind("doubt", {"type": "string"}, lambda step: step.warn(step.value))
"""


@pytest.fixture(autouse=True)
def doubting_kind(project):
    project.fresh = True  # a process reads its entry points once
    project.write("doubt.py", KIND)
    project.write("doubt-1.dist-info/METADATA", "Name: doubt\nVersion: 1")
    project.write("doubt-1.dist-info/entry_points.txt", "[planrun.steps]\ndoubt = doubt:KIND")


@pytest.mark.slow
def test_a_warning_is_told_once_and_is_in_every_report(project):
    start = "plan.yaml:4: warning: "
    summary = project.folder / "summary.md"
    outcome = project.run(PLAN, env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    [warning] = outcome.report["warnings"]
    assert (outcome.code, outcome.stderr) == (0, warning + "\n")
    assert warning.startswith(start)
    assert outcome.stdout.endswith("; 1 warning\n")
    assert "::warning " in outcome.stdout
    assert warning in outcome.report["notices"]
    assert warning in outcome.junit.find(".//property[@name='notice']").get("value")
    assert "warning" in summary.read_text()
    assert start in (outcome.out / "report.html").read_text()
    assert warning in project.planrun("merge", "out", "--out", "merged").stdout


def test_strict_makes_an_error_of_the_step_that_warns(project):
    outcome = project.run(PLAN + "teardown: [{id: tell, run: 'true', require: {run.status: failed}}]", "--strict")
    assert (outcome.code, outcome.statuses) == (1, {"sound": "passed", "doubtful": "error", "tell": "passed"})
    assert "--strict" in outcome.steps["doubtful"]["repeat"]


def test_a_warning_shows_no_secret(project):
    outcome = project.run(PLAN, env={"TOKEN": "hunter2-hunter2"})
    assert outcome.report["warnings"]
    assert "hunter2" not in outcome.text + (outcome.out / "report.json").read_text()
