import dataclasses
import json
import re
import sys
from operator import attrgetter

import pytest

import planrun
import planrun.nox
from planrun.steps import BUILT_IN
from tests.release.surface import lost, parameters, stored
from tests.support import ROOT

API = stored("api.json")
LATER_NAMES = [name for name in BUILT_IN if f"STEP.{name}" not in stored("keys.json")]
KIND = """
import sys

from planrun import EnvChange, StepError, StepFailed, StepKind, StepSkipped

SCHEMA = {
    "type": "object",
    "properties": {"gib": {"type": "number"}, "end": {"type": "string", "default": "well"}},
    "additionalProperties": False,
}
ENDINGS = {"failed": StepFailed, "error": StepError, "skipped": StepSkipped}


def run(step):
    if step.value["end"] != "well":
        raise ENDINGS[step.value["end"]]("no room", details="0 GiB", remedy="Delete caches.")
    assert (step.backend, step.os, step.gpu_arch, list(step.gpus)) == ("cpu", "linux", "", [])
    assert step.path("plan.yaml").is_file() and not list(step.scratch().iterdir())
    code = "import os, sys; print(os.environ['A'], os.getcwd()); sys.exit('bad')"
    ended = step.run([step.require_python(), "-c", code], env={"A": "a"}, cwd=step.scratch(), check=False)
    assert (ended.code, ended.stdout, ended.stderr) == (1, f"a {step.scratch().resolve()}\\n", "bad\\n")
    assert step.wait(step.start([sys.executable, "-c", "exit(3)"])) == 3
    assert not [name for name in MEMBERS if not hasattr(step, name)]
    step.log("a line of its own")
    step.outputs["seen"] = step.env["OWN"]
    step.metrics["gib"] = step.value["gib"] * 2
    step.versions["tool.disk"] = "1.2"
    step.export(EnvChange(set={"HANDED": "on"}))
    return "there is room"


def check(value, options, os):
    if value.get("gib", 0) < 0:
        yield "gib is negative"


KIND = StepKind("disk", SCHEMA, run, check=check, preview=lambda step: [f"df {step.value['gib']}"], outputs=("seen",))
"""


