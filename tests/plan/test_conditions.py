"""Numbers, versions and flags in conditions."""

import json

import pytest

import planrun
from planrun.plan.resolver import Resolver, reason_to_skip

AMBIGUOUS = "may compare numbers or versions"


def load(project, step, **top):
    return planrun.load(project.write("plan.yaml", json.dumps({**top, "checks": [{"run": ["true"], **step}]})))


def holds(project, reference, value, wanted):
    """Decide a condition on a var or on the environment."""
    variables = {"limit": "0.5", reference.partition(".")[2]: value}
    plan = load(project, {"when": {reference: wanted}}, vars=variables)
    return reason_to_skip(plan.steps[0], Resolver(lambda reference, scope: value)) is None


@pytest.mark.parametrize(
    ("reference", "value", "wanted", "answer"),
    [
        ("vars.x", "0.15", {"min": 0.9}, False),
        ("env.x", "0.95", {"min": 0.9}, True),
        ("vars.x", "0.9", {"min": 0.9, "max": 0.9}, True),
        ("vars.x", "1e-3", {"max": "1e-2"}, True),
        ("vars.x", "-2", {"max": -3}, False),
        ("vars.x", "0.4", {"min": "${{ vars.limit }}"}, False),
        ("vars.x", ["1", "7"], {"max": 5}, False),
        ("env.x", "", {"max": 5}, False),
        ("env.x", "", ">=2.9", False),
        ("env.x", "3.10", {"version": ">=3.9"}, True),
        ("env.x", "3.10.13", {"version": "3.1"}, False),
        ("env.x", "0.15", ">=0.9.0", True),
        ("env.x", "2.13.0a0+rocm10", ">=2.9", True),
        ("env.TORCH_VERSION", "2.10", ">=2.9", True),
        ("vars.x", "3.10", ">=3.11", False),
        ("vars.python", "3.9", ">=3.10", False),
        ("env.ROCM", "6.4", ">=6.2", True),
        ("env.x", "8", ">=2", True),
        ("env.x", "23.9 GB", ">=16", True),
        ("vars.x", "latest", [">=2.9", "latest"], True),
        ("env.x", "", "?*", False),
        ("env.x", "", {"set": True}, False),
        ("vars.x", "yes", True, True),
        ("env.x", "0", False, True),
    ],
)
def test_a_range_compares_versions_and_bounds_compare_numbers(project, reference, value, wanted, answer):
    assert holds(project, reference, value, wanted) == answer


@pytest.mark.parametrize(
    ("reference", "value", "wanted", "error"),
    [
        ("vars.x", "0.15", ">=0.9", AMBIGUOUS),
        ("vars.x", "0.5", ">=0.25", AMBIGUOUS),
        ("vars.x", "1e-3", ">=1", AMBIGUOUS),
        ("vars.x", "0.15%", ">0.1,<0.2", AMBIGUOUS),
        ("vars.x", "1,050", "<5", AMBIGUOUS),
        ("vars.conversion", "0.15", ">=0.9", AMBIGUOUS),
        ("env.x", "0.95", ">=0.9", AMBIGUOUS),
        ("env.x", "n/a", "<2", "cannot be compared with"),
        ("env.x", "latest", {"version": ">=2"}, "cannot be compared with"),
        ("env.x", "nan", {"max": 5}, "not a number"),
        ("env.x", "2.13.0", {"min": 2}, "for a version write"),
        ("vars.version", "3.10", {"min": 3.9}, "3.10 is below 3.9"),
        ("env.x", "1", {"min": 2, "max": 1}, "no number fits"),
        ("env.x", "1", {"min": "high"}, "expected a number, not 'high'"),
        ("env.x", "1", {"version": "new"}, "expected a version range"),
        ("env.x", "a", "*", "write {set: true}"),
        ("env.x", "a", ["a", "**"], "write {set: true}"),
        ("vars.x", False, "ture", "true or false, and never 'ture'"),
        ("vars.x", False, {"set": True}, "is true or false, so write"),
    ],
)
def test_a_test_that_may_be_misread_or_has_no_answer_is_an_error(project, reference, value, wanted, error):
    with pytest.raises(planrun.PlanError, match=error):
        holds(project, reference, value, wanted)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ({"unless": {"vars.accuracy": ">=0.9"}}, AMBIGUOUS),
        ({"require": {"vars.accuracy": ">=0.9"}}, AMBIGUOUS),
        ({"name": "${{ vars.grade }}"}, AMBIGUOUS),
        ({"when": {"vars.precision": "fp61"}}, "never 'fp61'; did you mean 'fp16'"),
        ({"matrix": {"amp": [True, False]}, "when": {"matrix.amp": "ture"}}, "never 'ture'"),
    ],
)
def test_what_the_plan_holds_is_refused_when_it_loads(project, step, error):
    grade = {"cases": [{"when": {"vars.accuracy": ">=0.9"}, "value": "good"}, {"value": "bad"}]}
    variables = {"accuracy": 0.15, "grade": grade, "precision": "fp16"}
    with pytest.raises(planrun.PlanError, match=error):
        load(project, step, vars=variables, choices={"precision": ["fp16", "fp32"]})


def test_an_output_is_judged_when_the_step_starts(project):
    outcome = project.run("""
        vars: {only: "*"}
        checks:
          - {id: eval, run: echo accuracy 0.15, outputs: {accuracy: {pattern: 'accuracy {number}'}}}
          - {id: range, needs: eval, require: {steps.eval.accuracy: ">=0.9"}, run: "true"}
          - {id: min, needs: eval, require: {steps.eval.accuracy: {min: 0.9}}, run: "true"}
          - {id: max, needs: eval, require: {steps.eval.accuracy: {max: 0.9}}, run: "true"}
          - {id: filter, require: {gpu.arch: "${{ vars.only }}", gpu.count: "<2"}, run: "true"}
        """)
    assert outcome.red == ["range", "min"]
    assert [outcome.statuses[name] for name in ("range", "max", "filter")] == ["error", "passed", "passed"]
    assert '{version: ">=0.9"}' in outcome.steps["range"]["message"]
