"""Shared, full and read-only folders, and what planrun may delete."""

import json
import os

import pytest

from planrun.pipeline.made_files import REPORTS
from tests.support import eventually, in_mount_namespace

GREEN = "checks: [{id: a, run: echo hello}]"


def test_planrun_deletes_only_what_it_made(project):
    own = [project.write(name, "mine") for name in ("notes.txt", "logs/a.log", "artifacts/x", "scratch/plan/work/x")]
    project.write("plan.yaml", "checks: [{id: a, run: echo 1}, {id: '..', run: echo 2}, {id: A, run: echo 3}]")
    for _ in range(2):
        outcome = project.planrun(
            "run", "plan.yaml", "--out", ".", "--backend", "cpu", env={"PLANRUN_SCRATCH": "scratch"}
        )
        assert outcome.code == 0, outcome
    assert [file.read_text() for file in own] == ["mine"] * 4
    logs = [project.folder / step["log"] for step in json.loads((project.folder / "report.json").read_text())["steps"]]
    assert [log.read_text()[-2] for log in logs] == ["1", "2", "3"]
    assert sorted((project.folder / "logs").iterdir()) == sorted([*logs, own[1]])


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("command", ["run plan.yaml", "run no-such-plan.yaml", "doctor", "merge plan.yaml"])
def test_reports_of_the_users_are_never_replaced(project, command):
    project.write("plan.yaml", GREEN)
    texts = {"report.json": '{"format": 1}', "report.html": "<p>planrun</p>", "junit.xml": "<testsuites/>"}
    for name, text in texts.items():
        project.write(f"out/{name}", text)
    outcome = project.planrun(*command.split(), "--out", "out")
    assert outcome.code == 2 and "out/junit.xml is in the way, and planrun did not make it" in outcome.stderr
    assert {name: (outcome.out / name).read_text() for name in files_in(outcome.out)} == texts


def test_no_green_report_outlasts_a_start_that_a_file_of_the_users_stops(project):
    command = ["run", *(project.write(f"{name}.yaml", GREEN) for name in "ab"), "--backend", "cpu", "--out", "out"]
    assert project.planrun(*command).code == 0
    page = project.write("out/a/report.html", "mine")
    assert (project.planrun(*command).code, page.read_text()) == (2, "mine")
    assert ["<error" in (project.folder / f"out/{name}/junit.xml").read_text() for name in "ab"] == [True, True]


@pytest.mark.parametrize("words", [["--backend", "cpu", "--out", "test-results/a"], ["--mistyped", "a"]])
def test_no_green_report_outlasts_a_command_whose_plan_is_missing_or_comes_late(project, words):
    project.write("plans/a.yaml", GREEN)
    assert project.planrun("run", "a", "--backend", "cpu").code == 0
    assert project.planrun("run", *words).code == 2
    assert "<error" in (project.folder / "test-results/a/junit.xml").read_text()


def test_a_file_that_a_step_puts_in_a_reports_place_stays(project):
    outcome = project.run("""
        checks:
          - {id: page, run: echo mine > out/report.html}
          - {id: suite, run: "echo '<testsuite/>' > out/junit.xml", junit: {path: out/junit.xml}}
        """)
    assert outcome.red_cases == ["suite"] and "its own report" in outcome.steps["suite"]["message"]
    assert (outcome.out / "report+2.html").read_text() == "mine\n" and "now report+2.html" in outcome.stdout


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.parametrize("has_dot_files", [True, False])
def test_a_folder_is_reused_and_what_the_user_changed_in_it_stays(project, has_checksums, has_dot_files):
    project.write("made.txt", "made")
    first = project.run(
        "checks: [{id: a, run: echo 1}, {id: b, run: echo 2, artifacts: made.txt}, {id: c, run: echo 3}]"
    )
    out = first.out
    changed = project.write("out/logs/c.log", first.log("c").replace("3", "4"))
    if not has_checksums:  # as 0.1.0 wrote it
        names = [file["name"] for file in first.report.pop("files")]
        project.write("out/report.json", json.dumps(first.report))
        project.write("out/.planrun-made", "\n".join(["logs/", *names, ""]))
        os.utime(project.write("out/artifacts/b/made.txt", "mine"), (0, changed.stat().st_mtime + 3600))
    else:
        project.write("out/artifacts/b/made.txt", "mine")
    for hidden in () if has_dot_files else out.glob(".*"):
        hidden.unlink()
    project.write("out/artifacts/b/notes.txt", "mine")
    assert project.run(GREEN, "--mistyped").code == 2
    outcome = project.run(GREEN)
    assert (outcome.code, outcome.stderr) == (0, "")
    assert files_in(out) == {*REPORTS, "logs/a.log", "logs/c.log", "artifacts/b/notes.txt", "artifacts/b/made.txt"}


