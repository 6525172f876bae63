"""Statuses, environments and exit codes along the graph."""

import os
import sys

import pytest


def test_a_failure_blocks_what_needs_it_and_nothing_else(project):
    outcome = project.run("""
        checks:
          - {id: broken, run: exit 3}
          - {id: child, run: "true", needs: broken}
          - {id: left-out, run: "true", needs: child, when: {os: windows}}
          - {id: grandchild, run: "true", needs: left-out}
          - {id: other, run: "true"}
        """)
    assert outcome.code == 1
    assert list(outcome.statuses.values()) == ["failed", "blocked", "skipped", "blocked", "passed"]
    assert outcome.steps["grandchild"]["blocked_by"] == "broken"
    assert outcome.red_cases == ["broken"]


def test_a_step_sees_only_its_ancestors_environment_in_plan_order(project):
    outcome = project.run("""
        setup:
          - set_env: {set: {FROM_SETUP: 1, GONE: 1}}
        checks:
          - {id: slow, run: sleep 0.3}
          - {id: a, needs: slow, set_env: {set: {X: a}, prepend: {LIST: a}}}
          - {id: b, set_env: {set: {X: b}, prepend: {LIST: b, PATH: tools}, append: {LIST: z}, unset: GONE}}
          - {id: left-out, needs: [b, a], when: {backend: rocm}, set_env: {set: {X: no}}}
          - id: both
            needs: left-out
            run: echo "$FROM_SETUP $X $LIST ${GONE-gone} ${{ env.X }} ${PATH%%:*}"
          - {id: own, run: 'echo "[${X-}] $OWN"', env: {OWN: 1}}
          - {id: after-own, needs: own, run: 'echo "[${OWN-}]"'}
        teardown:
          - {id: plain, run: 'echo "$FROM_SETUP [${X-}]"'}
          - {id: needy, needs: a, run: echo $X}
        """)
    printed = {name: step.get("output") for name, step in outcome.steps.items()}
    assert printed["both"] == f"1 b b:a:z gone b {project.folder / 'tools'}"
    assert (printed["own"], printed["after-own"]) == ("[] 1", "[]")
    assert (printed["plain"], printed["needy"]) == ("1 []", "a")


@pytest.mark.slow
def test_the_launchers_python_settings_are_not_inherited(project):
    own = os.path.dirname(sys.executable)
    outcome = project.run(
        "checks: [{id: a, run: 'echo \"[${PYTHONPATH-}${PYTHONOPTIMIZE-}${VIRTUAL_ENV-}] $KEPT $PATH\"'}]",
        env={"PYTHONOPTIMIZE": "1", "KEPT": "kept", "VIRTUAL_ENV": sys.prefix, "PATH": f"{own}:/usr/bin:/bin"},
    )
    assert outcome.steps["a"]["output"] == "[] kept /usr/bin:/bin"


def test_conditions(project):
    outcome = project.run(
        """
        vars:
          torch: 2.13.0a0+rocm10
          fast: false
          cc: {cases: [{when: {backend: rocm}, value: hipcc}, {when: {backend: cpu}, value: c++}, {value: other}]}
          none: {cases: [{when: {backend: xpu}, value: icpx}]}
        checks:
          - {id: all-hold, run: "true", when: {os: linux, backend: [cuda, cpu], vars.torch: ">=2.13", vars.cc: c*}}
          - {id: any-holds, run: "true", when: [{backend: rocm}, {env.UNSET_VARIABLE: ""}]}
          - {id: switched, run: "true", when: {vars.fast: true}}
          - {id: one-misses, run: "true", when: {os: linux, gpu.count: ">0"}}
          - {id: unless, run: "true", unless: {backend: cpu}}
          - {id: required, run: "true", require: {backend: [rocm, cuda]}}
          - {id: no-case, run: "echo ${{ vars.none }}"}
        """,
        "--var",
        "fast=yes",
    )
    assert list(outcome.statuses.values()) == ["passed"] * 3 + ["skipped"] * 2 + ["failed", "error"]
    assert outcome.steps["one-misses"]["message"] == "gpu.count is 0, not >0"
    assert "backend is cpu, not rocm or cuda" in outcome.steps["required"]["message"]
    assert "plan.yaml:5:9: no case of vars.none applies" in outcome.steps["no-case"]["message"]


def test_outputs_reach_descendants_row_by_row(project):
    outcome = project.run("""
        checks:
          - id: make
            matrix: {n: [1, 2]}
            run: echo v=0; echo v=${{ matrix.n }}0
            outputs: {v: {pattern: 'v=(\\d+)'}}
          - {id: use, matrix: {n: [1, 2]}, needs: "make[n=${{ matrix.n }}]", run: "echo ${{ steps.make.v }}"}
          - {id: gate, needs: make, run: "true", when: {"steps.make[n=2].v": ">15"}}
          - {id: absent, run: "true", when: {os: windows}, outputs: {v: {pattern: x}}}
          - {id: orphan, needs: absent, run: "echo ${{ steps.absent.v }}"}
          - {id: unmatched, run: echo a, outputs: {v: {pattern: x}}}
        """)
    assert [outcome.steps[f"use[n={n}]"]["output"] for n in (1, 2)] == ["10", "20"]
    assert outcome.statuses["gate"] == "passed"
    assert outcome.red == ["orphan", "unmatched"]
    assert "absent was skipped" in outcome.steps["orphan"]["message"]


