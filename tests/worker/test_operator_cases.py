"""The cases that the search makes for an operator. None of this needs torch."""

import json
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.steps.libraries.schema import operators_of
from planrun.worker.search.cases import permuted
from planrun.worker.search.operators import HUGE, Operator, OperatorCase
from planrun.worker.search.shapes import MOST_FOR_A_REFERENCE

ROWS = {"sizes": {"width": {"max": 2**16}, "rows": {"max": 2**23, "repeats": True}}, "args": {"x": ["rows", "width"]}}
quick = settings(max_examples=20, derandomize=True, deadline=None)


def operator(**keys):
    return Operator(0, operators_of({"operators": [{"name": "f", "call": "f(x)", **ROWS, **keys}]})[0])


def cases(of, seed=0, effort=1, is_gpu=True):
    return [case for group in of.groups(seed, effort, is_gpu=is_gpu) for case in group]


def test_a_seed_fixes_the_cases_and_more_effort_adds_to_them():
    usual = cases(operator())
    assert usual == cases(operator()) != cases(operator(), seed=1)
    assert cases(operator(), effort=3)[: len(usual)] == usual
    assert len(cases(operator(), is_gpu=False)) < len(usual)
    assert list(operator().huge_cases(0, 2))[:2] == list(operator().huge_cases(0, 1))


@quick
@given(seed=st.integers(0, 2**32 - 1), step=st.sampled_from([1, 3, 8]), most=st.integers(64, 2**20))
def test_every_case_is_within_its_ranges_and_has_a_small_reference(seed, step, most):
    sizes = {"width": {"max": most, "multiple_of": step}, "rows": {"max": 2**23, "repeats": True}}
    each = operator(sizes=sizes, choices={"times": [1, 5]}, cost="times * rows * width", dtypes=["float32"])
    for case in cases(each, seed):
        assert all(size in each.ranges[name] for name, size in case.sizes.items())
        assert each.cost(each.reduced(case.sizes, case.choices), case.choices) <= MOST_FOR_A_REFERENCE
        assert json.dumps(OperatorCase(*json.loads(json.dumps(case)))) == json.dumps(case)


@quick
@given(seed=st.integers(0, 2**32 - 1))
def test_few_shapes_reach_every_tile_the_most_rows_and_every_choice(seed):
    found = cases(operator(choices={"a": [1, 2], "b": ["x", "y", "z"]}, dtypes=["float16"], shapes=32), seed)
    widths = {case.sizes["width"] for case in found}
    assert all(any(width % (2 * tile) == tile for width in widths) for tile in (16, 32, 64, 128, 256))
    assert max(case.sizes["rows"] for case in found) == 2**23
    assert len({tuple(case.choices.values()) for case in found}) == 6


def test_two_arguments_are_shifted_apart_and_integers_are_left_alone():
    args = {"q": ["rows", "width"], "k": ["rows", "width"], "at": {"shape": ["rows"], "dtype": "int64"}}
    found = cases(operator(args=args, vary="all"))
    assert {"q": ("shifted-up", 4), "k": ("shifted-down", 4)} in [case.data for case in found]
    assert not any("at" in case.data for case in found)
    assert not any(case.data or case.layouts for case in cases(operator(vary=False)))


def test_no_gradient_is_taken_where_it_would_be_all_rounding():
    found = cases(operator(backward=True, shapes=99))
    assert {case.gradient for case in found} == {"", "transposed-gradient", "gapped-gradient"}
    assert {case.backward for case in found if case.data and case.data["x"][0] == "huge"} == {False}


def test_all_the_data_of_one_shape_takes_the_same_kernels():
    for group in operator(backward=True, vary="all", repeat=1).groups(0, 1, is_gpu=True):
        assert len({(case.backward, case.gradient, str(case.layouts)) for case in group}) == 1


def test_the_longest_case_keeps_to_a_least_size_that_costs_too_much():
    each = operator(sizes={"width": 2**16, "rows": {"min": 2**11, "max": 2**12, "repeats": True}}, shapes=1)
    assert {case.sizes["rows"] for case in cases(each)} == {2**11}


def test_huge_cases_pass_both_limits_with_round_and_odd_rows():
    found = {(case.huge, case.sizes["width"] % 2) for case in operator(huge=4).huge_cases(0, 1)}
    assert found == {(limit, odd) for limit in HUGE for odd in (0, 1)}
    assert not list(operator(sizes={"width": 8, "rows": {"max": 99}}).huge_cases(0, 1))


@quick
@given(shape=st.lists(st.integers(2, 5), max_size=5), move=st.sampled_from([(-2,), (-3, -2), (1,)]))
def test_a_permuted_layout_is_dense(shape, move):
    strides, _ = permuted(shape, *move)
    assert sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) + 1 == math.prod(shape)


def test_channels_last_has_torchs_strides():
    assert permuted([2, 3, 4, 5], 1) == ([60, 1, 15, 3], 0)
