"""`planrun merge`, on folders."""

import json
import shutil
import xml.etree.ElementTree as ET

import pytest

from planrun.cli import main
from tests.analysis.merge.samples import KFD, report, save, shard, step
from tests.support import Outcome, Project, eventually

PLAN = """
setup:
  - {id: prepare, run: echo ready}
checks:
  - {id: one, run: echo first}
  - {id: two, run: echo kept > made.txt && echo second, artifacts: [made.txt]}
"""


@pytest.fixture
def merge(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)

    def merge(*runs, out="out"):
        code = main(["merge", *map(str, runs), "--out", out])
        outcome = Outcome(code, *capsys.readouterr(), tmp_path / out)
        if code != 2:
            assert bool(outcome.red_cases) == bool(outcome.red) == bool(code) == bool(outcome.report["exit_code"])
        return outcome

    return merge


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.portable
def test_real_shards_merge_into_a_folder_that_stands_alone(tmp_path):
    project = Project(tmp_path)
    project.write("plan.yaml", PLAN)
    run = ("run", "plan.yaml", "--backend", "cpu")
    codes = [project.planrun(*run, "--shard", f"{i}/3", "--out", f"shards/{i}").code for i in (1, 2, 3)]
    assert sorted(codes) == [0, 0, 5]
    assert project.planrun("merge", "shards/1", "shards/2", "--out", "out").red_cases == ["(missing)/plan-shard3of3"]

    outcome = project.planrun("merge", "shards", "--out", "out")
    shutil.rmtree(tmp_path / "shards")
    assert (outcome.code, outcome.red_cases) == (0, [])
    assert outcome.stdout.splitlines()[-1] == "PASSED plan: 3 runs passed; no GPU was tested"
    for name in ("junit.xml", "report.json", "report.html"):
        assert "no GPU was tested" in (outcome.out / name).read_text(encoding="utf-8")
    (two,) = (each for name, each in outcome.steps.items() if name.endswith("/two"))
    assert "second" in outcome.log(two["id"])
    assert (outcome.out / two["artifacts"][0]).read_text().strip() == "kept"
    assert len(list(outcome.out.rglob("junit.xml"))) == 1


def test_namesakes_keep_their_own_results(merge, tmp_path):
    for folder, status in (("a", "passed"), ("b", "failed")):
        save(tmp_path / folder, report("localhost", step("x", status, log="x.log")))
        (tmp_path / folder / "x.log").write_text(f"it {status}")
    outcome = merge("a", "b")
    assert outcome.statuses == {"localhost/x": "passed", "localhost~2/x": "failed"}
    assert [case.get("name") for case in outcome.junit.iter("testcase")] == list(outcome.statuses)
    assert len({suite.get("name") for suite in outcome.junit}) == 2
    assert list(map(outcome.log, outcome.steps)) == ["it passed", "it failed"]


def test_a_run_counts_once_however_it_is_named(merge, tmp_path):
    save(tmp_path / "a", shard("n1", 1, 2, "x"))
    save(tmp_path / "b", shard("n1", 2, 2, "y"))
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    (tmp_path / "link").symlink_to("a")
    outcome = merge("a", "a", "a/report.json", "link", "copy", "b")
    assert (outcome.code, len(outcome.report["runs"])) == (0, 2)
    assert outcome.report["notices"] == ["1 exact copy of a run counted once"]


