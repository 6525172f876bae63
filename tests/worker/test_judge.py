"""The judge: honest arithmetic passes, and a small fault does not."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from planrun.worker.arguments import Argument
from planrun.worker.judge.reference import CPU, Reference
from planrun.worker.judge.verdict import Judge, Tolerance
from planrun.worker.protocol import TaskError, TaskFailed
from tests.worker.test_harness import Checker, tensor

pytestmark = pytest.mark.slow


def judge_of(reference, *inputs, **tolerance):
    arguments = [Argument(f"x{number}", each) for number, each in enumerate(inputs)]
    references = [Reference("it", lambda values: {"y": reference(*values.values())})]
    return Judge(references, arguments, CPU, Tolerance(**tolerance))


def fault(code, reference, *inputs, **tolerance):
    found = judge_of(reference, *inputs, **tolerance).find_fault("y", code(*inputs))
    return found and found.summary


def drawn(shapes, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]


def loop(x):
    """Sum the last dimension one term after another, in float32."""
    return torch.from_numpy(x.float().numpy().cumsum(-1)[..., -1].copy())


def flash(q, k, v):
    scores = q.float() @ k.float().T / 8
    weights = (scores - scores.amax(1, keepdim=True)).exp()
    return (weights.to(v.dtype).float() @ v.float() / weights.sum(1, keepdim=True)).to(v.dtype)


def attention(q, k, v):
    return functional.scaled_dot_product_attention(q[None, None], k[None, None], v[None, None])[0, 0]


def rope(x):
    return x * torch.outer(torch.arange(4096, dtype=x.dtype), 10000 ** (-torch.arange(8, dtype=x.dtype) / 8)).cos()


def quantized(x):
    return (x * (127 / x.abs().amax(1, keepdim=True))).round()


HONEST = {
    "a plain loop": (lambda a, b: loop(a[:, None] * b.T).to(a.dtype), torch.mm, [(8, 16384), (16384, 8)]),
    "positive terms": (lambda x: (loop(x.float() ** 2) / 50000).to(x.dtype), lambda x: (x**2).mean(1), [(4, 50000)]),
    "one number": (lambda x: loop(x).to(x.dtype), torch.sum, [(1, 3000)]),
    "fused attention": (flash, attention, [(32, 64), (500, 64), (500, 64)]),
    "several roundings": (
        lambda x: 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
        lambda x: functional.gelu(x, approximate="tanh"),
        [(5000,)],
    ),
    "a chain": (lambda x, w: functional.gelu(x @ w) @ w, lambda x, w: functional.gelu(x @ w) @ w, [(16, 99), (99, 99)]),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", HONEST)
def test_honest_arithmetic_passes(name, dtype):
    code, reference, shapes = HONEST[name]
    for seed in range(3):
        inputs = drawn(shapes, dtype, seed)
        assert fault(lambda *x: code(*x).view(reference(*x).shape), reference, *inputs) is None


def test_a_loop_over_equal_terms_passes():
    assert fault(loop, lambda x: x.sum(1), torch.full([2, 20000], 0.1)) is None


def test_what_float64_alone_would_condemn_passes():
    (x,) = drawn([(4096, 8)])
    assert not torch.allclose(rope(x).double(), rope(x.double()), 1e-5, 1e-4)
    assert fault(rope, rope, x) is None
    assert "differs" in fault(lambda x: rope(x) * 1.001, rope, x)


def test_a_rounding_tie_may_go_either_way_and_nothing_else_may():
    (x,) = drawn([(256, 4096)])
    ours = (x / (x.abs().amax(1, keepdim=True) / 127)).round().to(torch.int8)
    assert (ours != quantized(x.double())).any()
    assert fault(lambda x: ours, quantized, x) is None
    ours[0, 0] += 1
    assert "in 1 of 1048576 elements: y[0, 0]" in fault(lambda x: ours, quantized, x)


@pytest.mark.parametrize(("dtype", "top", "wrong"), [(torch.int8, 127, 128), (torch.float8_e4m3fn, 448, 400)], ids=str)
def test_quantising_from_16_bits_may_tip_many_values_but_not_wrap_or_shrink_them(dtype, top, wrong):
    def scaled_to(top):
        def quantize(x):
            scaled = x.float() * (top / x.float().abs().amax(1, keepdim=True))
            return scaled.to(dtype) if dtype.is_floating_point else scaled.round().int().to(dtype)

        return quantize

    def reference(x):
        scaled = x * (top / x.abs().amax(1, keepdim=True))
        return (scaled if dtype.is_floating_point else scaled.round()).to(dtype)

    inputs = drawn([(16, 96)], torch.bfloat16)
    assert fault(scaled_to(top), reference, *inputs) is None
    assert "differs" in fault(scaled_to(wrong), reference, *inputs)


def test_a_whole_number_is_no_tie():
    x = torch.arange(100.0)
    assert "differs" in fault(lambda x: ((x - 0.1) / 4).floor(), lambda x: (x / 4).floor(), x)


def test_tf32_passes_only_where_the_code_asked_for_it():
    a, b = drawn([(33, 64), (64, 33)])
    ours = torch.mm(*((each.view(torch.int32) & -8192).view(torch.float32) for each in (a, b)))
    assert "differs" in judge_of(torch.mm, a, b).find_fault("y", ours).summary
    judge = judge_of(torch.mm, a, b)
    judge.uses_tf32 = True
    assert judge.find_fault("y", ours) is None
    assert "differs" in judge.find_fault("y", a[:, 1:] @ b[1:]).summary


FAULTS = {
    "flipped decay": (lambda p, g: p - 1e-3 * (g - 0.01 * p), lambda p, g: p - 1e-3 * (g + 0.01 * p)),
    "no decay": (lambda p, g: p - 1e-3 * g, lambda p, g: p - 1e-3 * (g + 0.01 * p)),
    "half on the way": (lambda p, g: p.half().float() * g, torch.mul),
    "beside a mask's huge values": (
        lambda p, g: torch.where(g > 0, -1e9, p + 0.001),
        lambda p, g: torch.where(g > 0, -1e9, p),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_small_fault_in_float32_fails(name):
    assert "differs" in fault(*FAULTS[name], *drawn([(1000,), (1000,)]))


def test_a_small_fault_in_every_16_bit_element_fails_unless_the_plan_allows_it():
    inputs = drawn([(4096,), (4096,)], torch.bfloat16)

    def one_percent_off(x, y):
        return (x.float() * y.float() * 1.012).to(x.dtype)

    assert "times what bfloat16 can explain" in fault(one_percent_off, torch.mul, *inputs)
    assert fault(one_percent_off, torch.mul, *inputs, rtol=0.02) is None


def test_a_broken_torch_vouches_for_nothing():
    def broken(x):
        return x.exp() * (1 if x.dtype == torch.float64 else 1.0001)

    assert "differs" in fault(broken, broken, *drawn([(100,)]))


@given(st.integers(-20, 20), st.integers(0, 99))
def test_rounding_passes_and_a_lost_element_fails_at_any_scale(exponent, index):
    x = torch.linspace(1, 2, 100) * 10.0**exponent
    judge, actual = judge_of(lambda x: x / 3, x), x / 3
    assert judge.find_fault("y", actual) is None
    actual[index] = 0
    assert f"1 of 100 elements: y[{index}] is 0" in judge.find_fault("y", actual).summary


@pytest.mark.parametrize(("fill", "words"), [(-math.inf, None), (math.inf, "not finite"), (-1e30, "differs")])
def test_an_infinity_must_match(fill, words):
    found = fault(lambda x: x.masked_fill(x < 0, fill), lambda x: x.masked_fill(x < 0, -math.inf), *drawn([(9,)]))
    assert words in found if words else found is None


def test_both_tolerances_replace_the_judge():
    (x,) = drawn([(100,)])
    assert "differs" in fault(lambda x: (x + 2) - 2, lambda x: x * 1, x, rtol=0, atol=0)
    assert fault(lambda x: x + 0.1, lambda x: x * 1, x, rtol=0, atol=0.11) is None


def test_a_narrower_result_fails_unless_the_inputs_or_the_reference_are_as_narrow():
    x, y = drawn([(100,), (100,)])

    def narrow(x, y):
        return (x * y).bfloat16()

    assert fault(narrow, torch.mul, x, y) == "y is bfloat16, though its inputs give float32"
    assert fault(narrow, narrow, x, y) is None
    assert fault(narrow, torch.mul, x.bfloat16(), y) is None


@pytest.mark.parametrize(
    ("code", "argument", "reference", "settings", "words"),
    [
        (torch.zeros_like, tensor(shape=[4096], fill="rand"), "x.softmax(0)", {"atol": 0.01}, "zeros would pass"),
        (lambda x: x + 1, tensor(fill="3"), "x + 1", {}, "a constant would pass"),
        (torch.relu, tensor(fill="torch.rand(100)"), "x.relu()", {}, "a copy of x would pass"),
        (torch.relu, tensor(fill="rand"), "x.relu()", {}, "a copy of x would pass"),
    ],
)
def test_a_reference_that_an_idle_answer_meets_is_an_error(tmp_path, code, argument, reference, settings, words):
    with pytest.raises(TaskError, match=f"{words} for result"):
        Checker(tmp_path)(code, [argument], {"result": reference}, **settings)


@pytest.mark.parametrize(
    ("code", "fill", "reference"),
    [
        (torch.relu, "rand", "x.relu()"),
        (lambda x: x + 1, "ones", "x + 1"),
        (torch.clone, "randn", "x"),
        (lambda x: torch.full_like(x, 2), "randn", "torch.full_like(x, 2)"),
        (torch.sum, "3", "x.sum()"),
    ],
)
def test_it_is_no_error_if_other_data_tells_them_apart_or_that_is_the_job(tmp_path, code, fill, reference):
    assert "right" in Checker(tmp_path)(code, [tensor(fill=fill)], {"result": reference}, vary=[True])


def test_an_input_may_change_only_if_the_check_says_so(tmp_path):
    check = Checker(tmp_path)

    def twice(x):
        return x.mul_(2).clone()

    with pytest.raises(TaskFailed, match="x was changed, though it is only an input"):
        check(twice, [tensor()], {"result": "2 * x"})
    check(twice, [tensor()], {"result": "2 * x", "x": "2 * x"})
    check(twice, [tensor(scratch=True)], {"result": "2 * x"})
