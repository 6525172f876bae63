"""Branches for other backends and systems are folded away; a skip that tells the user something is not."""

import json

import pytest

from planrun.analysis.compare import compare, render
from planrun.analysis.merge.causes import analyse
from planrun.analysis.merge.merged import merge_reports
from planrun.analysis.merge.page import render_merged
from planrun.report.wording import held_cards
from planrun.results import Status
from tests.analysis.merge.samples import report, step
from tests.standins.machine import StandInMachine
from tests.support import ROOT, Project

PLAN = """
    vars: {thorough: false, only_on: rocm}
    setup:
      - {id: fold-var-branch, when: {vars.thorough: true}, run: exit 1}
      - {id: fold-kind, gpu_access: {}}
      - {id: show-missing-tool, probe: {tool: no-such-tool, optional: true}}
    checks:
      - {id: good, run: exit 0}
      - {id: fold-backend, when: {backend: rocm}, run: exit 1}
      - {id: fold-os, unless: {os: [linux, windows]}, run: exit 1}
      - {id: fold-later-key, when: {gpu.arch: "gfx9*", backend: rocm}, run: exit 1}
      - {id: fold-later-guard, when: {vars.thorough: true}, unless: {backend: cpu}, run: exit 1}
      - {id: fold-wanted-by-var, when: {backend: "${{ vars.only_on }}"}, run: exit 1}
      - {id: fold-all-alternatives, when: [{backend: rocm}, {backend: cuda, gpu.count: 2}], run: exit 1}
      - {id: fold-one-alternative, unless: [{env.UNSET: {set: false}}, {backend: cpu}], run: exit 1}
      - {id: fold-row, matrix: {blas: [lt]}, unless: {matrix.blas: lt, backend: [xpu, cpu]}, run: exit 1}
      - {id: fold-each, gpus: each, when: {backend: rocm}, run: exit 1}
      - {id: fold-part, include: part.yaml, when: {backend: xpu}}
      - {id: show-arch, when: {backend: cpu, gpu.arch: "gfx9*"}, run: exit 1}
      - {id: show-one-alternative, when: [{backend: rocm}, {gpu.count: {min: 2}}], run: exit 1}
      - {id: show-mixed-unless, unless: {backend: cpu, env.UNSET: {set: false}}, run: exit 1}
      - {id: show-var, when: {vars.thorough: true}, run: exit 1}
      - {id: show-no-gpu, gpus: each, run: exit 1}
      - {id: show-typo, matrix: {dtype: [fp16]}, when: {backend: cpu, matrix.dtype: fp61}, run: exit 1}
      - {id: fold-any-row, matrix: {dtype: [fp16]}, when: {matrix.dtype: bf16, backend: rocm}, run: exit 1}
    teardown:
      - {id: fold-notify, when: {run.status: failed}, run: exit 1}
"""
FOLDED, SHOWN = PLAN.count("id: fold-"), PLAN.count("id: show-")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("folding"))
    project.write("part.yaml", "steps: [{id: inner, when: {gpu.count: {min: 2}}, run: exit 1}]")
    return project


def lines_of(outcome, status):
    return {line.split()[1] for line in outcome.stdout.splitlines() if line.startswith(status)}


