"""Which sizes are tried, and how a failing one is shrunk."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planrun.worker.protocol import TaskError
from planrun.worker.search import sizes
from planrun.worker.search.cases import Case


def test_the_awkward_sizes_come_first_and_the_same_seed_gives_the_same_rest():
    ranges = sizes.ranges_of({"n": {"max": 5000}})
    tried = [each["n"] for each in sizes.to_try(ranges, 0)]
    awkward = tried[: tried.index(5000) + 1]
    assert awkward == sorted(awkward)
    assert {1, 2, 3, 31, 32, 33, 192, 1023, 1024, 1025, 4097} <= set(awkward)
    assert len(set(tried)) == 200
    assert sizes.to_try(ranges, 0) == sizes.to_try(ranges, 0) != sizes.to_try(ranges, 1)


def test_several_sizes_each_reach_their_bound_but_not_all_at_once():
    tried = sizes.to_try(sizes.ranges_of({name: {"max": 100000} for name in "mnk"}), 0)
    assert all(any(each[name] == 100000 for each in tried) for name in "mnk")
    assert max(math.prod(each.values()) for each in tried) <= 2**24


@given(st.integers(1, 300), st.integers(0, 10**6), st.integers(1, 64))
def test_no_size_leaves_its_bounds(least, more, step):
    most = least + step + more
    ranges = sizes.ranges_of({"n": {"min": least, "max": most, "multiple_of": step}, "m": 7})
    for each in (*sizes.to_try(ranges, 0), sizes.first(ranges), sizes.largest(ranges)):
        assert (least <= each["n"] <= most, each["n"] % step, each["m"]) == (True, 0, 7)


@given(st.integers(1, 5000), st.integers(1, 40))
def test_a_failure_past_a_limit_shrinks_to_that_limit(width, rows):
    ranges, failed = sizes.ranges_of({"width": {"max": 5000}, "rows": {"max": 40}}), []

    def fails(each):
        failed.extend([each] * (each["width"] >= width and each["rows"] >= rows))
        return failed[-1:] == [each]

    fails(sizes.largest(ranges))
    sizes.shrink(sizes.largest(ranges), ranges, fails)
    assert failed[-1] == {"width": width, "rows": rows}


@pytest.mark.parametrize(
    ("text", "value"),
    [("2 * n + 1", 21), ("cdiv(n, 4)", 3), ("min(next_power_of_2(n), 64)", 16), ("1 / n", 0.1), ("mean", "mean")],
)
def test_a_formula_is_worked_out_and_other_text_stays(text, value):
    assert sizes.calculate(text, {"n": 10}) == value


@pytest.mark.parametrize("text", ["n.real", "print(n)", "[n]", "n if n else n", "'n' * n", "m", "n +"])
def test_only_arithmetic_is_a_formula(text):
    assert not sizes.is_formula(text, ["n"])


@pytest.mark.parametrize(("text", "words"), [("n / 4", "comes to 2.5"), ("n // 0", "cannot be worked out")])
def test_a_shape_must_be_whole(text, words):
    with pytest.raises(TaskError, match=words):
        Case(0, {"n": 10}).specs([{"name": "x", "shape": [text]}])