def install(project, group, **targets):
    entries = "".join(f"{name} = {target}\n" for name, target in targets.items())
    project.write("site/own-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    project.write("site/own-1.0.dist-info/entry_points.txt", f"[{group}]\n{entries}")
    project.env["PYTHONPATH"] += f":{project.folder / 'site'}"


def test_every_name_is_still_exported():
    assert set(API["names"]) <= set(planrun.__all__)
    assert all(getattr(planrun, name) for name in API["names"])


# Only planrun makes a StepContext, so its members are looked for on a real one, below.
@pytest.mark.parametrize("name", sorted(API["members"].keys() - {"StepContext"}))
def test_a_class_keeps_its_members(name):
    cls = getattr(planrun, name)
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    assert set(API["members"][name]) <= {*dir(cls), *fields}


@pytest.mark.parametrize("name", API["signatures"])
def test_a_released_call_still_fits(name):
    (old_positional, old_named), (positional, named) = API["signatures"][name], parameters(attrgetter(name)(planrun))
    assert [word.rstrip("=") for word in positional[: len(old_positional)]] == [
        word.rstrip("=") for word in old_positional
    ]
    old, new = {*old_positional, *old_named}, {*positional, *named}
    assert all(word in new or f"{word}=" in new for word in old)
    assert all(word.endswith("=") for word in new - old), "a new parameter needs a default"


def test_statuses_keep_their_values():
    for value in ("passed", "failed", "error", "blocked", "skipped", "xfailed", "xpassed"):
        status = planrun.Status[value.upper()]
        assert status == str(status) == value
        assert status.is_red == (value in ("failed", "error", "xpassed"))


def test_errors_keep_their_root_and_their_fields(project):
    for cls in (planrun.StepFailed, planrun.StepError, planrun.StepSkipped):
        error = cls("m", details="d", remedy="r")
        assert isinstance(error, planrun.PlanrunError)
        assert (str(error), error.message, error.details, error.remedy) == ("m", "m", "d", "r")
    assert issubclass(planrun.UsageError, planrun.PlanrunError) and issubclass(planrun.PlanError, planrun.PlanrunError)
    with pytest.raises(planrun.UsageError):
        planrun.load(project.folder / "small.yaml", {"unknown": "1"})
    with pytest.raises(planrun.PlanError) as raised:
        planrun.load(project.write("bad.yaml", "checks: [{run: x}]\nnmae: x"))
    [problem] = raised.value.problems
    assert (problem.position.line, problem.position.column) == (2, 1)
    assert problem.position.file.endswith("bad.yaml") and "nmae" in problem.message


def test_a_loaded_plan_keeps_its_attributes(project):
    plan = planrun.load(project.folder / "every-key.yaml", vars={"sizes": "8"})
    assert (plan.name, plan.os, plan.description) == ("every-key", "linux", "Every released key")
    assert (plan.path.name, list(plan.secrets)) == ("every-key.yaml", ["HF_TOKEN"])
    assert [path.name for path in plan.hint_files] == ["hints.yaml"]
    assert (plan.steps[0].phase, plan.steps[-1].phase) == ("setup", "teardown")
    [step] = [step for step in plan.steps if step.id == "run[mib=8]"]
    assert (step.kind, step.phase, set(step.tags), step.gpus) == ("run", "checks", {"quick"}, "each")
    assert set(step.needs) == {"probe", "part/say[who=a]"}
    assert step.position.file.endswith("every-key.yaml") and step.position.line == 57


def test_run_gives_a_report(project, cli):
    options = {"backend": "cpu", "jobs": 1, "out": "out", "reuse": False, "fail_fast": True, "quiet": True}
    report = planrun.run("small.yaml", vars={"code": "3"}, patterns=["first"], tags=["quick"], **options)
    assert isinstance(report, planrun.Report)
    assert (report.ok, report.exit_code, report.host.backend) == (False, 1, "cpu")
    assert report.counts() == {planrun.Status.PASSED: 1, planrun.Status.FAILED: 1}
    [step] = report.red_steps
    assert isinstance(step, planrun.StepResult)
    assert (step.id, step.place, step.flaky, step.is_passed_check) == ("first", "small.yaml:5", False, False)
    assert planrun.run("absent.yaml", **options).exit_code == 2


@pytest.fixture
def later_kinds(project):
    """Install another package's kind, with a careless example, under each name that the release left free."""
    schema = {"type": "integer", "examples": 20}
    kinds = [f"{name} = planrun.StepKind('{name}', {schema}, lambda step: 'theirs')" for name in LATER_NAMES]
    project.write("site/own.py", "\n".join(["import planrun", *kinds]))
    install(project, "planrun.steps", **{name: f"own:{name}" for name in LATER_NAMES})


def test_a_kind_keeps_a_name_that_planrun_took_later(project, later_kinds):
    project.write("parts/own.yaml", json.dumps({"steps": [{"id": name, name: 1} for name in LATER_NAMES]}))
    plan = """
        setup: [{include: "planrun:parts/setup.yaml"}]
        checks: [{include: parts/own.yaml}, {id: direct, function: 1}]
    """
    outcome = project.run(plan, "--use-python", sys.executable)
    assert outcome.code == 0, outcome
    theirs = {name for name, step in outcome.steps.items() if step["message"] == "theirs"}
    assert theirs == {*LATER_NAMES, "direct"}
    assert "prerequisites" in {step["kind"] for name, step in outcome.steps.items() if name not in theirs}


def test_the_shipped_plans_keep_their_own_kinds_of_those_names(project, later_kinds):
    outcome = project.planrun("validate", *sorted(map(str, (ROOT / "plans").glob("*.yaml"))))
    assert outcome.code == 0, outcome


def test_an_option_keeps_a_name_that_planrun_took_later_wherever_it_stands(project):
    options = {name: {"type": "integer"} for name in LATER_NAMES}
    kind = f"planrun.StepKind('disk', {{}}, lambda step: 'theirs', options={options})"
    project.write("site/own.py", f"import planrun\nKIND = {kind}")
    install(project, "planrun.steps", disk="own:KIND")
    outcome = project.run(json.dumps({"checks": [{"id": name, name: 1, "disk": 1} for name in LATER_NAMES]}))
    assert outcome.code == 0, outcome
    assert [outcome.steps[name]["message"] for name in LATER_NAMES] == ["theirs"] * len(LATER_NAMES)


def test_a_kind_of_another_package_still_works(project):
    project.write("site/own.py", f"{KIND}\nMEMBERS = {API['members']['StepContext']}")
    install(project, "planrun.steps", disk="own:KIND")
    plan = """
        checks:
          - {id: room, disk: {gib: 1e1}, env: {OWN: own}}
          - {id: later, needs: room, run: "test ${{ steps.room.seen }}-$HANDED = own-on"}
          - {id: ends, matrix: {as: [failed, error, skipped]}, disk: {gib: 1, end: "${{ matrix.as }}"}}
    """
    outcome = project.run(plan, "--use-python", sys.executable)
    released = {
        "room": {"status": "passed", "message": "there is room", "metrics": {"gib": 20}},
        "later": {"status": "passed"},
        **{f"ends[as={status}]": {"status": status, "message": "no room"} for status in ("failed", "error", "skipped")},
    }
    assert not list(lost(released, outcome.steps)), outcome
    assert "a line of its own" in outcome.log("room") and outcome.report["versions"]["tool.disk"] == "1.2"
    assert "0 GiB" in outcome.steps["ends[as=failed]"]["details"] and "Delete caches." in outcome.text
    assert "df 10" in project.run(plan, "--dry-run").stdout
    assert "gib is negative" in project.validate("checks: [{disk: {gib: -1}}]").stderr


def test_nox_still_gets_a_session_for_each_plan(project):
    project.write("plans/own.yaml", "{tags: [gpu], checks: [{id: fine, run: 'true'}]}")
    project.write("noxfile.py", "from planrun.nox import register_plans\nassert register_plans() == ['own']")
    project.launcher = [sys.executable, "-m", "nox"]
    outcome = project.planrun("-t", "gpu", "--", "--backend", "cpu", "--out", "out")
    assert (outcome.code, outcome.statuses) == (0, {"fine": "passed"})


def test_the_tox_entry_point_still_gives_an_environment_for_each_plan(project):
    declared = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    install(project, "tox", planrun=re.search(r'entry-points\.tox\]\s+planrun = "(.+)"', declared)[1])
    project.write("plans/own.yaml", "checks: [{id: fine, run: 'true'}]")
    project.write("tox.ini", "[tox]\nplanrun_plans = plans\n")
    project.launcher = [sys.executable, "-m", "tox"]
    outcome = project.planrun("-e", "own", "--", "--backend", "cpu", "--out", "out")
    assert outcome.code == 0, outcome
    assert outcome.statuses == {"fine": "passed"}