def test_a_partial_run_replaces_only_the_files_of_the_steps_that_it_runs(project):
    plan = """
    checks:
      - {id: train, run: echo trained | tee model.pt, artifacts: model.pt}
      - {id: lint, run: "test -e mended || { echo wrong | tee findings.txt; false; }", artifacts: "*.txt"}
    """
    of_train = {*REPORTS, "logs/train.log", "artifacts/train/model.pt"}
    out = project.run(plan).out
    for options in ["-k", "lint"], ["--rerun-failed"], ["-k", "mistyped"]:
        project.run(plan, *options)
        assert files_in(out) == {*of_train, "logs/lint.log", "artifacts/lint/findings.txt"}
    (project.folder / "findings.txt").rename(project.folder / "mended")
    project.run(plan, "-k", "lint")
    assert files_in(out) - {"logs/lint.log"} == of_train
    project.run(GREEN)
    assert files_in(out) == {*REPORTS, "logs/a.log"}


def test_a_damaged_list_of_made_files_reaches_nothing_outside(project):
    outside = project.write("keep/file", "mine")
    project.write("out/junit.xml", '<testsuites name="planrun"/>')
    project.write("out/.planrun-made", f"../keep/file\n{outside}\n../keep/**\n./**\n../**\nlink/file\nlink/**\n")
    (project.folder / "out/link").symlink_to(outside.parent)
    assert project.run(GREEN).code == 0
    assert outside.read_text() == "mine"


@pytest.mark.slow
def test_two_runs_in_one_folder_have_their_own_scratch(project):
    project.write(
        "plan.yaml",
        """
        vars: {me: ""}
        checks:
          - timeout: 60
            run: |
              echo ${{ vars.me }} > ${{ work_dir }}/owner; touch ${{ vars.me }}.up
              until [ -e a.up -a -e b.up ]; do sleep 0.02; done
              test "$(cat ${{ work_dir }}/owner)" = ${{ vars.me }}
        """,
    )
    runs = [project.start("run", "plan.yaml", "--backend", "cpu", "--out", me, "--var", f"me={me}") for me in "ab"]
    assert [project.finish(run).code for run in runs] == [0, 0]


@pytest.mark.slow
def test_a_second_run_waits_for_the_output_folder(project):
    project.write("first.yaml", "checks: [{id: first, run: 'touch up; until [ -e go ]; do sleep 0.02; done'}]")
    project.write("second.yaml", GREEN)
    first = project.start("run", "first.yaml", "--backend", "cpu", "--out", "out")
    eventually((project.folder / "up").exists)
    second = project.start("run", "second.yaml", "--backend", "cpu", "--out", "out")
    assert "waiting for another run" in second.stdout.readline()
    project.write("go", "")
    assert project.finish(first).code == 0
    assert project.finish(second).statuses == {"a": "passed"}


def test_an_output_folder_that_is_a_file_is_a_clear_error(project):
    project.write("out", "mine")
    outcome = project.run(GREEN)
    assert (outcome.code, outcome.stderr) == (
        2,
        "planrun: cannot write to the output folder out/: a file has that name\n",
    )


@pytest.fixture
def on_small_disk(project):
    """Runs planrun with out/ on a disk of 200 kB that holds a green report, and brings out/ back."""
    (project.folder / "disk").mkdir()

    def run(plan, then):
        script = f"""
            mount -t tmpfs -o size=200k tmpfs disk; echo '<testsuites name="planrun"/>' > disk/junit.xml; {then}
            "$@" --out disk; code=$?; cp -r disk out; exit $code"""
        project.launcher = in_mount_namespace(project.launcher, script)
        return project.run(plan)

    return run


def test_a_read_only_output_folder_is_a_clear_error(on_small_disk):
    outcome = on_small_disk(GREEN, "mount -o remount,ro disk")
    assert outcome.code == 2
    assert "cannot write to the output folder disk/: Read-only file system" in outcome.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plan", "then"),
    [(GREEN, "cat /dev/zero > disk/full 2>/dev/null"), ("checks: [{id: a, run: seq 200000}]", ":")],
    ids=["before the run", "during it"],
)
def test_a_full_disk_is_a_clear_error_and_leaves_no_green_report(on_small_disk, plan, then):
    outcome = on_small_disk(plan, then)
    assert outcome.code == 2
    assert "No space left on device" in outcome.stderr
    assert not (outcome.out / "junit.xml").exists() or outcome.red_cases


def test_teardown_starts_on_a_full_scratch_disk(project, on_small_disk):
    project.env["PLANRUN_SCRATCH"] = "disk/scratch"
    outcome = on_small_disk(
        """
        checks: [{id: fill, run: "cat /dev/zero > disk/full 2>/dev/null || true"}]
        teardown: [{run: "cat /dev/zero > disk/more 2>/dev/null || touch first"}, {run: rm disk/full && touch second}]
        """,
        ":",
    )
    assert [(project.folder / name).exists() for name in ("first", "second")] == [True, True], outcome


def test_a_step_that_removes_the_output_folder_costs_no_result(project):
    outcome = project.run("checks: [{id: clean, run: rm -r out}, {id: after, needs: clean, run: echo kept; false}]")
    assert (outcome.code, outcome.statuses) == (1, {"clean": "passed", "after": "failed"})
    assert "\nkept\n" in outcome.log("after")
