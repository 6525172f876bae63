"""What teardown sees of the run's verdict."""

import signal
import time

import pytest

import planrun

TEARDOWN = """
teardown:
  - {id: first, run: "test -z ${{ env.BREAK }}"}
  - {id: on-red, when: {run.status: failed}, run: "true"}
  - id: tell
    run: printf '%s|%s|%s' ${{ run.status }} ${{ run.red_steps }} ${{ run.reason }} > told
"""
GOOD = "{id: good, run: 'true'}"


def told(project, outcome):
    status, *rest = (project.folder / "told").read_text().split("|")
    assert status == ("failed" if outcome.code else "passed"), outcome
    assert outcome.statuses["on-red"] == ("passed" if outcome.code else "skipped")
    return rest


@pytest.mark.parametrize(
    ("checks", "red", "reason"),
    [
        (GOOD + ", {id: known, run: 'false', xfail: a bug}", "", ""),
        (
            "{id: a, run: 'false'}, {id: b, needs: a, run: 'true'}, {id: c, run: 'false'}",
            "a, c",
            "a: exited with code 1",
        ),
        ("{id: '$(touch x); *', run: 'true', xfail: a bug}", "$(touch x); *", "passed, but was expected to fail"),
        ("{run: 'true', when: {backend: xpu}}", "", "no check passed"),
        ("{id: a, matrix: {api_token: [hunter2-hunter2]}, run: 'false'}", "a[api_token=***]", "exited"),
    ],
)
def test_teardown_sees_the_verdict(project, checks, red, reason):
    steps, why = told(project, project.run(f"checks: [{checks}]{TEARDOWN}"))
    assert steps == red and reason in why and bool(why) == bool(reason) and "hunter2" not in why


def test_no_failure_is_too_long_or_too_odd_to_be_passed_on(project):
    many = f"{{id: many, matrix: {{n: {list(range(60))}}}, require: {{backend: xpu}}, run: 'true'}}"
    steps, why = told(project, project.run(f"checks: [{{id: odd, python: 'raise OSError(chr(0))'}}, {many}]{TEARDOWN}"))
    assert steps.endswith(", many[n=48] and 11 more") and why == "odd: OSError: ?"


def test_an_earlier_teardown_step_counts(project):
    assert told(project, project.run(f"checks: [{GOOD}]{TEARDOWN}", env={"BREAK": "1"}))[0] == "first"


def test_a_server_that_died_counts_while_teardown_still_needs_it(project):
    checks = """
checks:
  - {id: server, run: "echo up; until test -e stop; do sleep 0.02; done; exit 3", background: {ready: {stdout: up}}}
  - {id: client, needs: server, run: "touch stop; sleep 1"}
"""
    outcome = project.run(checks + TEARDOWN.lstrip() + "  - {id: last, needs: server, run: 'true'}")
    assert told(project, outcome)[0] == "server"


def test_an_interrupted_run_has_failed(project):
    checks = f"checks: [{GOOD}, {{needs: good, run: 'touch began; sleep 60'}}]"
    process = project.start("run", project.write("plan.yaml", checks + TEARDOWN), "--out", "out", "--backend", "cpu")
    while not (project.folder / "began").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert told(project, project.finish(process))[1] == "the run was interrupted"


def test_a_dry_run_leaves_it_open(project):
    outcome = project.run(f"checks: [{GOOD}]{TEARDOWN}", "--dry-run")
    assert "its condition is decided when it starts" in outcome.stdout and "<run.red_steps>" in outcome.stdout, outcome


ERRORS = {
    "checks: [{id: a, run: 'x ${{ run.status }}'}]": "1:23: run.status is known only in `teardown`, and 'a' runs",
    "let: {a: '${{ run.reason }}'}\nsetup: [{run: x, when: {vars.a: ''}}]": "1:10: run.reason is known only in",
    "teardown: [{run: x, when: {run.status: red}}]": "1:40: run.status is never 'red'; .* passed, failed",
}


@pytest.mark.parametrize("plan", ERRORS)
def test_a_mistake_is_told_at_its_place(project, plan):
    with pytest.raises(planrun.PlanError, match=f"plan.yaml:{ERRORS[plan]}"):
        planrun.load(project.write("plan.yaml", plan))
