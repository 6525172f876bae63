"""schemas/report.schema.json says what is written, and what was once written can always be read."""

import json
from dataclasses import fields
from pathlib import Path

import jsonschema
import pytest

from planrun.analysis.merge.merged import merge_reports
from planrun.analysis.merge.writers import render_json
from planrun.report import json_file
from planrun.report.html.run_page import render_run
from planrun.results import ChildCase, Gpu, Hint, Host, Report, Status, StepResult
from tests.analysis.merge.samples import junit_of, report, shard
from tests.support import ROOT

SCHEMA = json.loads((ROOT / "schemas" / "report.schema.json").read_text(encoding="utf-8"))
# Never edit this file: a later format gets a sample of its own.
FORMAT_1 = Path(__file__).with_name("format-1.json")
JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


@pytest.mark.parametrize(
    ("record", "name", "derived"),
    [
        (Report, "heading", {"notices"}),
        (Host, "host", set()),
        (Gpu, "gpu", set()),
        (StepResult, "step", {"flaky"}),
        (Hint, "hint", set()),
        (ChildCase, "case", set()),
    ],
)
def test_the_schema_has_each_field_with_its_type_and_no_other(record, name, derived):
    described = SCHEMA["$defs"][name]["properties"]
    declared = {field.name: field.type for field in fields(record) if field.name != "steps"}
    assert described.keys() == declared.keys() | derived
    for key, annotation in declared.items():
        assert described[key].get("description") or "$ref" in described[key]
        if json_type := JSON_TYPES.get(annotation.partition("[")[0]):
            assert described[key].get("type", "string") == json_type, key


def test_the_schema_has_each_status():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert SCHEMA["$defs"]["status"]["enum"] == [status.value for status in Status]


def test_runs_and_merges_fit_the_schema(project):
    real = project.run("checks: [{id: a, run: echo hello}, {id: b, run: exit 3}, {id: c, needs: [b], run: echo}]")
    runs = [json_file.read_report(real.out), shard("a", 1, 2, "x"), report("b", complete=False)]
    merged = json.loads(render_json(merge_reports([*runs, json_file.read_report(FORMAT_1)])))
    for data in (real.report, merged, json.loads(FORMAT_1.read_bytes())):
        jsonschema.validate(data, SCHEMA)
    known = SCHEMA["$defs"]["heading"]["properties"]
    assert merged.keys() - known == SCHEMA["properties"].keys()
    assert merged["runs"][0].keys() - known == SCHEMA["$defs"]["run"]["properties"].keys()


@pytest.mark.parametrize(("backends", "emulated"), [(["cpu", "cpu", ""], True), (["cpu", "rocm"], False)])
def test_a_merge_is_emulated_if_no_run_had_a_gpu(backends, emulated):
    merged = merge_reports([report(f"n{index}", "x", backend=backend) for index, backend in enumerate(backends)])
    assert json.loads(render_json(merged))["host"]["emulated"] is emulated


def test_the_example_in_the_docs_fits_the_schema():
    page = (ROOT / "docs" / "reports.md").read_text(encoding="utf-8")
    jsonschema.validate(json.loads(page.partition("```json")[2].partition("```")[0]), SCHEMA)


@pytest.mark.parametrize("damage", [{"format": 2}, {"plan": 1}, {"steps": [{"id": "a"}]}, {"runs": [{"name": "a"}]}])
def test_the_schema_refuses(damage):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report("a", "x").to_json() | damage, SCHEMA)


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_format_1_still_opens_and_loses_nothing(tmp_path):
    run = json_file.read_report(FORMAT_1)
    assert holds(run.to_json() | {"format": 1}, json.loads(FORMAT_1.read_bytes()))
    assert "Join the render group." in render_run(run, tmp_path)
    assert b"<failure" in junit_of(run)


def test_keys_of_a_later_release_are_ignored(tmp_path):
    data = json.loads(FORMAT_1.read_bytes())
    for part in (data, data["host"], data["host"]["gpus"][0], *data["steps"]):
        part["added_later"] = [1]
    (tmp_path / "report.json").write_text(json.dumps(data))
    assert json_file.read_report(tmp_path) == json_file.read_report(FORMAT_1)
