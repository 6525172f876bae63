"""The Python API, as far as the docs show it."""

import re
import sys

import pytest

import planrun
from tests.release.surface import lost
from tests.support import ROOT

KIND = """
from planrun import StepContext, StepError, StepFailed, StepKind, StepSkipped

SCHEMA = {
    "type": "object",
    "properties": {"gib": {"type": "number"}, "end": {"type": "string", "default": "well"}},
    "additionalProperties": False,
}
ENDINGS = {"failed": StepFailed, "error": StepError, "skipped": StepSkipped}


def run(step: StepContext):
    if step.value["end"] != "well":
        raise ENDINGS[step.value["end"]]("no room", details="0 GiB", remedy="Delete caches.")
    assert (step.backend, step.os, step.gpu_arch, list(step.gpus)) == ("cpu", "linux", "", [])
    assert step.path("plan.yaml").is_file() and not list(step.scratch().iterdir())
    code = "import os, sys; print(os.environ['A'], os.getcwd()); sys.exit('bad')"
    ended = step.run([step.require_python(), "-c", code], env={"A": "a"}, cwd=step.scratch(), check=False)
    assert (ended.code, ended.stdout, ended.stderr) == (1, f"a {step.scratch().resolve()}\\n", "bad\\n")
    step.log("a line of its own")
    step.outputs["seen"] = step.env["OWN"]
    step.metrics["gib"] = step.value["gib"] * 2
    step.better["gib"] = "higher"
    step.warn("a doubt")
    return "there is room"


def check(value, options, os):
    if value.get("gib", 0) < 0:
        yield "gib is negative"


FLAGS = {"prepares": False, "read_only": True, "uses_gpu": False, "builds": False, "alone_with": ("gib",)}
KIND = StepKind(
    "disk", SCHEMA, run, check=check, preview=lambda step: [f"df {step.value['gib']}"], outputs=("seen",), **FLAGS
)
"""


def install(project, group, **targets):
    entries = "".join(f"{name} = {target}\n" for name, target in targets.items())
    project.write("site/own-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    project.write("site/own-1.0.dist-info/entry_points.txt", f"[{group}]\n{entries}")
    project.env["PYTHONPATH"] += f":{project.folder / 'site'}"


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
    [step] = [step for step in plan.steps if step.id == "run[mib=8]"]
    assert (plan.name, step.kind, step.phase) == ("every-key", "run", "checks")


def test_run_gives_a_report(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    options = {"backend": "cpu", "jobs": 1, "out": "out", "reuse": False, "fail_fast": True, "quiet": True}
    options |= {"use_python": sys.executable, "strict": True}
    report = planrun.run("small.yaml", vars={"code": "3"}, patterns=["first"], tags=["quick"], **options)
    assert isinstance(report, planrun.Report)
    assert (report.ok, report.exit_code, report.host.backend) == (False, 1, "cpu")
    [step] = report.red_steps
    assert isinstance(step, planrun.StepResult)
    assert (step.id, step.file, step.line, step in report.steps) == ("first", "small.yaml", 5, True)
    assert planrun.run("absent.yaml", **options).exit_code == 2


@pytest.mark.slow
def test_a_kind_of_another_package_still_works(project):
    project.write("site/own.py", KIND)
    install(project, "planrun.steps", disk="own:KIND")
    plan = """
        checks:
          - {id: room, disk: {gib: 1e1}, env: {OWN: own}}
          - {id: later, needs: room, run: "test ${{ steps.room.seen }} = own"}
          - {id: ends, matrix: {as: [failed, error, skipped]}, disk: {gib: 1, end: "${{ matrix.as }}"}}
    """
    outcome = project.run(plan, "--use-python", sys.executable)
    released = {
        "room": {"status": "passed", "message": "there is room", "metrics": {"gib": 20}, "better": {"gib": "higher"}},
        "later": {"status": "passed"},
        **{f"ends[as={status}]": {"status": status, "message": "no room"} for status in ("failed", "error", "skipped")},
    }
    assert not list(lost(released, outcome.steps)), outcome
    assert "a line of its own" in outcome.log("room") and "warning: a doubt" in outcome.stderr
    assert "0 GiB" in outcome.steps["ends[as=failed]"]["details"] and "Delete caches." in outcome.text
    assert "df 10" in project.run(plan, "--dry-run").stdout
    assert "gib is negative" in project.validate("checks: [{disk: {gib: -1}}]").stderr


def test_nox_still_gets_a_session_for_each_plan(project):
    project.write("plans/own.yaml", "{tags: [gpu], checks: [{id: fine, run: 'true'}]}")
    project.write("noxfile.py", "from planrun.nox import register_plans\nassert register_plans() == ['own']")
    project.launcher = [sys.executable, "-m", "nox"]
    outcome = project.planrun("-t", "gpu", "--", "--backend", "cpu", "--out", "out")
    assert (outcome.code, outcome.statuses) == (0, {"fine": "passed"})


@pytest.mark.slow
def test_the_tox_entry_point_still_gives_an_environment_for_each_plan(project):
    declared = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    install(project, "tox", planrun=re.search(r'entry-points\.tox\]\s+planrun = "(.+)"', declared)[1])
    project.write("plans/own.yaml", "checks: [{id: fine, run: 'true'}]")
    project.write("tox.ini", "[tox]\nplanrun_plans = plans\n")
    project.launcher = [sys.executable, "-m", "tox"]
    outcome = project.planrun("-e", "own", "--", "--backend", "cpu", "--out", "out")
    assert outcome.code == 0, outcome
    assert outcome.statuses == {"fine": "passed"}
