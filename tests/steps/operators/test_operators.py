"""`operators` on torch's real table."""

import sys

import pytest

from tests.steps.crosscheck.staging import staging

pytestmark = pytest.mark.slow


def cases_of(outcome, step="operators"):
    return {case["name"]: case for case in outcome.steps[step]["cases"]}


def test_the_shipped_plan_is_green_on_the_whole_table(project):
    words = ["--out", "out", "--backend", "cpu", "--use-python", sys.executable, "--var", "samples=2"]
    outcome = project.planrun("run", "operators", *words)
    assert outcome.code == 0
    cases = cases_of(outcome)
    assert sum(case["status"] == "passed" for case in cases.values()) > 600
    assert (cases["linalg.svd"]["status"], cases["view"]["status"]) == ("passed", "skipped")


def test_a_crash_costs_one_operator_and_expected_failures_work_as_for_a_suite(project):
    plan = """
        checks:
          - id: operators
            env: {PYTHONPATH: "${{ env.STAGED }}"}
            operators:
              only: [cosh, asinh, sin, cos, topk, matrix_exp, erf]
              samples: 12
              xfail: [matrix_exp, cos, {pattern: erf, flaky: true}]
    """
    outcome = project.run_with_torch(plan, env={"STAGED": staging(project, "crash", "missing", "slightly-topk")})
    cases = cases_of(outcome)
    statuses = {name: case["status"] for name, case in cases.items()}
    red = {"cosh": "failed", "asinh": "failed", "topk": "failed", "cos": "xpassed"}
    assert statuses == {**red, "sin": "passed", "erf": "passed", "matrix_exp": "xfailed"}
    assert "SIGABRT" in cases["cosh"]["message"]
    assert cases["asinh"]["message"].startswith("it is missing in float16: NotImplementedError")
    assert "topk.py needs only torch" in cases["topk"]["details"]
    assert outcome.steps["operators"]["message"].startswith("topk: the result is off by up to ")


def test_a_table_that_cannot_be_loaded_is_one_error(project):
    project.write("hidden/expecttest.py", "import expecttest_is_not_installed")
    plan = 'checks: [{id: operators, env: {PYTHONPATH: "${{ plan_dir }}/hidden"}, operators: {}}]'
    outcome = project.run_with_torch(plan)
    assert outcome.red_cases == ["operators"]
    assert "keeps its table of operators private, and it cannot be loaded: ModuleNotFoundError" in outcome.stdout


def test_a_glob_that_matches_nothing_is_an_error(project):
    outcome = project.run_with_torch("checks: [{id: operators, operators: {only: linalg.svg}}]")
    assert outcome.steps["operators"]["message"] == "no operator of torch's table matches linalg.svg"
