"""Rows of matrices pair up, and a step whose environment would depend on their order is refused."""

import sys

import pytest

import planrun

ROWS = "matrix: {v: [a, b]}"
VENVS = f"{{id: env, {ROWS}, venv: {{}}}}"
MODES = f"{{id: env, {ROWS}, set_env: {{set: {{MODE: '${{{{ matrix.v }}}}'}}}}}}"
PINS = f"{{id: pin, {ROWS}, pip: {{packages: 'six===${{{{ matrix.v }}}}'}}}}"
TWO = "inherits two venvs"


def load(project, plan):
    project.write("part.yaml", "steps: [{id: env, venv: {}}, {id: test, needs: env, run: x}]")
    return planrun.load(project.write("plan.yaml", plan))


@pytest.mark.parametrize(
    ("plan", "error"),
    [
        (f"setup: [{VENVS}]\nchecks: [run: x]", r'two venvs.*`matrix` of env.*needs: "env\[v=a\]"'),
        (f"setup: [{VENVS}, pip: {{packages: six}}]", TWO),
        (f"setup: [{VENVS}]\nteardown: [run: x]", TWO),
        (f"checks: [{VENVS}, {{needs: env, matrix: {{other: [a, b]}}, run: x}}]", TWO),
        (f"checks: [{VENVS}, {{needs: env, matrix: {{v: [c]}}, run: x}}]", TWO),
        ("checks: [{id: a, venv: {}}, {id: b, venv: {}}, {needs: [a, b], run: x}]", "Need only one"),
        ("checks: [{id: a, needs: b, venv: {}}, {id: b, venv: {}}, {needs: a, run: x}]", "Move a below b"),
        (f"checks: [{{id: row, {ROWS}, include: part.yaml}}, {{needs: row/test, run: x}}]", TWO),
        (f"setup: [{VENVS}]\nchecks: [{{matrix: {{v: [a, c]}}, run: x}}]", "no venv was made for v=c"),
        (f"setup: [{VENVS[:-1]}, when: {{matrix.v: a}}}}]\nchecks: [{{{ROWS}, run: x}}]", "no venv was made for v=b"),
        (f"setup: [{MODES}]\nchecks: [run: x]", "inherits MODE from both"),
        (f"setup: [venv: {{}}, {PINS}]\nchecks: [run: x]", "inherits six from both"),
        (f"setup: [venv: {{}}, {PINS}]\nchecks: [{{{ROWS}, run: x}}]", "puts six into the same venv"),
        (f"setup: [venv: {{}}, {PINS[:-1]}, when: {{os: linux}}}}]\nchecks: [{{{ROWS}, run: x}}]", "puts six into"),
        (f"setup: [venv: {{}}]\nchecks: [{PINS}, {{needs: pin, {ROWS}, run: x}}]", "puts six into the same venv"),
    ],
)
def test_a_step_without_one_environment_is_refused(project, plan, error):
    with pytest.raises(planrun.PlanError, match=error):
        load(project, plan)


@pytest.mark.parametrize(
    "plan",
    [
        f"setup: [{VENVS}, {PINS}]\nchecks: [{{{ROWS}, run: x}}]\nteardown: [{{{ROWS}, run: x}}]",
        f"setup: [{VENVS}]\nchecks: [{{id: one, needs: 'env[v=a]', run: x}}, {{needs: one, run: x}}]",
        f"setup: [{VENVS[:-1]}, when: {{matrix.v: a}}}}]\nchecks: [run: x]",
        "setup: [venv: {}, venv: {}]\nchecks: [{id: own, venv: {}}, {needs: own, run: x}]",
        f"checks: [{{id: row, {ROWS}, include: part.yaml}}, {{id: v, needs: row, venv: {{}}}}, {{needs: v, run: x}}]",
        f"setup: [venv: {{}}, {{{ROWS}, pip: {{packages: '${{{{ matrix.v }}}}'}}}}]\nchecks: [{{{ROWS}, run: x}}]",
        "checks: [{id: a, set_env: {set: {X: a}}}, {id: b, set_env: {set: {X: b}}}, {needs: [a, b], run: x}]",
    ],
)
def test_one_that_has_is_not(project, plan):
    assert load(project, plan).steps


@pytest.mark.slow
def test_each_row_runs_in_its_own_venv(project):
    outcome = project.run("""
        x-rows: &rows {matrix: {v: [a, b]}}
        x-check: &check {<<: *rows, run: 'test "$(which python)" = ${{ steps.env.python }}'}
        setup:
          - {id: env, <<: *rows, venv: {}, unless: {env.UNSET: {set: true}}}
        checks:
          - {id: direct, <<: *check}
          - {id: chained, <<: *check, needs: direct}
          - {id: both, run: "true"}
        teardown:
          - {id: bye, <<: *check}
        """)
    assert (outcome.red, set(outcome.statuses.values())) == (["both"], {"passed", "error"}), outcome
    assert "two venvs, env[v=a] and env[v=b]" in outcome.steps["both"]["message"]


def test_rows_pair_up_in_their_variables_and_their_failures(project):
    project.write("mode.sh", "export MODE=$1 SAME=same")
    outcome = project.run("""
        x-rows: &rows {matrix: {v: [a, b]}}
        checks:
          - {id: env, <<: *rows, activate: {script: mode.sh, args: "${{ matrix.v }}"}}
          - {id: test, <<: *rows, needs: env, run: "test $MODE$SAME = ${{ matrix.v }}same"}
          - {id: summary, needs: test, run: "true"}
          - {id: both, needs: env, run: "true"}
          - {id: build, <<: *rows, run: "test ${{ matrix.v }} = a"}
          - {id: use, <<: *rows, needs: build, run: "true"}
        """)
    others = {name: status for name, status in outcome.statuses.items() if status != "passed"}
    assert others == {"both": "error", "build[v=b]": "failed", "use[v=b]": "blocked"}


def test_use_python_stands_for_one_row_only(project):
    plan = """
        setup: [{id: env, matrix: {python: ["3.10", "3.12"]}, venv: {python: "${{ matrix.python }}"}}]
        checks: [{id: test, matrix: {python: ["3.10", "3.12"]}, run: "true"}]
        """
    outcome = project.run(plan, "--use-python", sys.executable)
    assert outcome.code == 2 and "choose one row's checks with -k" in outcome.text
    assert project.run(plan, "--use-python", sys.executable, "-k", "test[python=3.12]").code == 0
