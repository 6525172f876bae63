"""What counts as a change between two runs, and how it is told."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.analysis.compare import Change, compare, render
from planrun.results import ChildCase, Gpu, Hint, Host, Status
from tests.diagnosis.support import report, step
from tests.standins.actions_runner import commands

statuses = st.lists(st.sampled_from([None, *Status]), min_size=4, max_size=4)


def run_of(statuses, **fields):
    return report(*(step(f"s{index}", status) for index, status in enumerate(statuses) if status), **fields)


@pytest.mark.parametrize(
    ("before", "after", "change", "worse"),
    [
        ("passed", "passed", None, False),
        ("passed", "failed", Change.BROKE, True),
        ("passed", "error", Change.BROKE, True),
        ("xfailed", "xpassed", Change.BROKE, True),
        ("blocked", "failed", Change.BROKE, True),
        (None, "failed", Change.BROKE, True),
        ("passed", "blocked", Change.LOST, True),
        ("passed", "skipped", Change.LOST, True),
        ("passed", "xfailed", Change.LOST, True),
        ("passed", None, Change.LOST, True),
        ("failed", "error", Change.STILL_RED, False),
        ("failed", "passed", Change.FIXED, False),
        ("xfailed", "passed", Change.FIXED, False),
        ("failed", "skipped", Change.OTHER, False),
        ("skipped", "passed", Change.OTHER, False),
        (None, "passed", Change.ADDED, False),
        ("failed", None, Change.GONE, False),
    ],
)
def test_what_became_of_a_check(before, after, change, worse):
    result = compare(run_of([before, "passed"]), run_of([after, "passed"]))
    assert [entry.change for entry in result.steps] == ([change] if change else [])
    assert bool(result.regressions) is worse


@given(statuses)
def test_a_run_does_not_differ_from_itself(statuses):
    result = compare(run_of(statuses), run_of(statuses))
    assert not result.regressions
    assert {entry.change for entry in result.steps} <= {Change.STILL_RED}


@given(statuses, statuses, st.sampled_from(["", "-k x"]), st.sampled_from(["", "-k x"]))
def test_red_after_green_is_always_worse(before, after, narrowed_before, narrowed_after):
    green = run_of([status for status in before if not (status and status.is_red)], partial=narrowed_before)
    red = run_of([*after, Status.FAILED], partial=narrowed_after)
    assert render(compare(green, red)).splitlines()[-1].startswith("B is worse than A: ")


def test_a_set_up_step_that_is_skipped_loses_no_check():
    before, after = (report(step("venv", status, phase="setup"), step("a")) for status in ("passed", "skipped"))
    assert not compare(before, after).regressions


def test_a_new_failure_inside_a_failing_suite_is_new():
    def suite(*red):
        return report(step("pytest", "failed", cases=[ChildCase(name, Status.FAILED) for name in red]))

    assert not compare(suite("a", "b"), suite("a")).regressions
    assert "    cases: b\n" in render(compare(suite("a"), suite("a", "b")))


def test_what_a_partial_run_left_out_is_not_compared():
    whole, part = run_of(["passed"] * 3), run_of(["passed"], partial="-k s0")
    for label, result in (("B", compare(whole, part)), ("A", compare(part, whole))):
        assert (result.steps, result.regressions) == ([], [])
        assert result.warnings == [f"{label} is a partial run (-k s0); steps not compared: 2"]


@pytest.mark.parametrize(
    ("after", "regression", "warning"),
    [
        ({"complete": False}, "B did not finish", "B did not finish"),
        ({"exit_code": 130, "problem": "interrupted"}, "B failed outside its steps", "B: interrupted"),
        ({"backend": "cpu"}, "A tested a GPU and B did not", "no GPU was tested in B"),
        ({"plan": "windows"}, None, "these are runs of different plans, linux and windows"),
        ({"started": "2026-01-01T00:00:00Z"}, None, "B is older than A"),
    ],
)
def test_the_runs_themselves_are_compared(after, regression, warning):
    result = compare(report(step("a"), started="2026-01-02T00:00:00Z"), report(step("a"), **after))
    assert (result.regressions, result.warnings) == ([regression] if regression else [], [warning])


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (100, 109, None),
        (100, 89, "100 -> 89 (-11%)"),
        (-10, -5, "-10 -> -5 (+50%)"),
        (0, 0, None),
        (0, 1e-7, "0 -> 1e-07\n"),
        (1, math.nan, "1 -> nan\n"),
        (math.nan, math.nan, None),
        (math.inf, 1, "inf -> 1\n"),
    ],
)
def test_a_metric_is_listed_once_it_moves_beyond_noise(before, after, shown):
    result = compare(*(report(step("bw", metrics={"gbps": value})) for value in (before, after)))
    assert f"  bw gbps  {shown}" in render(result) if shown else not result.metrics
    assert not result.regressions


@pytest.mark.parametrize(
    ("after", "better", "status", "worse"),
    [
        (89, "higher", "passed", True),
        (math.nan, "higher", "passed", True),
        (111, "lower", "passed", True),
        (91, "higher", "passed", False),
        (200, "higher", "passed", False),
        (10, "higher", "failed", False),
    ],
)
def test_a_metric_that_is_worse_beyond_the_noise_makes_b_worse(after, better, status, worse):
    before = report(step("bw", status, metrics={"gbps": 100}))
    result = compare(before, report(step("bw", metrics={"gbps": after}, better={"gbps": better})))
    assert result.regressions == (["1 metric worse"] if worse else [])


@pytest.mark.parametrize(
    ("after", "regressions"),
    [
        (report(partial="--install-only"), ["B ran none of the checks that A passed"]),
        (run_of([None, None, "passed"], partial="-k s2"), ["B ran none of the checks that A passed"]),
        (run_of(["passed", "skipped"], partial="-k s"), ["1 no longer passing"]),
        (report(step("s0"), step("s1", "skipped", not_started=True), partial="-k s"), []),
    ],
)
def test_a_partial_run_can_lose_checks(after, regressions):
    assert compare(run_of(["passed", "passed"]), after).regressions == regressions


@pytest.mark.parametrize(
    ("now", "lost"), [({"b": "skipped"}, True), ({}, True), ({"b": "passed", "c": "passed"}, False)]
)
def test_a_suite_that_passes_with_fewer_tests_has_lost_them(now, lost):
    def suite(cases):
        return report(
            step("pytest", cases=[ChildCase(name, Status(s)) for name, s in {"a": "passed", **cases}.items()])
        )

    result = compare(suite({"b": "passed"}), suite(now))
    assert (bool(result.regressions), "    cases: b\n" in render(result)) == (lost, lost)


def test_a_kernel_that_got_slower_shows_in_its_time_and_its_speedup():
    figures = ({"ms": ms, "reference_ms": 3, "speedup": 3 / ms} for ms in (1, 2))
    shown = render(compare(*(report(step("k", metrics=metrics)) for metrics in figures)))
    assert "Metrics (2)\n  k ms       1 -> 2 (+100%)\n  k speedup  3 -> 1.5 (-50%)" in shown


@pytest.mark.parametrize(
    ("before", "after", "fields", "moved"),
    [
        (10, 16, {}, True),
        (16, 10, {}, True),
        (100, 140, {}, False),
        (0.1, 1.9, {}, False),
        (10, 30, {"attempts": 3}, False),
    ],
)
def test_a_duration_is_listed_if_it_moved_by_much(before, after, fields, moved):
    result = compare(report(step("a", duration=before)), report(step("a", duration=after, **fields)))
    assert bool(result.durations) is moved


def test_it_was_green_yesterday():
    card = Gpu(0, "Radeon", "gfx1151")
    packages = {f"package.p{number}": "1" for number in range(7)}
    before = report(
        step("torch"),
        step("mm"),
        step("add"),
        step("probe", "failed"),
        step("bw", duration=4, metrics={"gbps": 200}),
        step("net"),
        host=Host("rig", "linux", backend="rocm", gpus=[card, card]),
        versions={"python": "3.12.1", "driver.amdgpu": "6.12", **packages},
    )
    after = report(
        step("torch", "failed", message="crashed", file="p.yaml", line=9, hints=[Hint("x", "It hung.", "Reboot.")]),
        step("mm", "blocked", blocked_by="torch"),
        step("add", "blocked", blocked_by="torch"),
        step("probe"),
        step("bw", duration=8, metrics={"gbps": 100}),
        step("net", attempts=2),
        host=Host("rig", "linux", backend="rocm", gpus=[card]),
        versions={"python": "3.12.1", "driver.amdgpu": "6.14", "tool.hipcc": "7.1"},
    )
    assert render(compare(before, after)) == EXPECTED


EXPECTED = """\
A: linux on rig: failed (5 passed, 1 failed)
B: linux on rig: failed (3 passed, 1 failed, 2 blocked)

