"""A metric is the number that was printed, or red."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.steps.command.metrics import Metric
from planrun.steps.command.watch import Watch
from tests.engine.contexts import runtime_in, step_of


def measure(pattern, stdout, stderr="", **keys):
    """Return the fault, or else the number."""
    step = step_of(runtime_in(Path()))
    watches = Watch(step, "stdout"), Watch(step, "stderr")
    metric = Metric("m", {"pattern": pattern, **keys}, watches)
    for watch, text in zip(watches, (stdout, stderr), strict=True):
        for start in range(0, len(text), 65_521):
            watch.write(text[start : start + 65_521].encode())
        watch.close()
    return metric.judge(step) or step.metrics["m"]


def test_pieces_stale_lines_and_single_streams_are_red_in_a_run(project):
    cards = "printf 'GPU 0 900 GB/s\\nGPU 1 %s GB/s\\nGPU 2 800 GB/s\\n'"
    streams = "echo target 900 GB/s; echo measured 12 GB/s >&2"
    rate = {"pattern": "{number} GB/s", "min": 100}
    cases = [
        (cards % 12, rate, "m is 12, below the minimum of 100, though another match is 800; if only one match"),
        (streams, rate, "m is 12, below the minimum of 100, though another match is 900; that is on stderr"),
        ("echo 12,750 GB/s", rate, "the metric m is '12,750', which is 12750 with `decimal: point`, and 12.75 with"),
        ("echo err 1.5e+03", {"pattern": r"err ([\d.]+)", "max": 2}, "takes only '1.5': write {number}"),
        (r'printf "loss 0.1\rloss 9\r"', {"pattern": r"^loss (\S+)", "max": 1}, "m is 9, above the maximum of 1"),
        ("echo took 1:02.5 s", {"pattern": "{number} s", "max": 10}, "is '1:02.5', a time of which"),
        (cards % 700, rate, "m = 800"),
        (cards % 12, {**rate, "pick": "last"}, "m = 800"),
        (streams, {**rate, "stream": "stdout"}, "m = 900"),
        ("echo loss was 0.5.", {"pattern": r"was ([\d.]+)", "max": 1}, "m = 0.5"),
        ("echo 12,750 GB/s", {**rate, "decimal": "point"}, "m = 12750"),
    ]
    outcome = project.run(
        json.dumps({"checks": [{"run": run, "expect": {"metrics": {"m": m}}} for run, m, _ in cases]})
    )
    for step, (_, _, message) in zip(outcome.report["steps"], cases, strict=True):
        assert message in step["message"]
    assert list(outcome.statuses.values()) == ["failed"] * 6 + ["passed"] * 5
    assert not outcome.report.get("warnings")


@pytest.mark.parametrize(
    ("pattern", "text", "number"),
    [
        ("{number} ms", "took 1,050.5 ms", 1050.5),
        ("{number} ms", "took 1,234,567 ms", 1234567),
        ("{number} ms", "took 1'050.5 ms", 1050.5),
        ("{number} ms", "took 5. ms", 5),
        ("{number} ms", "took...5 ms", 5),
        ("{number} ms", "10-20 ms", 20),
        ("x={number}", "x=\u22121.e-05", -1e-5),
        ("x={number}", "x=-.5, y=2", -0.5),
        ("x={number}", "x=1.0D+03", 1000),
        ("x={number}", "x=0x1d", 29),
        ("rate {number}", "rate 5\nrate information", 5),
        ("{number} of {number}", "3 of 4", 3),
        ("{number} of ({number})", "3 of 4", 4),
        (r"\{number} (\d+)", "{number} 7", 7),
        (".*{number} ms", "took -150.5 ms", -150.5),
        ("{number} s", "took 0:02.5 s", 2.5),
        ("{number}s", "real\t0m2.5s", 2.5),
        ("{number} GB/s", "12:30:45 gpu0:45.5 GB/s", 45.5),
        (":{number} GB/s", "GPU 1:45.5 GB/s", 45.5),
        (r"\d+m{number}s", "1m2.5s", 2.5),
        (r"took (\d+)", "took 12.0", 12),
        (r"loss ([\d.]+)", "loss nan\nloss 0.5", 0.5),
        (r"(\d+\.\d+)", "3 cards\n0.5 on 4 GPUs", 0.5),
        (r"loss.*?(\d+\.\d+)", "loss at step 5: 0.25", 0.25),
        (r"((\d)\2) ms", "11 ms", 11),
        # The pattern asks for the cut, or the rest is no part of a number.
        (r"diff -?([\d.]+)", "diff -5", 5),
        (r"(\d+)\.\d+ s", "12.5 s", 12),
        (r"driver (\d+)", "driver 550.54.15", 550),
        (r"^(\d+),", "12,750", 12),
        (r",([\d.]+)$", "64,512.5", 512.5),
        (r"^copy,(\d+)", "copy,750,3", 750),
        (",{number}$", "copy,64,512.5", 512.5),
        ("^{number},", "64,512.5", 64),
        (r"(\d+\.\d+) s", "1.5 s\nwaited 5 s", 1.5),
        (r"\r(\d+)", "1\r2\n3", 2),
    ],
)
def test_the_number_is_read(pattern, text, number):
    assert measure(pattern, text) == number


@pytest.mark.parametrize(
    ("pattern", "text", "fault"),
    [
        ("{number} ms", "12,5 ms", "which is 12.5 with `decimal: comma`"),
        ("{number} ms", "1.234.567 ms", "which is 1234567 with `decimal: comma`"),
        ("{number} ms", "1 050.5 ms", "is '1 050.5', of which the pattern takes only '050.5'"),
        ("{number}ms", "1ms\nnanms", "is 'nan', which is not a finite number"),
        ("x {number}$", "x 1\nx -nan(ind)", "not a finite number"),
        ("x {number}", "x 1\nx 1.#INF", "not a finite number"),
        ("x {number}", "x 1e999", "not a finite number"),
        ("x {number}", "x 1.2.3", "no value"),
        (r"([\d.]+)$", "64,512.5", "is '64,512.5', of which the pattern takes only '512.5'"),
        (r"loss ([\d.]+),", "loss 1,050.5, acc 3", "of which the pattern takes only '1'"),
        (r".*(\d+) ms", "took 150 ms", "is '150', of which the pattern takes only '0': write {number}"),
        (r"loss\D+([\d.]+)", "loss -5", "is '-5', of which"),
        (r"took (\d+)", "took 12.5", "is '12.5', of which"),
        (r"([\d.]+) ms", "1,050.5 ms", "is '1,050.5', of which"),
        (r"took (\d+) ms", "took 5 ms\ntook 950.5 ms", "is '950.5', which the pattern passes over: write {number}"),
        (r"(?x) took \s (\d+ ) \s ms  # not (this", "took 5 ms\ntook 1e3 ms", "passes over"),
        (r"loss (?<value>[\d.]+)", "loss 0.1\nloss nan", "passes over"),
        (r"loss (\d+\.\d+)", "loss 0.1\nloss 0", "passes over"),
        (r"loss ([\d.]+) at {number}", "loss 0.1 at 1\nloss nan at 2", "passes over"),
        (r"^([\d.]+)$", "0.5\nnan", "passes over"),
        (r"\d+\.\d+", "step 1: 0.5\nstep 2: 7", "passes over"),
        ("took {number}", "took 1:02.5", "a time"),
        (r"([\d.]+) s", "took 1:00:02 s", "a time"),
        ("{number}s", "real\t1m2.500s", "a time"),
        ("{number} s", "took 2 min 3 s", "a time"),
        (r"a(\d)?", "a", "is '', which is not a finite number"),
    ],
)
def test_what_is_not_surely_a_number_is_red(pattern, text, fault):
    assert fault in measure(pattern, text)


@pytest.mark.parametrize("pattern", ["x {number}", r"x (\d+)"])
@pytest.mark.parametrize(
    ("stdout", "stderr", "keys", "result"),
    [
        ("x 1", "x 2", {}, 1),
        ("x 1", "x 2", {"pick": "max"}, 2),
        ("x 1\nx 4\nx 2", "", {}, 2),
        ("x 9\rx 7\rx 2\n", "", {}, 2),  # a progress line
        ("x 1", "x 9\nx 2", {"pick": "last"}, 1),
        ("x 1\nx 9", "", {"pick": "first"}, 1),
        ("x 9", "x 1", {"stream": "stderr"}, 1),
        ("x 9\nx 1", "", {}, "add `pick: last`"),
        ("x 1\rx 9\r\nx 1", "", {}, "add `pick: last`"),
        ("x 2\nx 0\nx 2", "", {"min": 1}, "m is 0, below"),
        ("x 1\nx nan\nx 1", "", {}, "'nan'"),
        ("x 1", "x 9\nx 2", {}, "add `stream: stdout`"),
        ("x 1", "x 9", {"pick": "last"}, "add `stream: stdout`"),
        ("x 9", "x 1", {}, "m is 9, above the maximum of 5"),
        ("", "x 9", {}, "m is 9, above the maximum of 5"),
        ("", "x 1", {"stream": "stdout"}, "stdout does not match"),
        ("x 1", "x nan\nx 3", {"pick": "min"}, "'nan'"),
    ],
)
def test_every_match_is_held_to_the_bounds_unless_one_is_picked(pattern, stdout, stderr, keys, result):
    measured = measure(pattern, stdout, stderr, max=5, **keys)
    assert result in measured if isinstance(result, str) else measured == result


def test_another_reading_that_would_fail_is_red():
    assert "passes over" in measure(r"(\d+\.\d+) GB/s", "warm 900.5 GB/s\nthen 12 GB/s", min=100)
    assert "put the space into the pattern" in measure("{number} ms", "1 250.5 ms", max=500)
    assert "put the space into the pattern" in measure("took {number}", "took 1 250.5", max=500)
    assert measure("{number} W", "GPU 1 350 W", max=700) == 350
    assert measure("{number} ms", "1 250.5 ms", max=5000) == 250.5
    assert measure(r"\d {number} ms", "1 250.5 ms", max=500) == 250.5


def test_a_baseline_is_a_bound_on_every_match(project):
    plan = """
        checks:
          - {id: each, run: cat rates, expect: {metrics: {m: {pattern: '{number} GB/s', better: higher}}}}
          - {id: last, run: cat rates, expect: {metrics: {m: {pattern: '{number} GB/s', better: higher, pick: last}}}}
        """
    project.write("rates", "890 GB/s\n900 GB/s\n")
    project.run(plan).out.rename(project.folder / "before")
    assert project.run(plan, "--baseline", "before").code == 0
    project.write("rates", "12 GB/s\n900 GB/s\n")
    outcome = project.run(plan, "--baseline", "before")
    assert outcome.red == ["each"] and "m is 12, and 900 in the baseline" in outcome.steps["each"]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("end", ["\r", " "])
def test_no_window_of_a_flood_cuts_a_number(end):
    assert measure("x {number}", f"x {'1' * 299}{end}" * 33_000, pick="min") == float("1" * 299)


@pytest.mark.parametrize(
    ("pattern", "number"), [("x {number}", 49_999), ("first {number}", 7), ("(?s)x {number}.*", 0)]
)
def test_the_last_match_in_a_long_output_is_found(pattern, number):
    assert measure(pattern, "first 7\n" + "".join(f"x {count}\n" for count in range(50_000))) == number


@st.composite
def printed_numbers(draw):
    """Give a number's text, what it says, and the decimal mark."""
    value = draw(st.floats() | st.floats(-1e7, 1e7) | st.integers(-(10**10), 10**10).map(float))
    form = draw(st.sampled_from(["", "g", "e", ".2E", ".0f", ".3f", "+.1f", ",.0f", ",.2f", ",.3f", "_.1f"]))
    text = format(value if abs(value) < 1e30 or "f" not in form else math.inf, form)
    said = float(text.replace(",", ""))
    marks = draw(st.sampled_from([",.", ",.", "'.", "\u202f,", ".,"]))
    text = text.translate(str.maketrans(",.", marks)).replace("-", draw(st.sampled_from("--\u2212")))
    return text, said, "point" if marks[1] == "." else "comma"


GROUPS = ["{number}", r"([\d.]+)", r"(\d+)", r"([\d.,]+)", r"(-?[\d.]+)", r"(\S+)", r"([\d.e+-]+)"]
FRAMES = ["took %s ms", "took %s", "%s ms", "took.*?%s ms", "^took %s ms$"]


@pytest.mark.slow
@settings(max_examples=600)
@given(printed_numbers(), st.sampled_from(GROUPS), st.sampled_from(FRAMES), st.sampled_from(["\n", "\r", "\r\n"]))
def test_a_metric_is_the_last_number_printed_or_red(printed, group, frame, end):
    text, said, mark = printed
    output = f"took 77 ms{end}took {text} ms{end}"
    told = measure(frame % group, output, decimal=mark)
    if group == "{number}":
        assert told == said if math.isfinite(said) else "not a finite number" in told
    assert told == said or isinstance(told, str)
    if mark == "point" or "," in text:  # a German 1.234 is an English one
        untold = measure(frame % group, output)
        assert untold == said or isinstance(untold, str)
