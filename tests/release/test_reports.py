"""Released reports say some things only in English, such as "not started". They must keep that meaning."""

import json
import re
import shutil

import pytest

from planrun import Report
from planrun.report.json_file import read_report
from tests.release.surface import STORED, lost, stored

NAMES = sorted(path.stem for path in (STORED / "reports").glob("*.json"))
NO_GPU = "no GPU was tested"


def files(names):
    return [f"reports/{name}.json" for name in names.split()]


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_report_opens_whole(name):
    data = stored(f"reports/{name}.json")
    report = Report.from_json(data)
    assert report.ok == (data["complete"] and data["exit_code"] == 0)
    for step, written in zip(report.steps, data["steps"], strict=True):
        plain = {key: value for key, value in written.items() if key not in ("hints", "cases")}
        assert {key: getattr(step, key) for key in plain} == plain
    if "runs" in data:  # a Report has no place for these two of a merge
        del data["runs"], data["notices"]
    assert not list(lost(data, report.to_json()))


def test_a_metric_that_a_kind_stored_as_a_truth_value_opens(project):
    data = stored(f"reports/{NAMES[0]}.json")
    data["steps"][0]["metrics"] = {"up": True}
    assert read_report(project.write("report.json", json.dumps(data))).steps[0].metrics == {"up": 1}


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_report_is_no_worse_than_itself(project, name):
    outcome = project.planrun("compare", *files(f"{name} {name}"))
    assert outcome.code == (name == "killed"), outcome
    assert (NO_GPU in outcome.stdout) == (stored(f"reports/{name}.json")["host"]["backend"] == "cpu")


@pytest.mark.parametrize(
    ("names", "code", "shown"),
    [
        ("green every-status", 1, ["licence", "blocked", "fixed-bug", "suite", "Restart lmgrd."]),
        ("every-status green", 0, ["licence"]),
        ("gpu green", 1, ["H100", "gbps", "2500", NO_GPU]),
        ("green gpu", 0, ["H100"]),
        ("green shard-1", 0, ["shard 1/2"]),
        ("lab-green lab-fail-fast", 1, ["train"]),
    ],
)
def test_compare_keeps_its_verdict(project, names, code, shown):
    outcome = project.planrun("compare", *files(names))
    assert outcome.code == code, outcome
    assert not [text for text in shown if text not in outcome.stdout]


def test_noise_hides_a_metric_that_moved_less(project):
    assert "gbps" not in project.planrun("compare", *files("green gpu"), "--noise", "500").stdout


@pytest.mark.parametrize(
    ("name", "again"),
    [
        ("every-status", "licence solve tool fixed-bug suite"),
        ("fail-fast", "licence solve tool fixed-bug suite last"),
        ("green", "bandwidth left-out known-bug flaky licence solve tool fixed-bug suite last"),
    ],
)
def test_rerun_failed_takes_what_was_red_blocked_or_not_started(project, name, again):
    (project.folder / "out").mkdir()
    shutil.copy(STORED / "reports" / f"{name}.json", project.folder / "out" / "report.json")
    outcome = project.planrun("run", "nightly.yaml", "--backend", "cpu", "--out", "out", "--rerun-failed")
    assert outcome.code == 0, outcome
    assert set(outcome.steps) == {"prepare", *again.split(), "bye"}


@pytest.mark.parametrize(
    ("names", "code", "notices"),
    [
        ("gpu", 0, []),
        ("green gpu", 1, [f"{NO_GPU} on node1"]),
        ("every-status gpu", 1, [f"{NO_GPU} on node2"]),
        ("shard-1 shard-2", 0, [NO_GPU]),
        ("shard-1", 1, [NO_GPU]),
        ("busy-shard idle-shard", 0, [NO_GPU, "partial run (--tag quick)"]),
        ("idle-shard", 1, [NO_GPU, "partial run (--tag quick)"]),
        ("none-selected-1 none-selected-2", 5, [NO_GPU, "partial run (--tag other)"]),
        ("install-only", 0, [NO_GPU, "partial run (--install-only)"]),
        ("green interrupted", 1, [NO_GPU]),
        ("green killed", 1, [NO_GPU]),
        ("lab-shard-1 lab-shard-2", 0, [NO_GPU]),
        ("lab-shard-1", 1, [NO_GPU]),
        ("lab-cards", 1, ["partial run (-k state)"]),
    ],
)
def test_merge_keeps_its_verdict_and_notices(project, names, code, notices):
    outcome = project.planrun("merge", *files(names), "--out", "out")
    assert outcome.code == outcome.report["exit_code"] == code, outcome
    assert bool(outcome.red_cases) == bool(code)
    assert outcome.report["notices"] == notices


MERGED = {
    "merge": {"node2": "every-status", "gpu1": "gpu", "node3-shard1of2": "shard-1", "node4-shard2of2": "shard-2"},
    "lab-merge": {
        "node1": "lab-green",
        "node2": "lab-fail-fast",
        "node3-shard1of2": "lab-shard-1",
        "node4-shard2of2": "lab-shard-2",
    },
}


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("merge", MERGED)
def test_a_merge_of_stored_runs_or_of_their_stored_merge_holds_all_that_it_did(project, merge, again):
    copies = MERGED[merge]  # which a merge keeps beside its report
    names = merge if again else " ".join(copies.values())
    for run, name in copies.items():
        project.write(f"reports/runs/{run}/report.json", (STORED / "reports" / f"{name}.json").read_text())
    outcome = project.planrun("merge", *files(names), "--mixed", "--out", "out")
    released = stored(f"reports/{merge}.json")
    del released["versions"]
    # Logs and artifacts are not stored, so there is nothing for these to name.
    released["steps"] = [{key: step[key] for key in step.keys() - {"log", "artifacts"}} for step in released["steps"]]
    assert outcome.code == 1
    assert not list(lost(released, outcome.report))


def test_merge_groups_failures_by_their_cause(project):
    outcome = project.planrun("merge", *files("causes-1 causes-2 causes-3"), "--out", "out")
    groups = {}
    for line in re.findall(r"^FAILED node.*", outcome.stdout, re.MULTILINE):
        groups.setdefault(line.split()[-1], []).append(re.findall(r"node\d", line))
    assert groups == {
        "same-hint": [["node1", "node2", "node3"]],
        "other-numbers": [["node1", "node2", "node3"]],
        # An exit code says too little, so the last line of output decides, less the host's name.
        "bare-exit": [["node1", "node2"], ["node3"]],
    }


@pytest.mark.parametrize("baseline", ["lab-green", "lab-merge"])
def test_a_stored_run_is_a_baseline(project, baseline):
    plan = (STORED / "plans" / "lab.yaml").read_text()
    for rate, red in (900, []), (500, ["bandwidth"]):
        project.write("lab.yaml", plan.replace("900", str(rate)))
        outcome = project.planrun("run", "lab.yaml", "--backend=cpu", "--out=out", "--baseline", *files(baseline))
        assert outcome.red == red and outcome.code == bool(red), outcome