Newly failing (1)
  torch: passed -> failed: crashed
    at p.yaml:9
    why: It hung.
    fix: Reboot.

No longer passing (2)
  2 blocked by torch

Machine (1)
  GPUs  2 x Radeon (gfx1151) -> 1 x Radeon (gfx1151)

Versions (1)
  driver.amdgpu  6.12 -> 6.14

Versions recorded only in A (7)
  package.p0, package.p1, package.p2, package.p3, package.p4 and 2 more

Versions recorded only in B (1)
  tool.hipcc  7.1

Metrics (1)
  bw gbps  200 -> 100 (-50%)

Durations (1)
  bw  4.0 s -> 8.0 s (+100%)

Fixed (1)
  probe: failed -> passed

Newly flaky (1)
  net: passed at attempt 2

B is worse than A: 1 newly failing, 2 no longer passing, B found 1 of A's 2 GPUs"""


def test_a_report_s_text_cannot_forge_lines_or_commands():
    text = "::error::x\nB is no worse than A\x1b[2J\ud800##[error]y"
    shown = render(compare(report(step("a")), report(step(text, "failed", message=text), versions={text: text})))
    assert not commands(shown.encode().decode())
    assert [line for line in shown.splitlines() if line.startswith("B is")] == [shown.splitlines()[-1]]
    assert "\x1b" not in shown
