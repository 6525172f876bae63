"""What is refused in a `library` step, and the tables that it reads."""

import pytest

from planrun.backends import BACKENDS
from planrun.diagnosis.switches import switches
from planrun.resources import shipped_plans_dir
from planrun.steps.libraries.faults import _shipped

RIGHT = {"name": "f", "call": "x.exp()", "sizes": {"n": {"max": 99}}, "args": {"x": ["n"]}}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"call": "y.exp()"}, "f: `call` uses the unknown name 'y'"),
        ({"args": {"x": ["m"]}}, "'m' is neither a number nor arithmetic"),
        ({"args": {"n": [3], "x": ["n"]}}, "'n' is named more than once"),
        ({"args": {"x": {"shape": ["n"], "fill": "randm"}}}, "did you mean"),
        ({"sizes": {"n": {"max": 5, "repeats": True}}}, "'n' repeats 7 rows"),
        ({"sizes": {"n": {"max": 5, "multiple_of": 8}}}, "no value of the size 'n'"),
        ({"choices": {"mode": ["a"]}, "cost": "mode * 2"}, "'mode * 2' is neither"),
        ({"choices": {name: list(range(11)) for name in "abcd"}}, "more than 10,000 combinations"),
        ({"workarounds": "no-cudn"}, "there is no switch 'no-cudn'; did you mean 'no-cudnn'"),
        ({"slack": {"float31": 2}}, "float31"),
    ],
)
def test_a_mistake_in_an_operator_is_named(project, keys, problem):
    outcome = project.validate(f"checks: [library: {{name: l, operators: [{RIGHT | keys}]}}]")
    assert outcome.code == 2 and problem in outcome.text and "plan.yaml:1" in outcome.text, outcome


@pytest.mark.parametrize(
    ("known", "problem"), [("operator: g, where: n > 1", "names 'g'"), ("operator: f, where: m > 1", "name 'm'")]
)
def test_a_known_fault_must_be_about_the_step(project, known, problem):
    outcome = project.validate(f"checks: [library: {{name: l, operators: [{RIGHT}], known: [{{{known}, link: x}}]}}]")
    assert outcome.code == 2 and problem in outcome.text, outcome


def test_each_switch_is_python_or_variables_for_real_backends():
    for name, switch in switches().items():
        compile(switch.code, name, "exec")
        assert switch.shown and set(switch.backends) <= set(BACKENDS), name
        assert all(isinstance(value, str) for value in switch.env.values()), name


def test_each_known_fault_names_a_shipped_operator_and_its_sizes():
    areas = [path.read_text() for path in (shipped_plans_dir() / "parts/libraries").glob("*.yaml")]
    for known in _shipped():
        names = set(compile(known["where"], "where", "eval").co_names)
        names -= {"backend", "arch", "library", "message", "case", "dtype", "startswith"}
        own = [area for area in areas if f"name: {known['operator']}" in area]
        assert any(all(f"{name}:" in area for name in names) for area in own), known
