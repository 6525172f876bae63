"""Expected failures in layers and in files."""

import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.results import ChildCase, Status
from planrun.steps.command.junit.xfail import ExpectedFailures

RED = ("common", "new_torch", "here", "sometimes_red")
REPORT = (
    '<testsuite><testcase name="ok"/><testcase name="sometimes_green"/><testcase name="off"><skipped/></testcase>'
    + "".join(f'<testcase classname="T" name="{name}"><failure/></testcase>' for name in RED)
    + "</testsuite>"
)
PLAN = """
    setup:
      - {id: torch, run: echo 2.13.0a0+rocm7, outputs: {version: {pattern: '.+'}}}
    checks:
      - id: suite
        cwd: ${{ work_dir }}
        run: cp ${{ plan_dir }}/report.in r.xml
        junit: {path: r.xml, xfail: common, xfail_files: [known/all.yaml, "known/${{ backend }}.yaml"]}
    """


def test_layers_add_up(project):
    project.write("report.in", REPORT)
    project.write(
        "known/all.yaml",
        """
        - {pattern: T.new_torch, when: {steps.torch.version: ">=2.13"}, reason: since 2.13}
        - {pattern: [ok, gone_elsewhere], when: {steps.torch.version: "<2.13"}}
        - {pattern: ok, when: {gpu.arch: "gfx11*"}}
        - {pattern: ok, unless: {os: linux}}
        - {pattern: "sometimes_*", flaky: true}
        - sometimes_green
        - off
        """,
    )
    project.write("known/cpu.yaml", "- pattern: [here, renamed, 'T.c*n']")
    outcome = project.run(PLAN)
    assert outcome.steps["suite"]["message"] == "2 passed, 1 skipped, 4 xfailed", outcome
    assert outcome.steps["suite"]["cases"][4]["message"].startswith("since 2.13")
    assert not outcome.report["warnings"]
    assert outcome.log("suite").count("no test matches") == 1 and "expected failure renamed]" in outcome.log("suite")
    project.write("known/cpu.yaml", "# none are known\n")
    assert project.run(PLAN).red_cases == ["suite", "suite/T.here"]


@settings(max_examples=300)
@given(st.lists(st.text("ab[.*?", min_size=1, max_size=5), unique=True, max_size=8), st.text("ab[*", max_size=6))
def test_many_globs_match_as_each_would_alone(globs, name):
    expected = ExpectedFailures({"xfail": globs})
    expected.judged(name, ChildCase(f"a.{name}", Status.FAILED))
    assert expected.unmatched() == [
        glob for glob in globs if not any(fnmatch.fnmatchcase(n, glob.replace("[", "[[]")) for n in (name, f"a.{name}"))
    ]


def test_each_row_decides_a_condition_for_itself(project):
    project.write("report.in", REPORT)
    outcome = project.run("""
        checks:
          - matrix: {n: [a, b]}
            run: cp report.in r.xml
            junit: {path: r.xml, xfail: {pattern: "T.*", when: {matrix.n: a}}}
        """)
    assert list(outcome.statuses.values()) == ["passed", "failed"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (None, "plan.yaml:7:40: there is no file 'known/all.yaml'"),
        ("- a\n- {pattern: b, flakey: true}", "known/all.yaml:2:16: unknown key 'flakey'; did you mean 'flaky'?"),
        ("test_a: broken", "known/all.yaml:1:1: expected a list of expected failures"),
        ("- *fp8*", "known/all.yaml:1:"),
        ("- {pattern: a, when: {os: linx}}", "known/all.yaml:1:27: os is never 'linx'"),
        ("- {pattern: a, when: {steps.torch.verison: '>=2'}}", "known/all.yaml:1:23: 'torch' has no output 'verison'"),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(project, text, error):
    if text:
        project.write("known/all.yaml", text)
    outcome = project.validate(PLAN.replace("xfail: common, ", ""))
    assert outcome.code == 2
    assert error in outcome.text
