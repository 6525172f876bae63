"""-k, --tag, --rerun-failed, --shard, --install-only, --dry-run, and the other commands."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import planrun
from planrun.pipeline import selection

PLAN = """
    setup: [{id: prepare, run: "true"}]
    checks:
      - {id: build, run: "true"}
      - {id: size, needs: build, matrix: {n: [1, 10]}, run: "test ! -e broken-${{ matrix.n }}", tags: slow}
      - {id: size-limit, name: Memory ceiling, run: "true", tags: quick}
    teardown: [{id: clean, run: "true", needs: size-limit}]
    """
ALL = ["build", "size[n=1]", "size[n=10]", "size-limit"]


def checks(outcome):
    assert outcome.statuses["prepare"] == outcome.statuses["clean"] == "passed"
    return [name for name, step in outcome.steps.items() if step["phase"] == "checks"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-k", "size"], ALL[:3]),
        (["-k", "size[n=1]"], ALL[:2]),
        (["-k", "SIZ"], ALL),
        (["-k", "*=10]"], ["build", "size[n=10]"]),
        (["-k", "ceiling", "-k", "build"], ["build", "size-limit"]),
        (["--tag", "quick"], ["size-limit"]),
        (["--shard", "1/2"], ALL[:3]),
        (["--shard", "2/2"], ["size-limit"]),
    ],
)
def test_a_selection_brings_what_it_needs_and_says_that_it_is_partial(project, arguments, expected):
    outcome = project.run(PLAN, *arguments)
    assert (outcome.code, checks(outcome)) == (0, expected)
    assert "partial run" in outcome.stdout.splitlines()[-1]
    assert "partial run" in outcome.junit.find(".//property[@name='notice']").get("value")


def test_selecting_nothing_is_red(project):
    outcome = project.run(PLAN, "--shard", "3/3")
    assert (outcome.code, outcome.red_cases, outcome.steps) == (5, ["planrun"], {})


TWO = "checks: [{id: good, run: 'true', tags: quick}, {id: matmul, run: 'false', tags: slow}]"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("-k good -k matmull", "-k matmull matches no check; did you mean 'matmul'?"),
        ("-k nothing", "-k nothing matches no check"),
        ("--tag quick --tag slwo", "--tag slwo matches no check; did you mean 'slow'?"),
        ("-k good -k matmull --shard 1/2", "-k matmull matches no check"),
    ],
)
def test_a_filter_that_matches_nothing_is_refused(project, arguments, problem):
    outcome = project.run(TWO, *arguments.split())
    assert (outcome.code, outcome.red_cases, outcome.steps) == (2, ["planrun"], {})
    assert problem in outcome.stderr
    assert problem in project.run(TWO, "--dry-run", *arguments.split()).stderr


def test_a_filter_needs_to_match_in_only_one_of_the_plans(project):
    project.write("a.yaml", "checks: [{id: first, run: 'true'}]")
    project.write("b.yaml", "checks: [{id: second, run: 'true'}]")
    assert project.planrun("run", "a.yaml", "b.yaml", "--backend", "cpu", "-k", "first", "-k", "second").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("between", ["-k a", "--tag first", "--shard 1/3", "--install-only", "-k a --rerun-failed"])
def test_rerun_failed_remembers_through_a_partial_run(project, between):
    plan = "checks: [{id: a, run: test -e fixed, tags: first}, {id: b, run: 'false'}, {id: c, run: 'true'}]"
    project.run(plan)
    project.run(plan, *between.split())
    project.write("fixed", "")
    assert project.run(plan, "--rerun-failed").statuses == {"a": "passed", "b": "failed"}
    assert project.run(plan, "--rerun-failed").statuses == {"b": "failed"}


def test_rerun_failed_takes_what_has_never_run(project):
    project.run(TWO, "-k", "good")
    assert project.run(TWO, "--rerun-failed").statuses == {"matmul": "failed"}


SHARDED = """
vars: {size: 1, token: ""}
secrets: [token]
setup: [{run: echo ready}]
checks: [{id: a, run: "true"}, {id: b, run: "echo ${{ vars.size }}", when: {os: linux}}]
"""


@pytest.mark.parametrize(
    ("old", "new", "arguments", "code"),
    [
        ("echo ${{", "false ${{", [], 1),
        ("echo ready", "echo set", [], 1),
        ("os: linux", "os: windows", [], 1),
        ("size: 1", "size: 2", [], 1),
        ("", "", ["--var", "size=2"], 1),
        ("setup:", "# A remark changes nothing.\nsetup:  ", ["--var", "token=another-hosts", "-j", "1"], 0),
    ],
)
def test_only_shards_of_the_same_plan_and_vars_complete_one_another(project, old, new, arguments, code):
    project.run(SHARDED, "--shard", "2/2", "--out", "shards/2")
    project.run(SHARDED.replace(old, new), "--shard", "1/2", "--out", "shards/1", *arguments)
    outcome = project.planrun("merge", "shards", "--out", "out")
    assert outcome.code == code, outcome
    assert ("does not match others" in outcome.stdout) == bool(code)


def test_a_set_up_steps_repeat_command_runs_teardown_too(project):
    plan = "{setup: [{id: lease, run: 'false'}], checks: [{id: a, run: 'true'}], teardown: [{id: bye, run: 'true'}]}"
    command = shlex.split(project.run(plan).steps["lease"]["repeat"])
    assert project.planrun(*command[1:], "--out", "out").statuses == {
        "lease": "failed",
        "a": "blocked",
        "bye": "passed",
    }


def test_rerun_failed_carries_no_old_pass_forward(project):
    project.write("broken-10", "")
    assert project.run(PLAN).red == ["size[n=10]"]
    assert project.run(PLAN, "--rerun-failed").red == ["size[n=10]"]
    (project.folder / "broken-10").unlink()
    outcome = project.run(PLAN, "--rerun-failed")
    assert (outcome.code, checks(outcome)) == (0, ["build", "size[n=10]"])
    assert checks(project.run(PLAN, "--rerun-failed")) == ALL


def test_a_failures_repeat_command_runs_just_that_check(project):
    project.write("broken-1", "")
    command = shlex.split(project.run(PLAN).steps["size[n=1]"]["repeat"])
    outcome = project.planrun(*command[1:], "--out", "out")
    assert (command[0], checks(outcome), outcome.red) == ("planrun", ALL[:2], ["size[n=1]"])


def test_install_only_runs_set_up_alone(project):
    outcome = project.run(PLAN, "--install-only")
    assert (outcome.code, outcome.statuses) == (0, {"prepare": "passed"})


@given(needs=st.lists(st.lists(st.integers(0, 30), max_size=2), min_size=1, max_size=20), count=st.integers(1, 6))
def test_shards_part_the_checks_and_keep_needs_together(tmp_path, needs, count):
    lines = [
        f"  - {{id: s{index}, run: x, needs: {[f's{need}' for need in own if need < index]}}}\n"
        for index, own in enumerate(needs)
    ]
    (tmp_path / "plan.yaml").write_text("checks:\n" + "".join(lines))
    steps = planrun.load(tmp_path / "plan.yaml").steps
    shards = [selection.shard(steps, index, count) for index in range(1, count + 1)]
    assert sorted(step.id for shard in shards for step in shard) == sorted(step.id for step in steps)
    for shard in shards:
        assert {need for step in shard for need in step.needs} <= {step.id for step in shard}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--backend", "rcom"], "did you mean 'rocm'?"),
        (["-j", "0"], "-j takes a number from 1"),
        (["-j", "many"], "invalid int value"),
        (["--shard", "3/2"], "an I from 1 to N"),
        (["--var", "oops"], "expected NAME=VALUE"),
        (["--var", "unknown=1"], "has no such var"),
        (["--use-python", "no-such-python"], "there is no program"),
        (["--use-python", ""], "--use-python is empty"),
        (["--use-python", "true"], "is not a working Python"),
        (["--frobnicate"], "unrecognized arguments"),
        (["--partition", "gpu"], "--slurm"),
    ],
)
def test_bad_usage_replaces_a_green_report_with_a_red_one(project, arguments, cause):
    project.write("out/junit.xml", '<testsuites name="planrun"/>')
    outcome = project.run(PLAN, *arguments)
    assert (outcome.code, outcome.red_cases) == (2, ["planrun"])
    assert cause in outcome.stderr


def test_a_plan_that_no_longer_parses_turns_its_own_folder_red(project):
    project.write("plan.yaml", "name: nightly\nchecks: [{run: 'true'}]")
    assert project.planrun("run", "plan.yaml", "--backend", "cpu").code == 0
    project.write("plan.yaml", "name: nightly\nchecks: [{run: 'true'")
    assert project.planrun("run", "plan.yaml", "--backend", "cpu").code == 2
    assert "<error" in (project.folder / "test-results/nightly/junit.xml").read_text()


def test_a_plan_for_another_system_is_refused(project):
    outcome = project.run("{os: windows, checks: [{run: 'true'}]}")
    assert (outcome.code, outcome.red_cases) == (2, ["planrun"])


def test_several_plans_get_a_folder_each_and_the_worst_code(project):
    project.write("plans/good.yaml", "checks: [{run: 'true'}]")
    project.write("plans/bad.yml", "checks: [{run: 'false'}]")
    assert project.planrun("run", "bad", "good", "--out", "out", "--backend", "cpu").code == 1
    assert "<failure" in (project.folder / "out/bad/junit.xml").read_text()
    assert 'failures="0" errors="0"' in (project.folder / "out/good/junit.xml").read_text()


@pytest.mark.parametrize("backend", ["rocm", "cuda", "xpu", "cpu"])
@pytest.mark.parametrize("plan", ["linux", "windows", "multiarch"])
def test_a_dry_run_resolves_any_shipped_plan_and_touches_nothing(project, plan, backend):
    outcome = project.planrun("run", plan, "--dry-run", "--backend", backend)
    assert outcome.code == 0, outcome
    assert "cannot be resolved" not in outcome.stdout, outcome
    assert "    $ " in outcome.stdout
    assert not list(project.folder.iterdir())


def test_a_dry_run_shows_values_commands_and_skips(project):
    plan = """
        os: windows
        vars: {cc: {cases: [{when: {backend: rocm}, value: hipcc}, {value: cl}]}}
        checks:
          - run: ["${{ vars.cc }}", "a b", "${{ gpu.arch }}"]
          - {run: x, when: {backend: cuda}}
        """
    printed = project.run(plan, "--dry-run", "--var", "gpu_arch=GFX1151", backend="rocm").stdout
    assert '$ hipcc "a b" gfx1151' in printed
    assert "skipped: backend is rocm, not cuda" in printed
    assert "no check is selected by shard 9/9" in project.run(plan, "--dry-run", "--shard", "9/9").stdout


def test_validate_list_and_schema(project):
    assert project.validate(PLAN).stdout == "plan.yaml: valid, 6 steps\n"
    listed = project.planrun("list", "plan.yaml").stdout.splitlines()
    assert [line.split()[1] for line in listed] == ["prepare", *ALL, "clean"]
    assert '"$schema"' in project.planrun("schema").stdout
    missing = project.planrun("validate", "linx", "plan.yaml")
    assert (missing.code, missing.stderr) == (2, "there is no plan 'linx'; did you mean 'linux'?\n")


@pytest.mark.parametrize(
    "command", [["validate"], ["run", "--backend", "cpu"], ["run", "--dry-run", "--backend", "cpu"]]
)
def test_a_var_needs_only_one_of_several_plans_to_take_it(project, command):
    project.write("a.yaml", "{vars: {n: 1}, checks: [{run: 'test ${{ vars.n }} = 2'}]}")
    project.write("b.yaml", "checks: [{run: 'true'}]")
    assert project.planrun(*command, "a.yaml", "b.yaml", "--var", "n=2").code == 0
    unknown = project.planrun(*command, "a.yaml", "b.yaml", "--var", "m=2")
    assert (unknown.code, "--var m: a.yaml has no such var" in unknown.stderr) == (2, True)


def test_a_var_that_every_include_sets_cannot_be_overridden_in_vain(project):
    project.write("part.yaml", "{vars: {n: 1}, steps: [{run: 'true'}]}")
    outcome = project.run("checks: [{include: part.yaml, with: {n: 3}}]", "--var", "n=2")
    assert outcome.code == 2
    assert (
        outcome.stderr == "--var n would change nothing: `with` sets it at plan.yaml:1:41; plan.yaml offers no vars\n"
    )
