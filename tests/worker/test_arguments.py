"""Arguments against signatures, and the judging of values. These need no compiler."""

import struct

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from planrun.worker.arguments import Argument, make_arguments, poison_for
from planrun.worker.checks.guards import GuardedTensor
from planrun.worker.judge.mismatch import find_malformed
from planrun.worker.protocol import TaskError
from planrun.worker.signature import Parameter, fit

pytestmark = pytest.mark.slow
DTYPES = [
    getattr(torch, name)
    for name in ["float32", "float64", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool"]
]


def scalar(kind, size):
    return Parameter(kind, size, is_const=False, is_pointer=False)


def pointer(kind, size, const=False):
    return Parameter(kind, size, is_const=const, is_pointer=True)


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        (scalar("int", 4), 2.5, "is int32, but v is 2.5, which is not a whole number"),
        (scalar("int", 4), 2**31, "out of its range"),
        (scalar("uint", 8), -1, "is uint64, but v is -1, which is out of its range"),
        (scalar("int", 4), True, "but v is true"),
        (scalar("bool", 1), 2, "is bool, but v is 2"),
        (scalar("float", 4), 1e39, "out of its range"),
        (scalar("half", 2), 70000, "out of its range"),
        (scalar("other", 12), 1, "is a type of 12 bytes"),
        (scalar("int", 8), torch.ones(2), "but v is a tensor"),
        (pointer("float", 4), 1, "is a pointer to float32, but v is a scalar"),
        (pointer("float", 4), torch.ones(2, dtype=torch.int32), "a tensor of int32"),
        (pointer("int", 4), torch.ones(2), "a tensor of float32"),
        (pointer("int", 4), torch.ones(2, dtype=torch.int64), "a tensor of int64"),
        (pointer("half", 2), torch.ones(2, dtype=torch.bfloat16), "pointer to float16, but v is a tensor of bfloat16"),
        (pointer("other", 16), torch.ones(5), "has 20 bytes"),
    ],
)
def test_a_misfit_is_an_error(parameter, value, message):
    with pytest.raises(TaskError, match=f"parameter 1 of k .*{message}"):
        fit("k", [parameter], [Argument("v", value)])


def test_the_count_of_arguments_must_fit():
    with pytest.raises(TaskError, match=r"k takes 2 arguments \(a pointer to float32, int32\), and `args` has 1"):
        fit("k", [pointer("float", 4), scalar("int", 4)], [Argument("x", torch.ones(1))])


def test_a_const_parameter_is_no_output():
    with pytest.raises(TaskError, match="x has no `fill`"):
        fit("k", [pointer("float", 4, const=True)], [Argument("x", torch.ones(1), is_output=True)])


@given(st.floats(-1e38, 1e38))
def test_a_float_gets_the_bits_of_a_float_and_the_reference_sees_its_rounding(value):
    argument = Argument("v", value)
    packed = fit("k", [scalar("float", 4)], [argument])["v"].to_bytes(4, "little")
    assert packed == struct.pack("<f", value)
    assert (argument.value,) == struct.unpack("<f", packed)


def test_fills_follow_the_seed():
    def values(seed):
        return make_arguments([{"name": "x", "shape": [9], "fill": "randn"}], seed)[0].value.tolist()

    assert values(1) == values(1) != values(2)


@pytest.mark.parametrize(
    ("fill", "dtype", "expected"),
    [("arange", "int32", [0, 1, 2]), ("0.1", "float64", [0.1] * 3), ("n + torch.arange(3)", "int64", [5, 6, 7])],
)
def test_a_fill_gives_its_values(fill, dtype, expected):
    specs = [{"name": "n", "value": 5}, {"name": "x", "shape": [3], "fill": fill, "dtype": dtype}]
    assert make_arguments(specs, 0)[1].value.tolist() == expected


@pytest.mark.parametrize("fill", ["2.5", "300", "torch.ones(4)", "None"])
def test_a_fill_that_does_not_fit_is_an_error(fill):
    with pytest.raises(TaskError, match="cannot make the argument x"):
        make_arguments([{"name": "x", "shape": [3], "fill": fill, "dtype": "uint8"}], 0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_poison_is_never_the_answer(dtype):
    expected = torch.arange(-128, 128).to(dtype)
    poison = poison_for(expected, expected)
    for index in range(256):
        one = slice(index, index + 1)
        found = find_malformed("y", poison[one], expected[one], poison[one])
        assert "poison" in found.summary
    assert find_malformed("y", expected, expected, poison) is None


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("index", [-4000, -1, 10, 4000])
def test_a_stray_increment_shows_in_the_guard_band(dtype, index):
    guarded = GuardedTensor(torch.ones(10, dtype=dtype), torch.device("cpu"), seed=0)
    assert guarded.read()[1] == []
    guarded.tensor.as_strided([1], [1], guarded.tensor.storage_offset() + index).add_(dtype == torch.bool or 1)
    assert guarded.read()[1] == [index]
