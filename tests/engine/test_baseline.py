"""--baseline, on a plan of the user's own."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.engine.baseline import Baseline, figures_of
from planrun.errors import StepFailed
from planrun.results import HIGHER, LOWER, percent_worse
from tests.analysis.merge.samples import report, step
from tests.steps.checks.running import assert_ended

PLAN = """
vars: {value: 100}
checks:
  - id: bench
    matrix:
      metric:
        - {name: rate, keys: {pattern: "{number}", min: 1}}
        - {name: time, keys: {pattern: "{number}", max: 1000}}
        - {name: told, keys: {pattern: "{number}", min: 1, better: lower}}
        - {name: untold, keys: {pattern: "{number}"}}
        - {name: free, keys: {pattern: "{number}", better: neither}}
    run: echo ${{ vars.value }}
    expect: {metrics: {value: "${{ matrix.metric.keys }}"}}
"""


@pytest.fixture
def measured(project):
    assert project.run(PLAN).code == 0
    shutil.move(project.folder / "out", project.folder / "good")
    return project


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "statuses"),
    [
        (["--var=value=91"], "passed passed passed passed passed"),
        (["--var=value=89"], "failed passed passed error passed"),
        (["--var=value=111"], "passed failed failed error passed"),
        (["--var=value=97", "--noise=2"], "failed passed passed error passed"),
    ],
)
def test_a_metric_is_red_only_when_it_moves_the_wrong_way_by_more_than_the_noise(measured, options, statuses):
    outcome = measured.run(PLAN, "--baseline", "good", *options)
    assert (list(outcome.statuses.values()), outcome.report["warnings"]) == (statuses.split(), [])


def test_the_failure_gives_both_values_and_compare_says_which_way_they_went(measured):
    outcome = measured.run(PLAN, "--baseline", "good/report.json", "--var=value=80")
    assert_ended(outcome, "bench[metric=rate]", "failed", "value is 80, and 100 in the baseline: 20.0% worse")
    assert "--baseline good/report.json" in outcome.steps["bench[metric=rate]"]["repeat"]
    compared = measured.planrun("compare", "good", "out").stdout
    assert (compared.count("(-20%, worse)"), compared.count("(-20%, better)"), compared.count("(-20%)")) == (1, 2, 2)


def test_a_report_without_directions_serves_and_a_step_that_failed_there_does_not(measured):
    file = measured.folder / "good/report.json"
    data = json.loads(file.read_text())
    for each in data["steps"]:
        each.pop("better", None)
    data["steps"][1]["status"] = "failed"
    file.write_text(json.dumps(data))
    outcome = measured.run(PLAN, "--baseline", "good", "--var=value=200")
    assert outcome.red == ["bench[metric=told]", "bench[metric=untold]"]


def rates(project, *options, **steps):
    """Run a plan with a step for each keyword, which prints that rate or is that command."""
    expect = {"metrics": {"gbps": {"pattern": "{number}", "better": "higher"}}}
    checks = [
        {"id": name, "run": value} if isinstance(value, str) else {"id": name, "run": f"echo {value}", "expect": expect}
        for name, value in steps.items()
    ]
    return project.run(json.dumps({"checks": checks}), *options)


def test_the_runs_own_folder_keeps_its_figures_through_a_sag_a_red_run_and_a_refusal(project):
    own = ("--baseline", "out")
    rates(project, copy=100, lint="true")
    assert rates(project, *own, copy=93, lint="true").code == 0
    assert rates(project, *own, copy=86, lint="true").red == ["copy"]
    assert rates(project, *own, "--mistyped", copy=86, lint="true").code == 2
    assert rates(project, "-k", "lint", copy=86, lint="true").code == 0
    assert "86, and 100 in the baseline" in rates(project, *own, copy=86, lint="true").steps["copy"]["message"]
    rates(project, copy=50)
    assert rates(project, *own, copy=200).code == 0
    assert "50, and 200 in the baseline" in rates(project, *own, copy=50).steps["copy"]["message"]


def test_a_new_check_is_green_and_a_renamed_one_is_not(project):
    rates(project, copy=100, add=100)
    shutil.move(project.folder / "out", project.folder / "good")
    assert rates(project, "--baseline=good", "--strict", copy=100, add=100, new=1).code == 0
    renamed = rates(project, "--baseline=good", h2d=10, add=50)
    assert_ended(renamed, "h2d", "error", "whose gbps of copy is gone")
    assert "--baseline good" in renamed.steps["h2d"]["repeat"]
    shutil.move(project.folder / "out", project.folder / "red")
    assert rates(project, "--baseline=red", h2d=10, add=50).red == ["h2d", "add"]


def test_a_baseline_that_judges_nothing_is_an_error_unless_another_shard_has_the_metrics(project):
    rates(project, lint="true", copy=100)
    shutil.move(project.folder / "out", project.folder / "good")
    outcome = rates(project, "--baseline=good", "-k", "lint", lint="true", copy=100)
    assert (outcome.code, outcome.red_cases) == (2, ["planrun"]) and "--baseline judged nothing" in outcome.stderr
    assert rates(project, "--baseline=good", "--shard=1/2", lint="true", copy=100).statuses == {"lint": "passed"}
    assert json.loads((project.folder / "out/report.json").read_text())["exit_code"] == 0
    assert "--baseline" not in rates(project, "--baseline=good", lint="false", copy=100).steps["lint"]["repeat"]


def test_a_merge_serves_and_a_part_of_one_that_the_run_would_clear_does_not(measured):
    measured.planrun("merge", "good", "--out", "out")
    [part] = (measured.folder / "out/runs").iterdir()
    assert measured.run(PLAN, "--baseline", "out", "--var=value=50", "-k", "rate").red == ["bench[metric=rate]"]
    assert "among the files that this run clears" in measured.run(PLAN, "--baseline", part).stderr
    assert (part / "report.json").exists()


@pytest.mark.parametrize(
    ("host", "step_id", "standard"), [("n1", "copy[gpu=0]", 10), ("n1", "copy[gpu=1]", 10), ("new", "copy", 20)]
)
def test_a_step_is_held_to_its_own_host_or_else_to_the_median_of_its_model(host, step_id, standard):
    measured = {"n1": 10, "n2": 20, "n3": 90}
    runs = [report(name, step("copy[gpu=0]", metrics={"gbps": rate})) for name, rate in measured.items()]
    runs.append(report("other", step("copy[gpu=0]", metrics={"gbps": 999}), gpu="Radeon"))
    baseline = Baseline(figures_of(runs), report(host, cards=2).host, ["copy"], 10)
    with pytest.raises(StepFailed, match=f"and {standard} in the baseline"):
        baseline.judge(step_id, {"gbps": 1}, {"gbps": HIGHER})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, ["--baseline=nowhere"], "cannot read nowhere"),
        ({}, ["--noise=5"], "needs --baseline"),
        ({}, ["--baseline=good", "--noise=nan"], "--noise takes a percentage"),
        ({"plan": "other"}, ["--baseline=good"], "is no run of the plan 'plan'"),
        ({"steps": []}, ["--baseline=good"], "has no step that passed with a metric"),
        (
            {"host": {"name": "a", "os": "linux", "gpus": [{"index": 0, "name": "H100", "arch": ""}]}},
            ["--baseline=good"],
            "ran on H100, and this is no GPU",
        ),
    ],
)
def test_a_baseline_that_cannot_serve_is_refused_before_any_step(measured, change, options, message):
    file = measured.folder / "good/report.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **change}))
    outcome = measured.run(PLAN, *options)
    assert (outcome.code, outcome.steps) == (2, {}) and message in outcome.stderr


def test_a_dry_run_reads_the_baseline(project):
    outcome = project.run(PLAN, "--dry-run", "--baseline=nowhere")
    assert outcome.code == 2 and "cannot read nowhere" in outcome.stderr


@given(value=st.integers(-1000, 1000), reference=st.integers(-1000, 1000))
def test_worse_means_the_wrong_way_whatever_the_signs(value, reference):
    assert (percent_worse(value, reference, HIGHER) > 0) == (value < reference)
    assert (percent_worse(value, reference, LOWER) > 0) == (value > reference)


def test_a_folder_of_several_plans_is_the_baseline_of_each(project):
    def run(rate, *options):
        metrics = '{rate: {pattern: "{number}", min: 1}}'
        for name in "pq":
            project.write(f"{name}.yaml", f"checks: [{{run: echo {rate}, expect: {{metrics: {metrics}}}}}]")
        return project.planrun("run", "p.yaml", "q.yaml", "--backend", "cpu", "--out", "out", *options).code

    assert (run(900), run(900, "--baseline", "out"), run(500, "--baseline", "out")) == (0, 0, 1)
