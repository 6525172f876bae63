"""The `timeout` and the `env` that a plan, a part or an include gives to all its steps."""

import os
import sys

import pytest

import planrun


def test_the_nearest_timeout_wins(project):
    project.write("plain.yaml", "steps: [{id: a, run: x}, {id: b, run: x, timeout: 4}]")
    project.write("own.yaml", "{vars: {limit: 3}, timeout: '${{ vars.limit }}', steps: [{id: a, run: x}]}")
    plan = """
        timeout: 1m
        checks:
          - {id: plan, include: plain.yaml}
          - {id: include, include: plain.yaml, timeout: 2}
          - {id: part, include: own.yaml, timeout: 2}
        """
    steps = planrun.load(project.write("plan.yaml", plan)).steps
    timeouts = {step.id: step.settings["timeout"] for step in steps}
    assert timeouts == {"plan/a": 60, "plan/b": 4, "include/a": 2, "include/b": 4, "part/a": 3}


def test_a_plans_timeout_ends_a_step(project):
    outcome = project.run("{timeout: 0.2, checks: [{id: slow, run: sleep 60}, {id: own, run: sleep 0.4, timeout: 60}]}")
    assert outcome.red == ["slow"] and "timed out" in outcome.steps["slow"]["message"]


def test_steps_start_from_the_plans_env(project):
    project.write(
        "part.yaml", "{env: {B: part}, steps: [{id: part, run: test $A$B$C = includepartstep, env: {C: step}}]}"
    )
    plan = """
        let: {word: "${{ backend }}"}
        env: {A: plan, B: plan, LIST: "${{ vars.word }}:${{ env.LIST }}", API_TOKEN: hunter2-hunter2}
        checks:
          - {id: plain, run: 'test "$A $LIST ${{ env.LIST }}" = "plan cpu:host cpu:host"'}
          - {id: own, run: test $A$B = ownplan, env: {A: own}}
          - {id: change, set_env: {set: {A: changed}, prepend: {LIST: first}}}
          - {id: later, needs: change, run: 'test "$A $LIST" = "changed first:cpu:host"'}
          - {include: part.yaml, env: {A: include, B: include, C: include}}
          - {id: secret, run: echo $API_TOKEN; false}
        teardown: [{id: last, run: test $A = plan}]
        """
    outcome = project.run(plan, env={"A": "host", "LIST": "host"})
    assert outcome.red == ["secret"] and "skipped" not in outcome.statuses.values(), outcome
    shown = project.run(plan, "--dry-run", env={"LIST": "host"}).text
    assert "env: {A: plan, B: plan, LIST: cpu:host," in shown and "plan cpu:host" in shown
    assert "hunter2" not in outcome.log("secret") + outcome.text + shown


def test_the_plans_path_cannot_hide_the_interpreter_under_test(project):
    plan = "env: {PATH: '/lab:${{ env.PATH }}'}\nchecks: [{id: a, run: echo $PATH}]"
    path = project.run(plan, "--use-python", sys.executable).log("a").splitlines()[-1].split(":")
    assert path[0] == os.path.dirname(sys.executable) and "/lab" in path


def test_a_timeout_from_the_environment_does_not_make_rows_rivals(project):
    plan = """
        timeout: ${{ env.LIMIT || '5m' }}
        setup: [venv: {}, {matrix: {wanted: [a, %s]}, pip: {packages: ["${{ matrix.wanted }}"]}}]
        checks: [{matrix: {wanted: [a]}, run: x}]
        """
    assert planrun.load(project.write("plan.yaml", plan % "b")).steps
    with pytest.raises(planrun.PlanError, match="puts a into the same venv"):
        planrun.load(project.write("plan.yaml", plan % "a==1"))


ERRORS = {
    "timeout: soon\nchecks: [{run: x, timeout: 1}]": "1:10: expected a duration",
    "env: {A: [1]}\nchecks: [run: x]": "1:10: expected text",
    "env: {A: '${{ vars.a }}'}\nchecks: [run: x]": "1:10: unknown var 'a'",
    "env: {A: '${{ steps.a.b }}'}\nchecks: [{id: a, run: x}]": "1:10: .* cannot use steps.a.b",
    "env: {A: '${{ python }}'}\nchecks: [run: x]": "1:10: .* cannot use python",
    "timeout: '${{ steps.a.b }}'\nchecks: [{id: a, run: x}]": "1:10: 'a' does not come before",
}


@pytest.mark.parametrize("plan", ERRORS)
def test_a_mistake_is_told_at_its_place(project, plan):
    with pytest.raises(planrun.PlanError, match=f"plan.yaml:{ERRORS[plan]}"):
        planrun.load(project.write("plan.yaml", plan))
