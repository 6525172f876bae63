"""Text from outside the plan never becomes Python source."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import planrun
from planrun.plan.references import Script, Unresolvable
from planrun.plan.source import Foreign, as_source, joined

CODE = "x); import os; os.getcwd("


def filled(template, value):
    return as_source(Script(tuple(template.split("@")), (value,)))


@given(
    st.text("a '\"\\{}#\n\ré"), st.sampled_from(["'@'", '"""@"""', "f'{\"\"}@'", "'' '@' # it's", "('' # it's\n'@')"])
)
def test_a_value_in_a_string_arrives_as_it_is(value, template):
    assert eval(filled(template, Foreign(value))) == value
    nested = joined(Script(tuple(template.split("@")), (Foreign(value),)))
    assert eval(filled("(@\n)", nested)) == value


@pytest.mark.parametrize("value", ["3", "-1e-3", "torch.float16", ""])
def test_a_number_or_a_name_may_be_code(value):
    assert filled("f('a', @)", Foreign(value)) == f"f('a', {value})"


@pytest.mark.parametrize("template", ["f(@)", "f('a' @)", "f'{@}'", "# it's\nf(@)", "r'@'"])
def test_other_text_may_not(template):
    with pytest.raises(Unresolvable):
        filled(template, Foreign("'" + CODE))


def test_a_comment_and_a_raw_string_keep_their_text():
    assert filled("# @", Foreign("a\nb()")) == "# a b()"
    assert eval(filled("r'@'", Foreign(r"C:\new"))) == r"C:\new"


@pytest.mark.parametrize("key", ["code", "call"])
def test_a_plan_may_assemble_source_and_var_may_not(project, key):
    step = {"matrix": {"n": "${{ vars.all }}"}, "function": {"code": "", "call": "1", key: "${{ matrix.n }}"}}
    plan = {"vars": {"n": "1 + 2", "all": ["abs(${{ vars.n }})"]}, "checks": [step]}
    path = project.write("plan.yaml", json.dumps(plan))
    assert planrun.load(path).steps[0].settings["function"][key] == "abs(1 + 2)"
    assert planrun.load(path, {"n": "7"}).steps[0].settings["function"][key] == "abs(7)"
    with pytest.raises(planrun.PlanError, match="would be run as Python"):
        planrun.load(path, {"n": CODE})
