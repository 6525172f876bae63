"""`junit`, with real pytest, and `artifacts`."""

import sys

import pytest
import yaml

from tests.steps.command.junit.pytest_server import WITH_PYTEST_SERVER
from tests.support import Project

SUITE = """
    import os, pytest
    def test_good(): pass
    @pytest.mark.parametrize("dtype", ["fp8", "fp16"])
    def test_cast(dtype): assert dtype != "fp8", "no such type"
    @pytest.mark.skip(reason="needs two cards")
    def test_skipped(): pass
    def test_crash(): os._exit(0)
    def test_stop(): pytest.exit("cut short", 2)
    """
CASES = {
    "green": ("good or skipped", "", "passed", "1 passed, 1 skipped"),
    "red": ("cast", "", "failed", "1 of 2 tests went red, first test_suite.test_cast[fp8]"),
    "expected": ("cast", "xfail: 'test_cast[fp8]'", "passed", "1 xfailed, 1 passed"),
    "expected-here": ("cast", "xfail: {pattern: '*fp8*', when: {backend: cpu}, reason: old}", "passed", "1 xfailed"),
    "expected-elsewhere": ("cast", "xfail: {pattern: '*fp8*', when: {backend: rocm}}", "failed", "went red"),
    "unexpected-pass": ("cast", "xfail: '*test_cast*'", "failed", "expected to fail"),
    "only-expected": ("fp8", "xfail: '*fp8*'", "failed", "no test passed"),
    "all-skipped": ("skipped", "", "failed", "no test ran (1 skipped)"),
    "none-collected": ("nothing", "", "failed", "exited with code 5"),
    "too-few": ("good", "min_tests: 2", "failed", "only 1 tests ran, fewer than 2"),
    "stale": ("crash", "", "failed", "it did not write stale.xml"),
    "cut-short": ("cast or stop", "xfail: '*fp8*'", "failed", "pytest stopped in the middle of a test"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("junit"))
    project.write("test_suite.py", SUITE)
    project.write("stale.xml", '<testsuite><testcase name="old"/></testsuite>')
    steps = [
        f"  - id: {name}\n    run: python -m pytest -k '{pick}' --junitxml {name}.xml\n"
        f"    junit: {{path: {name}.xml, {more}}}\n"
        for name, (pick, more, *_) in CASES.items()
    ]
    steps += [
        "  - {id: cut, run: echo '<testsuite>' > cut.xml, junit: {path: cut.xml}}\n",
        '  - id: liar\n    run: echo \'<a><testcase name="t"><failure/></testcase><testcase name="t"/></a>\' > l.xml\n'
        "    junit: {path: l.xml}\n",
    ]
    tests = "python -m pytest -k cast --junitxml"
    steps += [
        f"  - id: {name}\n    run: {script}\n    junit: {{path: {name}.xml, xfail: '*fp8*'}}\n"
        for name, script in {"last": f"cd . && {tests} last.xml", "early": f"{tests} early.xml; ./verify"}.items()
    ]
    plan = yaml.safe_dump(WITH_PYTEST_SERVER) + "checks:\n" + "".join(steps)
    return project.run(plan, "--use-python", sys.executable)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_steps_verdict(outcome, name):
    assert outcome.statuses[name] == CASES[name][2], outcome.steps[name]
    assert CASES[name][3] in outcome.steps[name]["message"]


@pytest.mark.slow
def test_an_expected_failure_does_not_excuse_the_rest_of_a_script(outcome):
    assert (outcome.statuses["last"], outcome.statuses["early"]) == ("passed", "failed")
    assert "make the command that writes early.xml its last" in outcome.steps["early"]["message"]


@pytest.mark.slow
def test_cases_join_the_report_under_unique_names(outcome):
    names = [case.get("name") for case in outcome.junit.iter("testcase")]
    assert len(names) == len(set(names))
    assert "red/test_suite.test_cast[fp8]" in outcome.red_cases
    assert "red/test_suite.test_cast[fp16]" in set(names) - set(outcome.red_cases)


@pytest.mark.slow
def test_a_broken_report_or_a_failure_behind_exit_0_is_red(outcome):
    assert "not well-formed" in outcome.steps["cut"]["message"]
    assert {"cut", "liar", "liar/t"} <= set(outcome.red_cases)


def test_outcomes_that_are_told_outside_the_usual_elements(project):
    project.write("ctest.xml", '<testsuite><testcase name="a" status="disabled"/></testsuite>')
    project.write("gtest.xml", '<testsuite><testcase name="a" status="run" result="skipped"/></testsuite>')
    project.write("suite.xml", '<testsuite name="s"><failure message="no GPU"/><testcase name="a"/></testsuite>')
    outcome = project.run("""
        checks:
          - matrix: {of: [ctest, gtest, suite]}
            run: cp ${{ matrix.of }}.xml ${{ matrix.of }}.out
            junit: {path: "${{ matrix.of }}.out"}
        """)
    messages = [step["message"] for step in outcome.report["steps"]]
    assert messages == ["no test ran (1 skipped)"] * 2 + ["1 of 2 tests went red, first s: no GPU"]


def test_a_steps_own_xfail_covers_its_cases(project):
    project.write("red.xml", '<testsuite><testcase name="a"><failure/></testcase></testsuite>')
    outcome = project.run("checks: [{run: cp red.xml o.xml, junit: {path: o.xml}, xfail: known}, {run: 'true'}]")
    assert (outcome.code, outcome.red_cases) == (0, [])


def test_artifacts_are_kept_after_failure_too_and_cleared_by_the_next_run(project):
    outcome = project.run("""
        checks:
          - id: a
            run: mkdir -p d/e; echo 1 > d/e/x.csv; echo 2 > y.csv; echo 3 > ${{ work_dir }}/z.txt; false
            artifacts: ["**/*.csv", "${{ work_dir }}/*.txt", "*.none"]
        """)
    names = outcome.steps["a"]["artifacts"]
    assert names == ["artifacts/a/d/e/x.csv", "artifacts/a/y.csv", "artifacts/a/z.txt"]
    assert [(outcome.out / name).read_text() for name in names] == ["1\n", "2\n", "3\n"]
    assert "[[ATTACHMENT|out/artifacts/a/y.csv]]" in outcome.junit.find(".//testcase/system-out").text
    assert "no artifact matches *.none" in outcome.steps["a"]["details"]
    project.run("checks: [{run: 'true'}]")
    assert not (outcome.out / "artifacts").exists()


def test_a_wide_glob_leaves_out_the_runs_own_files(project):
    outcome = project.run("""
        checks:
          - {id: a, run: "echo printed; echo 1 > own.log", artifacts: ["**/*.log", "."]}
        """)
    assert outcome.steps["a"]["artifacts"] == ["artifacts/a/own.log", "artifacts/a/plan.yaml"]