def test_xfail(project):
    outcome = project.run("""
        checks:
          - {id: known, run: "false", xfail: a driver bug}
          - {id: after, run: "true", needs: known}
          - {id: fixed, run: "true", xfail: a driver bug}
          - {id: unrunnable, run: [no-such-program], xfail: a driver bug}
        """)
    assert list(outcome.statuses.values()) == ["xfailed", "skipped", "xpassed", "error"]
    assert outcome.red_cases == ["fixed", "unrunnable"]


@pytest.mark.parametrize("script", ["echo", "echo ${{ work_dir }}"])
def test_a_step_that_could_not_begin_is_not_excused_by_xfail_and_shows_its_hint(project, script):
    common = f'run: "{script}", xfail: a driver bug, name: Peers, hint: Use the big machine.'
    outcome = project.run(f"checks: [{{require: {{backend: rocm}}, {common}}}, {{gpus: 2, {common}}}]")
    seen = [(step["status"], step["name"], step["hints"][0]["remedy"]) for step in outcome.report["steps"]]
    assert seen == [("failed", "Peers", "Use the big machine.")] * 2


def test_an_output_without_a_value_matters_to_a_condition_only_if_nothing_else_decides(project):
    outcome = project.run("""
        setup: [{id: sdk, run: echo 7, when: {backend: rocm}, outputs: {v: {pattern: .+}}}]
        checks:
          - {id: all, run: "true", when: {steps.sdk.v: ">=7", backend: rocm}}
          - {id: any, run: "true", when: [{steps.sdk.v: ">=7"}, {backend: cpu}]}
          - {id: open, run: "true", when: {steps.sdk.v: ">=7", backend: cpu}}
        """)
    assert outcome.statuses == {"sdk": "skipped", "all": "skipped", "any": "passed", "open": "error"}


def test_retries(project):
    outcome = project.run("""
        checks:
          - {id: flaky, run: "echo x >> tries; test $(wc -l < tries) -ge 3", retries: 5}
          - {id: hopeless, run: "echo x >> others; false", retries: 1}
        """)
    assert (outcome.steps["flaky"]["flaky"], outcome.steps["flaky"]["attempts"]) == (True, 3)
    assert outcome.junit.find(".//testcase[@name='flaky']/flakyFailure") is not None
    assert outcome.red == ["hopeless"]
    assert (project.folder / "others").read_text() == "x\nx\n"


def test_teardown_always_runs_goes_on_and_counts(project):
    outcome = project.run("""
        setup:
          - set_env: {set: {A: made}}
          - {id: broken, run: "false", outputs: {v: {pattern: x}}}
          - {id: later, run: "true"}
        checks: [{id: check, run: "true"}]
        teardown:
          - {id: first, run: "false"}
          - {id: second, run: echo $A, needs: [first, check]}
          - {id: third, run: "echo ${{ steps.broken.v }}"}
        """)
    assert list(outcome.statuses.values())[1:] == ["failed", "blocked", "blocked", "failed", "passed", "blocked"]
    assert outcome.steps["second"]["output"] == "made"
    assert project.run("{checks: [{run: 'true'}], teardown: [{run: 'false'}]}").code == 1


def test_checks_run_side_by_side_up_to_the_jobs(project):
    meet = """
        checks:
          - matrix: {n: [1, 2, 3]}
            cwd: ${{ work_dir }}
            timeout: TIMEOUT
            run: touch ${{ matrix.n }}; until [ -e 1 -a -e 2 -a -e 3 ]; do sleep 0.02; done
        """
    assert project.run(meet.replace("TIMEOUT", "60"), "-j", "3").code == 0
    assert "run-1[n=1]" in project.run(meet.replace("TIMEOUT", "0.5"), "-j", "1").red


def test_fail_fast_starts_no_more_checks_but_tears_down(project):
    plan = "{checks: [{run: 'false'}, {run: 'true'}], teardown: [{run: 'true'}]}"
    assert list(project.run(plan, "--fail-fast", "-j", "1").statuses.values()) == ["failed", "skipped", "passed"]


@pytest.mark.parametrize(
    "plan",
    [
        "checks: [{run: 'true', when: {backend: rocm}}]",
        "checks: [{set_env: {set: {A: 1}}}]",
        "checks: [{run: 'false', xfail: known}]",
        "setup: [{run: 'true'}]",
        "checks: [{id: s, run: echo up; sleep 60, background: {ready: {stdout: up}}},"
        " {run: 'true', needs: s, when: {backend: rocm}}]",
    ],
)
def test_a_run_in_which_no_check_passed_is_red(project, plan):
    outcome = project.run(plan)
    assert (outcome.code, outcome.red_cases) == (5, ["planrun"])


@pytest.mark.parametrize("kind", ["torch: {}", "pip: {packages: [six]}"])
def test_a_kind_that_needs_an_interpreter_under_test_is_an_error_without_one(project, kind):
    assert project.run(f"checks: [{{id: a, {kind}}}]").statuses == {"a": "error"}
