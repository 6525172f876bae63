"""When a merge is green, and what it says when it is not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.analysis.merge.merged import merge_reports
from tests.analysis.merge.samples import report, shard, step

SKIPPED = step("a", "skipped")

GREEN = {
    "hosts": [report("a", "x"), report("b", "x")],
    "shards shared out": [shard("a", 1, 2, "x"), shard("b", 2, 2, "y")],
    "a host took two shards": [shard("a", 1, 3, "x"), shard("b", 2, 3, "y"), shard("a", 3, 3, "z")],
    "each host ran all": [shard(host, index, 2, f"x{index}") for host in "ab" for index in (1, 2)],
    "a shard had no check": [shard("a", 1, 2, "x"), shard("b", 2, 2)],
    "each backend has its own split": [shard("a", 1, 1, "x"), *(shard("b", i, 2, "x", backend="cuda") for i in (1, 2))],
    "other models, in other numbers": [report("a", "x", cards=8), report("b", "x", gpu="Radeon")],
    "another plan needs no GPU": [report("a", "x"), report("b", "x", plan="lint", backend="cpu")],
    "set-up alone was asked for": [report("a", install_only=True, exit_code=0, problem="")],
}
RED = {
    "missing shard": ([shard("a", 1, 3, "x"), shard("b", 3, 3, "y")], "shard 2/3 of linux is missing"),
    "one host lacks a shard": (
        [shard("a", 1, 2, "x"), shard("a", 2, 2, "y"), shard("b", 1, 2, "x")],
        "shard 2/2 of linux is missing for b",
    ),
    "a shard twice is not two shards": ([shard("a", 1, 2, "x"), shard("a", 1, 2, "x")], "shard 2/2"),
    "namesakes": ([shard("a", 1, 2, "x"), shard("a", 1, 2, "x"), shard("a", 2, 2, "y")], "2 runs of shard 1/2"),
    "other checks": ([shard("a", 1, 2, "x"), shard("b", 2, 2, "y", digest="new")], "another revision"),
    "lost a card": ([report("a", "x", cards=2), report("b", "x")], "only 1 of 2 GPUs found: it lacks 1 x Instinct"),
    "lost all cards": ([report("a", "x"), report("b", "x", backend="cpu")], "no GPU was found"),
    "a mask hides all cards": ([report("a", "x"), report("b", "x", cards=0)], "no GPU was found"),
    "other version": (
        [shard("a", i, 2, "x", digest=str(i), versions={"planrun": f"0.{i}.0"}) for i in (1, 2)],
        "which planrun 0.2.0 made, not planrun 0.1.0; run all shards with one version\nshard 1/2",
    ),
    "two versions of one number": (
        [shard("a", i, 2, "x", digest=str(i), versions={"planrun": "0.1.0"}) for i in (1, 2)],
        "may be from another version of planrun",
    ),
    "other count": ([shard("a", 1, 2, "x"), shard("b", 2, 3, "y")], "split the plan in 3"),
    "other backend": ([shard("a", 1, 2, "x"), shard("b", 2, 2, "y", backend="cpu")], "ran on linux with cpu"),
    "other plan": ([shard("a", 1, 2, "x"), shard("b", 2, 2, "y", plan="windows")], "shard 1/2 of windows"),
    "a whole run is no shard": ([shard("a", 1, 2, "x"), report("b", "x", "y")], "shard 2/2"),
    "absurd count": ([shard("a", 1, 10**12, "x")], "shard 2/1000000000000"),
    "incomplete": ([report("a", "x"), report("b", "x", complete=False)], "incomplete"),
    "incomplete empty shard": ([shard("a", 1, 2, "x"), shard("b", 2, 2, complete=False, problem="")], "incomplete"),
    "interrupted": ([report("a", "x", exit_code=130, problem="interrupted")], "interrupted"),
    "red for no stated reason": ([report("a", "x", exit_code=1)], "exited with code 1"),
    "green exit with a red step": ([report("a", "x", step("y", "xpassed", "surprise"), exit_code=0)], "surprise"),
    "one host proved nothing": ([report("a", "x"), report("b", SKIPPED)], "no check passed"),
    "one host proved nothing in any shard": (
        [shard("a", 1, 2, "x"), shard("a", 2, 2), shard("b", 1, 2, SKIPPED), shard("b", 2, 2)],
        "no check passed",
    ),
}


def reasons(merged):
    return [each.message for each in (*merged.gaps, *(each for run in merged.runs for each in run.failures))]


@pytest.mark.parametrize("case", GREEN)
def test_green(case):
    merged = merge_reports(GREEN[case])
    assert (merged.exit_code, reasons(merged)) == (0, [])


@pytest.mark.parametrize("case", RED)
def test_red(case):
    reports, reason = RED[case]
    merged = merge_reports(reports)
    assert merged.exit_code == 1
    assert reason in "\n".join(reasons(merged))


def test_if_no_check_passed_anywhere_the_code_is_5():
    merged = merge_reports([shard("a", 1, 2, SKIPPED), shard("b", 2, 2)])
    assert (merged.exit_code, reasons(merged)) == (5, ["no check passed"] * 2)


@given(hosts=st.integers(1, 4), count=st.integers(2, 5), shared_out=st.booleans(), data=st.data())
def test_losing_any_one_shard_is_red(hosts, count, shared_out, data):
    reports = [
        shard(f"h{host}-{index * shared_out}", index, count, f"x{index}")
        for host in range(hosts)
        for index in range(1, count + 1)
    ]
    reports = data.draw(st.permutations(reports))
    assert merge_reports(reports).exit_code == 0
    (reason,) = reasons(merge_reports(reports[1:]))
    assert reason.startswith(f"shard {reports[0].shard[0]}/{count} ")


@given(st.lists(st.sampled_from(["a", "A", "a~2", "a/b", "a_b", "..", "", "aux", "é"]) | st.text(), max_size=8))
def test_names_are_unique_and_can_be_folders(hosts):
    names = [run.name for run in merge_reports([report(host, "x") for host in hosts]).runs]
    assert len({name.lower() for name in names}) == len(hosts)
    assert not [name for name in names if name.strip(".") in ("", "aux") or set(name) & set("/\\:\0")]


@pytest.mark.parametrize(
    ("reports", "notices"),
    [
        ([report(host, "x", backend="cpu") for host in "ab"], ["no GPU was tested"]),
        ([report("a", "x"), report("b", "x", backend="cpu")], ["no GPU was tested on b"]),
        ([shard("a", 1, 2, "x"), shard("b", 2, 2, "y")], []),
        ([report("a", "x", cards=2)], ["only 1 of 2 GPUs tested"]),
        ([shard("a", i + 1, 2, step("x", gpus=[f"GPU {i}: Instinct MI300X"]), cards=2) for i in (0, 1)], []),
        ([shard("a", i, 2, "x", partial=f"-k x, shard {i}/2", filters="-k x") for i in (1, 2)], ["partial run (-k x)"]),
        ([report("a", "x", partial="--tag t", filters="--tag t"), report("b", "x")], ["partial run (--tag t) on a"]),
    ],
)
def test_notices_survive(reports, notices):
    assert merge_reports(reports).notices == notices
