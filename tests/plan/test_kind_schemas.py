"""All of JSON Schema works in a third party's kind: for typing, for defaults, in errors and in editors."""

import os

import jsonschema
import pytest
import yaml

from planrun import PlanError, StepKind
from planrun.plan.compiled import schema_fault
from planrun.plan.documents import Documents
from planrun.plan.editor_schema import editor_schema
from planrun.plan.loader import load_plan

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


SIZE = {"type": "integer", "minimum": 1, "default": 8}
SCHEMAS = {
    "ref": {**closed(size={"$ref": "#/$defs/size"}, name=STRING), "$defs": {"size": SIZE}},
    "anchor": {"$id": "https://example.org/kind", "$ref": "#size", "$defs": {"a": {"$anchor": "size", **SIZE}}},
    "tree": closed(n=INTEGER, below={"type": "array", "items": {"$ref": "#"}}),
    "all": {
        "allOf": [{"$ref": "#/definitions/base"}, {"properties": {"fast": {"type": "boolean"}}, "required": ["fast"]}],
        "definitions": {"base": {"type": "object", "properties": {"size": SIZE}}},
        "unevaluatedProperties": False,
    },
    "any": {"type": "array", "uniqueItems": True, "items": {"anyOf": [STRING, INTEGER]}},
    "variant": {
        "oneOf": [
            closed(by={"const": "port"}, at=INTEGER, tries=SIZE),
            closed(by={"const": "file"}, at=STRING, mode={"enum": ["r", "w"]}),
        ]
    },
    "either": {**closed(a=STRING, b=STRING), "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "colour": {"anyOf": [{"const": "red"}, {"const": "green"}]},
    "if": {
        "type": "object",
        "properties": {"mode": STRING},
        "if": {"properties": {"mode": {"const": "count"}}},
        "then": {"properties": {"n": SIZE}},
        "else": {"properties": {"n": STRING}, "required": ["n"]},
    },
    "pair": {"type": "array", "prefixItems": [STRING, INTEGER], "items": False},
    "pattern": {"type": "object", "patternProperties": {"^n_": INTEGER}, "additionalProperties": False},
    "optional": closed(n={**INTEGER, "default": None}, wait={"type": "string", "format": "duration"}, anything=True),
}
KINDS = {name: StepKind(name, schema, print) for name, schema in SCHEMAS.items()}
EDITOR = jsonschema.Draft202012Validator(editor_schema(KINDS))


def load(tmp_path, step):
    (tmp_path / "plan.yaml").write_text(f"checks:\n- {step}\nvars: {{three: 3}}")
    return load_plan(tmp_path / "plan.yaml", KINDS, ["cpu"], Documents({})).steps[0]


def editor_accepts(step):
    return EDITOR.is_valid({"checks": [yaml.safe_load(step)]})


@pytest.mark.parametrize(
    ("step", "value"),
    [
        ("ref: {size: 3, name: 3.10}", {"size": 3, "name": "3.10"}),
        ("ref: {size: '${{ vars.three }}'}", {"size": 3}),
        ("ref:", {"size": 8}),
        ("anchor: 2", 2),
        ("tree: {below: [{n: 1, below: [{n: 2}]}]}", {"below": [{"n": 1, "below": [{"n": 2}]}]}),
        ("all: {fast: yes}", {"size": 8, "fast": True}),
        ("any: [a, 1]", ["a", 1]),
        ("variant: {by: port, at: 80}", {"by": "port", "at": 80, "tries": 8}),
        ("variant: {by: file, at: 80}", {"by": "file", "at": "80"}),
        ("either: {b: 1}", {"b": "1"}),
        ("if: {mode: count, n: 010}", {"mode": "count", "n": 10}),
        ("if: {mode: count}", {"mode": "count", "n": 8}),
        ("if: {mode: name, n: 010}", {"mode": "name", "n": "010"}),
        ("pair: [1, 1]", ["1", 1]),
        ("pattern: {n_a: 1}", {"n_a": 1}),
        ("optional: {wait: 2m, anything: [1]}", {"n": None, "wait": 120, "anything": ["1"]}),
    ],
)
def test_a_value_is_typed_and_gets_its_defaults(tmp_path, step, value):
    [settings] = load(tmp_path, step).settings.values()
    assert settings == value
    assert editor_accepts(step)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("ref: {size: 0}", "2:15: expected at least 1, not 0"),
        ("anchor: big", "2:11: expected a whole number, not 'big'"),
        ("tree: {below: [{below: [{m: 2}]}]}", "2:28: unknown key 'm'; expected one of: n, below"),
        ("all: {}", "2:8: the key 'fast' is missing"),
        ("all: {fast: no, sise: 1}", "2:19: unknown key 'sise'; did you mean 'size'?"),
        ("all: {fast: no, size: 0}", "2:25: expected at least 1, not 0"),
        ("any: [1, 1]", "2:8: [1, 1] has non-unique elements"),
        ("any: [[1]]", "2:9: expected text or a whole number, not a list"),
        ("variant: {by: port, at: here}", "2:27: expected a whole number, not 'here'"),
        ("variant: {by: file, mode: x}", "2:29: 'x' is not allowed here; expected one of: r, w"),
        ("either: {a: 1, b: 1}", "2:11: this fits several forms, of which only one may be used"),
        ("either: {}", "2:11: the key 'a' is missing"),
        ("colour: gren", "2:11: 'gren' is not allowed here; did you mean 'green'?"),
        ("if: {mode: name}", "2:7: the key 'n' is missing"),
        ("pair: [a, b]", "2:13: expected a whole number, not 'b'"),
        ("pattern: {m_a: 1}", "2:13: unknown key 'm_a'"),
    ],
)
def test_a_mistake_is_told_once_at_its_place(tmp_path, step, error):
    with pytest.raises(PlanError) as caught:
        load(tmp_path, step)
    assert [str(problem).partition("plan.yaml:")[2] for problem in caught.value.problems] == [error]
    assert not editor_accepts(step)


