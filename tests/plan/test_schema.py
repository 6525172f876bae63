"""The schema for editors is the loader's own, and explains every key."""

import dataclasses
import json

import jsonschema
import pytest
import yaml

import planrun
from planrun.backends import BACKENDS
from planrun.errors import Position
from planrun.pipeline.plans import kinds, load_each, plan_schema
from planrun.plan.documents import Documents
from planrun.plan.loader import load_plan
from planrun.plan.nodes import Node
from planrun.plan.schema import INCLUDE_KEYS, PART_KEYS, PLAN_KEYS, STEP_KEYS
from planrun.plan.values import convert
from tests.support import ROOT

VALIDATOR = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas" / "plan.schema.json").read_bytes()))


def keys_within(name, schema):
    yield name, schema
    for inner in (schema, schema.get("items"), schema.get("additionalProperties")):
        for key, part in inner.get("properties", {}).items() if isinstance(inner, dict) else ():
            yield from keys_within(f"{name}.{key}", part)


TOP = {**PLAN_KEYS, **PART_KEYS, **INCLUDE_KEYS, **STEP_KEYS}
for kind in kinds().values():
    TOP.update({kind.name: kind.schema, **kind.options})
KEYS = dict(pair for name, schema in TOP.items() for pair in keys_within(name, schema))


def typed(value):
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    return list(map(typed, value)) if isinstance(value, list) else str(value)


def test_the_shipped_schema_has_not_drifted():
    jsonschema.Draft202012Validator.check_schema(VALIDATOR.schema)
    shipped = (ROOT / "schemas" / "plan.schema.json").read_text(encoding="utf-8")
    assert shipped == plan_schema(), "run: python -m tests.docs.generate"


def test_every_key_has_a_description_and_an_example_that_the_loader_takes():
    for name, schema in KEYS.items():
        assert schema.get("description") and schema.get("examples"), name
        assert not convert(Node.literal(typed(schema["examples"][0]), Position(name)), schema).problems


@pytest.mark.parametrize("path", sorted((ROOT / "plans").rglob("*.yaml")), ids=lambda path: path.name)
def test_an_editor_accepts_the_shipped_plans(path):
    VALIDATOR.validate(yaml.safe_load(path.read_text(encoding="utf-8")))
    assert load_each([str(path)], {}, allow_parts=True)[str(path)].steps


@pytest.mark.parametrize(
    ("step", "is_valid"),
    [
        ("{venv: {python: 3.10}}", True),
        ("{venv: }", True),
        ("{run: x, env: {A: NO}, retries: '${{ vars.n }}', needs: first, timeout: 10m, gpus: 2}", True),
        ("{run: x, expect: {exit_code: 3, stdout: {contains: 7}}}", True),
        ("{run: x, timout: 1}", False),
        ("{run: x, python: y}", False),
        ("{run: x, retries: few}", False),
        ("{run: x, gpus: some}", False),
        ("{probe: {}}", False),
        ("{probe: {tool: a}, shell: bash}", False),
        ("{id: a}", False),
        ("{run: x, when: [{env.A: {set: true}}, {os: [linux]}]}", True),
        ("{run: x, when: {env.A: {sett: true}}}", False),
        ("{run: x, when: {}}", False),
        ("{run: x, unless: os == linux}", False),
        ("{run: x, env: {A B: 1}}", False),
        ("{run: x, matrix: {n: []}}", False),
        ("{include: 'planrun:parts/cpu.yaml', with: {index: {cases: [{value: a}]}}}", True),
        ("{include: 'planrun:parts/cpu.yaml', with: {index: {cases: [{valeu: a}]}}}", False),
        ("{include: 'planrun:parts/cpu.yaml', retries: 1}", False),
    ],
)
def test_an_editor_and_the_loader_agree(project, step, is_valid):
    text = f"vars: {{n: 1}}\nchecks: [{{id: first, run: x}}, {step}]"
    assert VALIDATOR.is_valid(yaml.safe_load(text)) is is_valid
    try:
        loads = bool(planrun.load(project.write("plan.yaml", text)))
    except planrun.PlanError:
        loads = False
    assert loads is is_valid


WRONG = [None, -1, 1.5, "a b", [], [[1]], {}, {"nonsense": 1}]


def damaged(schema):
    """Give a key's example, with each key within it in turn set to values of every shape."""
    yield from WRONG
    example = schema["examples"][-1]
    for name, part in schema.get("properties", {}).items():
        yield from ({**example, name: value} for value in damaged(part))
    for name in schema.get("required", ()):
        yield {key: value for key, value in example.items() if key != name}


def damaged_plans():
    options = {name: (kind, option) for kind in kinds().values() for name, option in kind.options.items()}
    for name, kind in kinds().items():
        yield from ({"checks": [{name: value}]} for value in damaged(kind.schema))
    for name, (kind, option) in options.items():
        yield from ({"checks": [{kind.name: kind.schema["examples"][0], name: value}]} for value in damaged(option))
    for name, schema in STEP_KEYS.items():
        yield from ({"checks": [{"run": "x", name: value}]} for value in damaged(schema))
    for name, schema in PLAN_KEYS.items():
        yield from ({"teardown": [{"run": "x"}], "checks": [{"run": "x"}], name: value} for value in damaged(schema))


# What takes more than a schema to see: formats, names that must exist, and patterns on what YAML reads as a number.
BEYOND_AN_EDITOR = (
    "a duration",
    "a version range",
    "unknown step",
    "unknown reference",
    "unknown var",
    "there is no file",
)
BEYOND_AN_EDITOR += ("text that matches", "NAME=VALUE", "URL, not '-1'", "URL, not '1.5'", "several, not '1.5'")


@pytest.mark.slow
def test_an_editor_and_the_loader_agree_on_each_key_with_values_of_every_shape(tmp_path):
    schemas_alone = {name: dataclasses.replace(kind, check=None) for name, kind in kinds().items()}
    path, refused, disagreements = tmp_path / "plan.yaml", 0, []
    for plan in damaged_plans():
        path.write_text(json.dumps(plan).replace("null", ""))
        try:
            fault = load_plan(path, schemas_alone, BACKENDS, Documents({})) and ""
        except planrun.PlanError as error:
            fault = str(error)
        refused += bool(fault)
        if VALIDATOR.is_valid(plan) == bool(fault) and not any(words in fault for words in BEYOND_AN_EDITOR):
            disagreements.append(f"{plan}: {fault}")
    assert not disagreements, "\n".join(disagreements)
    assert refused > 500