def test_other_branches_are_in_the_files_but_in_no_count(user):
    summary = user.folder / "summary.md"
    outcome = user.run(PLAN, env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    folded = {name for name, result in outcome.steps.items() if result.get("folded")}
    assert folded == {name for name in outcome.steps if name.startswith("fold-")} and len(folded) == FOLDED
    assert {outcome.statuses[name] for name in folded} == {"skipped"}
    assert outcome.steps["fold-later-key"]["message"] == "backend is cpu, not rocm"
    assert [case.get("name") for case in outcome.junit.iter("testcase")] == list(outcome.steps)

    assert lines_of(outcome, "skipped") == {name for name in outcome.steps if name.startswith("show-")}
    assert f"{FOLDED} steps do not apply here" in outcome.stdout
    page, _, folded_part = (outcome.out / "report.html").read_text(encoding="utf-8").partition('id="folded"')
    for text in (outcome.stdout, summary.read_text(encoding="utf-8"), page):
        assert f"1 passed, {SHOWN} skipped" in text and "show-arch" in text and "fold-" not in text
    assert 'id="step-fold-backend"' in folded_part


def test_verbose_prints_them_and_counts_the_same(user):
    outcome = user.run(PLAN, "-v")
    assert len(lines_of(outcome, "skipped")) == FOLDED + SHOWN
    assert f"PASSED: 1 passed, {SHOWN} skipped" in outcome.stdout


def test_a_check_that_k_names_says_why_it_does_not_apply(user):
    outcome = user.run(PLAN, "-k", "good", "-k", "fold-backend")
    assert "skipped  fold-backend  backend is cpu, not rocm" in outcome.stdout and "fold-kind" not in outcome.stdout
    assert "PASSED: 1 passed, 2 skipped" in outcome.stdout
    assert "fold-" not in user.run(PLAN, "-k", "good", "-k", "fold-*").stdout.replace("fold-*", "")


def test_a_run_in_which_no_check_applies_is_red_and_says_why(user):
    outcome = user.run("checks: [{matrix: {n: [1, 2]}, when: {backend: rocm}, run: exit 0}]")
    assert (outcome.code, outcome.red_cases) == (5, ["planrun"])
    assert outcome.stderr.endswith("checks do not apply here because backend is cpu, not rocm\n")


def test_after_a_failed_set_up_another_branch_is_folded_and_not_blocked(user):
    outcome = user.run("setup: [run: exit 1]\nchecks: [{when: {backend: rocm}, run: exit 0}, run: exit 0]")
    assert "FAILED: 1 failed, 1 blocked in" in outcome.stdout


def test_a_merge_has_no_column_for_what_every_host_folded():
    cuda, xpu = (step(name, "skipped", folded=True) for name in ("on-cuda", "on-xpu"))
    merged = merge_reports([report("a", "x", cuda, xpu), report("b", "x", "on-cuda", xpu, backend="cuda")])
    page = render_merged(merged, analyse(merged))
    assert merged.counts() == {Status.PASSED: 3}
    assert "on-cuda" in page and "on-xpu" not in page and 'class="skipped"' not in page


def test_compare_ignores_a_new_branch_but_not_a_check_that_became_one():
    text = render(compare(report("a", "x"), report("a", "x", step("y", "skipped", folded=True))))
    assert "Added" not in text and "skipped" not in text
    assert compare(report("a", "x", "y"), report("a", "x", step("y", "skipped", folded=True))).regressions


@pytest.mark.parametrize(
    ("gpus", "message", "shown"),
    [
        (["GPU 0: H100"], "x: right on NVIDIA H100", ""),
        (["GPU 3: H100"], "", "GPU 3: H100"),
        (["GPU 0: H100", "GPU 1: L4", "GPU 2: H100"], "copied", "GPU 0, GPU 2: H100; GPU 1: L4"),
    ],
)
def test_a_line_names_each_model_once(gpus, message, shown):
    assert held_cards(step("a", message=message, gpus=gpus)) == shown


@pytest.mark.parametrize("count", [1, 2])
def test_a_line_says_which_cards_only_where_nothing_else_does(project, tmp_path, count):
    StandInMachine(tmp_path / "machine").add_nvidia(count).attach(project)
    plan = "checks: [{id: each, gpus: each, run: exit 0}, {id: all, gpus: all, run: exit 0}]"
    lines = {line.split()[1]: line for line in project.run(plan, backend="auto").stdout.splitlines() if line}
    assert "GPU" not in lines["each[gpu=0]"]
    assert lines["all"].count("GPU 0, GPU 1: NVIDIA") == lines["all"].count("NVIDIA") == count - 1


def test_a_shipped_file_is_shown_as_include_takes_it(project):
    plan = "setup: [{include: 'planrun:parts/setup.yaml', when: {backend: xpu}}]\nchecks: [run: exit 0]"
    outcome = project.run(plan)
    assert outcome.report["steps"][0]["file"] == "planrun:parts/setup.yaml"
    dry = project.run(plan, "--dry-run").stdout
    for text in (dry, json.dumps(outcome.report), (outcome.out / "report.html").read_text(encoding="utf-8")):
        assert "planrun:parts/setup.yaml" in text and str(ROOT / "plans") not in text
    assert project.planrun("validate", "planrun:parts/setup.yaml").code == 0


def test_in_a_checkout_it_is_shown_as_the_file_to_edit():
    assert " plans/parts/setup.yaml:" in Project(ROOT).planrun("list", "linux").stdout