@pytest.mark.parametrize(
    "step",
    [
        "if: {mode: '${{ env.A }}'}",
        "variant: {by: '${{ env.A }}', at: here}",
        "any: ['${{ env.A }}', '${{ env.B }}']",
        "all: {fast: '${{ env.A }}'}",
    ],
)
def test_what_hangs_on_a_value_that_is_not_yet_known_waits_for_it(tmp_path, step):
    assert load(tmp_path, step).settings is None


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        (closed(n={"type": "int"}), "at #/properties/n/type, 'int' is not valid"),
        ({"pattern": "("}, "at #/pattern, '(' is not a 'regex'"),
        (closed(n={"$ref": "#/$defs/none"}), "the $ref '#/$defs/none' names no schema"),
        ({"$ref": "other.json"}, "names no schema within it"),
        ({"allOf": [{"$ref": "#"}]}, "the $ref '#' leads back to itself"),
        (True, "it must be a mapping"),
    ],
)
def test_a_schema_that_cannot_be_used_says_why(schema, fault):
    assert fault in schema_fault(schema)


def test_sound_schemas_have_no_fault():
    assert not any(map(schema_fault, [*SCHEMAS.values(), {"enum": ("a", "tuple")}]))
    jsonschema.Draft202012Validator.check_schema(EDITOR.schema)


def test_an_installed_kind_with_an_invalid_schema_is_refused_by_name(project):
    project.write("site/own.py", "import planrun\nKIND = planrun.StepKind('disk', {'type': 'int'}, print)")
    project.write("site/own-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    project.write("site/own-1.0.dist-info/entry_points.txt", "[planrun.steps]\ndisk = own:KIND\n")
    project.env["PYTHONPATH"] += f":{project.folder / 'site'}"
    for outcome in (project.validate("checks: [{disk: 1}]"), project.planrun("schema")):
        assert outcome.code == 2
        assert "the step kind 'disk' has an invalid schema for 'disk': at #/type, 'int'" in outcome.stderr


@pytest.mark.parametrize(
    ("name", "schema", "error"),
    [("health", {}, "'health', which is in use; rename it"), ("disk", {"examples": 20}, "at #/examples")],
)
def test_a_name_that_is_taken_or_a_bad_example_is_an_error(project, name, schema, error):
    project.write("site/own.py", f"import planrun\nKIND = planrun.StepKind('{name}', {schema}, print)")
    project.write("site/own-1.0.dist-info/METADATA", "Name: own\nVersion: 1.0\n")
    project.write("site/own-1.0.dist-info/entry_points.txt", f"[planrun.steps]\n{name} = own:KIND\n")
    project.env["PYTHONPATH"] += os.pathsep + str(project.folder / "site")
    outcome = project.validate(f"checks: [{name}: {{}}]")
    assert outcome.code == 2 and error in outcome.stderr