def test_the_console_and_the_job_summary_say_which_host_and_why(merge, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    red = step("access", "failed", "denied\n::error::forged <b>", hints=[KFD], file="plan.yaml", line=7)
    save(tmp_path / "a", report("n1", red, versions={"driver.amdgpu": "6.8"}))
    save(tmp_path / "b", report("n2", "access", versions={"driver.amdgpu": "6.10"}))
    printed, summary = merge("a", "b").stdout, (tmp_path / "summary.md").read_text()
    for fact in ("FAILED n1: access", "plan.yaml:7: denied", KFD.remedy, "amdgpu is 6.8", "1 of 2 hosts failed"):
        assert fact in printed
        assert fact in summary
    assert not [line for line in printed.splitlines() if line.strip().startswith("::")]
    assert all(line.startswith("    ") for line in summary.splitlines()[1:] if line)


GOOD = report("n2", "x").to_json()
UNREADABLE = {
    "empty": "",
    "cut short": json.dumps(GOOD)[:-20],
    "not a report": "[1]",
    "from the future": json.dumps(GOOD | {"format": 99}),
    "wrong type": json.dumps(GOOD | {"duration": "long"}),
    "no such shard": json.dumps(GOOD | {"shard": [3, 2]}),
    "no such status": json.dumps(GOOD).replace('"passed"', '"fine"'),
    "a merge of nothing": json.dumps(GOOD | {"runs": []}),
    "a merge that points elsewhere": json.dumps(GOOD | {"runs": [{"name": "../../a"}]}),
    "a merge that lost its runs": json.dumps(GOOD | {"runs": [{"name": "n2"}]}),
    "no file": None,
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_report_is_red_and_the_rest_is_merged(merge, tmp_path, case):
    save(tmp_path / "all" / "a", report("n1", "x"))
    (tmp_path / "all" / "broken").mkdir()
    if UNREADABLE[case] is not None:
        (tmp_path / "all" / "broken" / "report.json").write_text(UNREADABLE[case])
    outcome = merge("all")
    assert (outcome.code, outcome.statuses["n1/x"]) == (1, "passed")
    (red,) = outcome.red
    assert "broken" in outcome.steps[red]["message"]


def test_a_folder_that_never_arrived_is_red(merge, tmp_path):
    save(tmp_path / "a", report("n1", "x"))
    assert merge("a", "n2").red_cases == ["n2/(run)"]


def test_a_merge_can_be_merged_again(merge, tmp_path):
    save(tmp_path / "1", shard("a", 1, 2, step("x", log="logs/x.log"), backend="cpu"))
    (tmp_path / "1" / "logs").mkdir()
    (tmp_path / "1" / "logs" / "x.log").write_text("words")
    save(tmp_path / "2", shard("b", 2, 2, "y", backend="cpu"))
    assert merge("1", out="half").code == merge("half", out="still-half").code == 1
    shutil.rmtree(tmp_path / "1")
    whole = merge("still-half", "2", out="whole")
    assert (whole.code, whole.log("a-shard1of2/x"), whole.report["notices"]) == (0, "words", ["no GPU was tested"])
    assert merge("whole", "2").steps == whole.steps

    save(tmp_path / "3", report("c", step("x", "failed"), backend="cpu"))
    assert merge("whole", "3", "gone", out="red").red == merge("red").red == ["c/x", "gone/(run)"]


@pytest.mark.parametrize(
    ("given", "out"),
    [("all/a", "all/a"), ("all/a", "all"), ("all/a/report.json", "link"), ("all", "all/a"), ("all", ".")],
)
def test_out_may_not_be_or_hold_an_input(merge, tmp_path, given, out):
    save(tmp_path / "all" / "a", report("n1", step("x", "failed")))
    save(tmp_path / "all" / "b", report("n2", "x"))
    (tmp_path / "link").symlink_to("all/a")
    before = snapshot(tmp_path)
    outcome = merge(given, out=out)
    assert outcome.code == 2
    assert "--out is or holds" in outcome.stderr
    assert snapshot(tmp_path) == before


def test_out_may_lie_beside_the_runs_and_keeps_the_users_files(merge, tmp_path):
    save(tmp_path / "all" / "a", report("n1", step("x", "failed")))
    assert merge("all", out="all/more/merged").code == 1
    (tmp_path / "all/more/merged/notes.txt").write_text("mine")
    save(tmp_path / "all" / "a", report("n2", "x"))
    outcome = merge("all", out="all/more/merged")
    assert outcome.statuses == {"n2/x": "passed"}
    assert [path.name for path in (outcome.out / "runs").iterdir()] == ["n2"]
    assert (outcome.out / "notes.txt").read_text() == "mine"


def test_a_runs_folder_of_the_users_is_left_alone(merge, tmp_path):
    save(tmp_path / "a", report("n1", "x"))
    mine = save(tmp_path / "out" / "runs" / "n1", report("n1", "old"))
    before = snapshot(mine)
    outcome = merge("a")
    assert (outcome.code, len(outcome.red_cases), snapshot(mine)) == (2, 1, before)


def test_a_merge_replaces_its_own_files_and_keeps_what_the_user_put_among_them(merge, tmp_path):
    save(tmp_path / "a", report("n1", step("x", log="x.log"), step("y", log="y.log")))
    for name in "xy":
        (tmp_path / f"a/{name}.log").write_text("words")
    merge("a")
    for hidden in (tmp_path / "out").glob(".*"):
        hidden.unlink()
    mine = [tmp_path / "out/runs/n1" / name for name in ("notes.txt", "x.log")]
    mine[1].unlink()
    for file in mine:
        file.write_text("mine!")
    outcome = merge("a")
    assert [file.read_text() for file in mine] == ["mine!"] * 2
    assert [each["log"] for each in outcome.steps.values()] == ["runs/n1/x+2.log", "runs/n1/y.log"]
    assert outcome.log("n1/x") == "words"

    (tmp_path / "out/report.html").write_text("mine")
    outcome = merge("a")
    assert (outcome.code, outcome.red_cases, (outcome.out / "report.html").read_text()) == (2, ["planrun"], "mine")


def test_the_folder_of_a_merge_that_kept_no_checksums_is_reused(merge, tmp_path):
    save(tmp_path / "a", report("n1", step("x", log="x.log", output="words")))
    (tmp_path / "a/x.log").write_text("words")
    first = merge("a")
    del first.report["files"]
    (first.out / "report.json").write_text(json.dumps(first.report))
    (first.out / ".planrun-made").write_text("runs/**\n")
    assert merge("a").steps == first.steps


def test_a_refused_merge_turns_the_last_one_red_unless_that_is_its_input(merge, tmp_path):
    save(tmp_path / "a", report("n1", "x"))
    for words, red in (["out", "a"], []), (["out/runs/n1"], ["planrun"]), (["a", "--mxed"], ["planrun"]):
        assert merge("a").code == 0
        outcome = merge(*words)
        assert (outcome.code, outcome.red_cases) == (2, red)
        assert (outcome.out / "runs/n1/report.json").exists()


def test_hosts_that_differ_on_purpose_merge_green_with_mixed(merge, tmp_path):
    save(tmp_path / "a", report("n1", "x"))
    save(tmp_path / "b", report("n2", "x", backend="cpu"))
    assert merge("a", "b").red == ["n2/(run)"]
    assert merge("a", "b", "--mixed").code == 0


def test_only_files_inside_a_run_are_taken_along(merge, tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("not for the report")
    paths = ["../private.txt", str(private), "link.log", "nul\0.log"]
    folder = save(tmp_path / "a", report("n1", *(step(f"s{n}", log=p, artifacts=[p]) for n, p in enumerate(paths))))
    (folder / "link.log").symlink_to(private)
    assert merge("a").code == 0
    assert not [path for path, data in snapshot(tmp_path / "out").items() if b"not for the report" in data]


def test_a_killed_merge_leaves_red_where_there_was_green(merge, tmp_path):
    os = pytest.importorskip("posix")
    save(tmp_path / "a", report("n1", "x"))
    assert merge("a").code == 0
    os.mkfifo(tmp_path / "never.json")
    process = Project(tmp_path).start("merge", "a", "never.json", "--out", "out")

    def errors():
        try:
            return [error.get("message") for error in ET.parse(tmp_path / "out" / "junit.xml").iter("error")]
        except FileNotFoundError:
            return []

    try:
        assert eventually(errors)[0].startswith("incomplete")
    finally:
        process.kill()
        process.communicate()
    assert merge("out", out="again").code == 1
