"""Whatever the graph and -j, statuses and environments are those of a simple model."""

import time

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import planrun
from planrun.engine.inheritance import Contribution, Inheritance
from planrun.host.environment import Environment
from planrun.pipeline import plans

pytestmark = pytest.mark.slow


def mark(step):
    """Sets its own variable, overwrites a common one, and tells what it saw."""
    time.sleep(step.value["milliseconds"] / 1000)
    step.outputs["seen"] = ",".join(sorted(name for name in step.env if name.startswith("MARK_")))
    step.outputs["last"] = step.env.get("LAST", "")
    step.export(planrun.EnvChange(set={f"MARK_{step.id}": "1", "LAST": step.id}))
    if step.value["fails"]:
        raise planrun.StepFailed("as asked")


SCHEMA = {"type": "object", "properties": {"milliseconds": {"type": "integer"}, "fails": {"type": "boolean"}}}
KINDS = {"mark": planrun.StepKind("mark", SCHEMA, mark)}


@st.composite
def graphs(draw):
    """Steps as (id, fate, needs, milliseconds), where `needs` may point forwards in the plan."""
    names = [f"S{number}" for number in range(draw(st.integers(1, 9)))]
    steps = [
        (
            name,
            draw(st.sampled_from(["pass", "pass", "pass", "fail", "skip", "xfail"])),
            draw(st.lists(st.sampled_from(names[:index]), unique=True, max_size=3)) if index else [],
            draw(st.integers(0, 4)),
        )
        for index, name in enumerate(names)
    ]
    return draw(st.permutations(steps))


def model(steps):
    order = [name for name, *_ in steps]
    ancestors, statuses, outputs = {}, {}, {}
    for name, fate, needs, _ in sorted(steps):
        ancestors[name] = set(needs).union(*(ancestors[need] for need in needs))
        before = {statuses[ancestor] for ancestor in ancestors[name]}
        if fate != "skip" and "failed" in before:
            statuses[name] = "blocked"
        elif fate == "skip" or "xfailed" in before:
            statuses[name] = "skipped"
        else:
            statuses[name] = {"pass": "passed", "fail": "failed", "xfail": "xfailed"}[fate]
            givers = sorted((other for other in ancestors[name] if statuses[other] == "passed"), key=order.index)
            outputs[name] = {
                "seen": ",".join(f"MARK_{other}" for other in sorted(givers)),
                "last": "".join(givers[-1:]),
            }
    return [(name, statuses[name], outputs.get(name, {})) for name in order]


@settings(max_examples=60)
@given(steps=graphs(), jobs=st.integers(1, 6))
def test_any_graph_and_jobs_give_the_models_result(tmp_path, monkeypatch, steps, jobs):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plans, "kinds", lambda: KINDS)
    checks = [
        {"id": name, "needs": needs, "mark": {"milliseconds": milliseconds, "fails": "fail" in fate}}
        | ({"when": {"backend": "rocm"}} if fate == "skip" else {"xfail": "known"} if fate == "xfail" else {})
        for name, fate, needs, milliseconds in steps
    ]
    (tmp_path / "plan.yaml").write_text(yaml.safe_dump({"checks": checks}))
    report = planrun.run("plan.yaml", backend="cpu", jobs=jobs, quiet=True)
    assert [(step.id, step.status.value, step.outputs) for step in report.steps] == model(steps)


CHANGES = st.builds(
    planrun.EnvChange,
    set=st.dictionaries(st.sampled_from("AB"), st.sampled_from("xyz"), max_size=1),
    prepend=st.dictionaries(st.sampled_from("AB"), st.lists(st.sampled_from("xyz"), max_size=1), max_size=1),
    append=st.dictionaries(st.sampled_from("AB"), st.lists(st.sampled_from("xyz"), max_size=1), max_size=1),
    unset=st.lists(st.sampled_from("AB"), max_size=1),
)


@settings(max_examples=300)
@given(steps=graphs(), data=st.data())
def test_the_shortcuts_give_what_applying_every_ancestor_in_plan_order_would(steps, data):
    order = [name for name, *_ in steps]
    inheritance, passed_on, ancestors, own = Inheritance(Environment({"A": "w"})), {}, {}, {}
    for name, _, needs, _ in sorted(steps):
        own[name] = Contribution(order.index(name), [data.draw(CHANGES)], data.draw(st.sampled_from([None, name])))
        ancestors[name] = {name}.union(*(ancestors[need] for need in needs))
        passed_on[name] = inheritance.extended(inheritance.joined([passed_on[need] for need in needs]), own[name])
        env, python = Environment({"A": "w"}), None
        for ancestor in sorted(ancestors[name], key=order.index):
            env, python = env.apply(own[ancestor].changes[0]), own[ancestor].python or python
        assert (passed_on[name].env, passed_on[name].python) == (env, python)
