"""The samples of a large call, and the verdict on calls that only a GPU makes."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from planrun.worker.crosscheck import samples
from planrun.worker.crosscheck.calls import Call, operator_named
from planrun.worker.crosscheck.records import Draft
from planrun.worker.crosscheck.verdict import verdict_on

pytestmark = pytest.mark.slow


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


PROGRAMS = {
    "products": lambda a, b: F.linear(leaf(9 + a, 5) @ leaf(5, 9 + b), leaf(20, 9 + b), leaf(20)),
    "batched": lambda a, b: torch.baddbmm(leaf(1, 9 + b), leaf(a, 20, 3), leaf(a, 3, 9 + b)),
    "broadcast": lambda a, b: torch.where(leaf(b) > 0, leaf(a, 1, b) * leaf(7, 1), leaf()).float(),
    "along": lambda a, b: leaf(a, 4, b).softmax(1).cumsum(-1).sum(1).logsumexp(0, keepdim=True),
    "sorted": lambda a, b: torch.cat([leaf(a, 5, b).sort(1)[0], leaf(a, 2, b)], 1).max(1)[0][:, 1:],
    "indexed": lambda a, b: leaf(a, 6, b).index_select(1, torch.tensor([5, 0, 5])),
    "loss": lambda a, b: F.cross_entropy(leaf(30 + a, b), torch.randint(b, (30 + a,)), ignore_index=a % 2),
    "embedding": lambda a, b: F.embedding(torch.randint(9, (a, 11)), leaf(9, 9 + b)),
    "images": lambda a, b: F.interpolate(F.max_pool2d(F.pad(leaf(a, b, 5, 6), [1] * 4, "reflect"), 2), scale_factor=2),
    "conv": lambda a, b: F.conv2d(
        leaf(3, a, 40 + a, 7), leaf(9 + b, a, 3, 2), leaf(9 + b), (1 + a % 3, 1), b % 4, 1 + b % 2
    ),
    "grouped": lambda a, b: F.conv1d(leaf(3, 2 * a, 30 + b), leaf(3 * a, 2, 3), leaf(3 * a), 2, 1, groups=a),
    "transposed": lambda a, b: F.conv_transpose2d(leaf(3, a, 4, 5), leaf(a, 9 + b, 3, 3), leaf(9 + b), 2),
    "layer norm": lambda a, b: F.layer_norm(leaf(a, 4, 3, 9 + b), [3, 9 + b], leaf(3, 9 + b), leaf(3, 9 + b)),
    "batch norm": lambda a, b: F.batch_norm(leaf(a, b, 5), *torch.ones(2, b).double(), leaf(b), leaf(b), True),
    "group norm": lambda a, b: F.group_norm(leaf(a, 3 * b, 5), b, leaf(3 * b), leaf(3 * b)),
    "attention": lambda a, b: F.scaled_dot_product_attention(
        leaf(a, 2 * b, 5, 8), leaf(a, b, 6, 8), leaf(a, b, 6, 8), leaf(a, 1, 5, 6).detach(), enable_gqa=True
    ),
}


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.made = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        call = operator_named(operator.__name__.removesuffix(".default")).bind(args, kwargs or {})
        if not operator.is_view and not call.why_inexact and "empty" not in call.operator.name:
            self.made.append(copied(call))
        return operator(*args, **kwargs or {})


def copied(call):
    return call.with_tensors({label: each.detach().clone() for label, each in call.tensors().items()})


def results_of(call):
    call = copied(call)
    return call.results(call.run())


@pytest.mark.parametrize("name", PROGRAMS)
@settings(max_examples=6)
@given(st.integers(2, 12), st.integers(2, 12), st.integers(1, 100))
def test_a_cut_of_a_call_gives_that_cut_of_its_results_and_each_result_is_in_a_cut(name, a, b, number):
    torch.manual_seed(0)
    with Calls() as calls:
        (result := PROGRAMS[name](a, b)).backward(torch.randn_like(result))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_USUAL", 8)
        was_cut = False
        for call in calls.made:
            whole, cuts = results_of(call), samples.cuts(call, number)
            assert all(any(cut.shows(label) for cut in cuts) for label in whole), call.operator.name
            for cut in cuts:
                parts, was_cut = results_of(cut.of_call(call)), was_cut or bool(cut.rows)
                for label, each in cut.of_results(whole).items():
                    torch.testing.assert_close(parts[label], each, msg=f"{call.operator.name}: {label}")
    assert was_cut


def verdict(name, result, **arguments):
    """Judge a call as if a GPU had made it."""
    operator = operator_named(name)
    assert arguments.keys() <= operator.parameters.keys()
    call = Call(operator, operator.defaults | arguments)
    record = Draft(call, samples.cuts(call, 1), "cpu").finish(operator.returned(result), "")
    return verdict_on(record._replace(device="cuda"))


def assert_judged(name, results, **arguments):
    """Assert that the results are right, and that each is wrong once it is 2% larger."""
    assert verdict(name, results, **arguments).status == "right"
    for place, each in enumerate(results):
        larger = [part * 1.02 for part in each] if isinstance(each, list) else each * 1.02
        assert verdict(name, [*results[:place], larger, *results[place + 1 :]], **arguments).status == "wrong"


def with_gradients(function, *inputs):
    leaves = [each.detach().requires_grad_() for each in inputs]
    results = function(*leaves)
    arriving = [torch.randn_like(each) for each in results]
    return [each.detach() for each in results], arriving, list(torch.autograd.grad(results, leaves, arriving))


@pytest.mark.parametrize(
    "kernel", ["flash_attention", "efficient_attention", "cudnn_attention", "fused_attention_overrideable"]
)
def test_fused_attention_is_judged_both_ways(kernel):
    def plainly(q, k, v):
        return [(q @ k.mT * 0.3 + torch.full((7, 7), -torch.inf).triu(1)).softmax(-1) @ v]

    tensors = dict(zip(("query", "key", "value"), torch.randn(3, 2, 2, 7, 8), strict=True))
    results, arriving, gradients = with_gradients(plainly, *tensors.values())
    name, arguments = f"_scaled_dot_product_{kernel}", {**tensors, "is_causal": True, "scale": 0.3, "dropout_p": 0.0}
    assert_judged(name, results, **arguments)
    if "grad_input_mask" in operator_named(f"{name}_backward").parameters:
        arguments["grad_input_mask"] = [True, True, True, False]
    assert_judged(f"{name}_backward", gradients, grad_out=arriving[0], out=results[0], **arguments)
    other = verdict(f"{name}_backward", [-gradients[0]], grad_out=arriving[0], out=-results[0], **arguments)
    assert (other.status, other.message) == ("unjudged", "its saved output does not come from its inputs")


@pytest.mark.parametrize("library", ["cudnn", "miopen"])
def test_a_librarys_batch_norm_is_judged_both_ways(library):
    x, (weight, bias) = torch.randn(5, 4, 6), torch.randn(2, 4)
    results, arriving, gradients = with_gradients(
        lambda x, *w: [F.batch_norm(x, None, None, *w, True)], x, weight, bias
    )
    arguments = {"input": x, "weight": weight, "epsilon": 1e-5}
    assert_judged(
        f"{library}_batch_norm", results, bias=bias, training=True, exponential_average_factor=0.1, **arguments
    )
    assert_judged(f"{library}_batch_norm_backward", gradients, grad_output=arriving[0], **arguments)


@pytest.mark.parametrize("name", ["_cudnn_rnn", "miopen_rnn"])
def test_a_librarys_rnn_is_judged_both_ways(name):
    layer, x, (hx, cx) = nn.LSTM(3, 4, bidirectional=True), torch.randn(2, 2, 3), torch.randn(2, 2, 2, 4)
    weights = [each.detach() for each in layer.parameters()]

    def forward(x, hx, cx, *weights):
        return torch.lstm(x, (hx, cx), weights, True, 1, 0.0, True, True, False)

    results, arriving, gradients = with_gradients(forward, x, hx, cx, *weights)
    arguments = {"input": x, "weight": weights, "weight_stride0": 4, "hx": hx, "cx": cx, "mode": 2, "num_layers": 1}
    arguments |= {"batch_first": False, "dropout": 0.0, "train": True, "bidirectional": True, "batch_sizes": []}
    assert_judged(name, results, **arguments)
    arguments |= dict(zip(("grad_output", "grad_hy", "grad_cy"), arriving, strict=True))
    assert_judged(f"{name}_backward", [*gradients[:3], gradients[3:]], **arguments)


def test_a_fused_rms_norm_is_judged_both_ways():
    x, weight = torch.randn(6, 8), torch.randn(8)
    results, arriving, gradients = with_gradients(lambda x, w: [F.rms_norm(x, [8], w, 1e-6)], x, weight)
    arguments, rstd = {"input": x, "normalized_shape": [8], "weight": weight}, x.square().mean(1, True).rsqrt()
    assert_judged("_fused_rms_norm", [*results, rstd], eps=1e-6, **arguments)
    assert_judged(
        "_fused_rms_norm_backward", gradients, grad_out=arriving[0], rstd=rstd, output_mask=[True] * 2, **arguments
    )


def test_either_of_two_equal_elements_may_be_chosen_but_no_other():
    arguments = {"self": torch.tensor([[3.0, 1.0, 3.0]]), "dim": 1}
    statuses = [
        verdict("max.dim", (torch.tensor([3.0]), torch.tensor([each])), **arguments).status for each in range(3)
    ]
    assert statuses == ["right", "wrong", "right"]


def test_tf32_is_right_only_where_the_program_allows_it():
    left, right = torch.randn(2, 64, 64)
    call = operator_named("mm").bind((left, right), {})
    record = Draft(call, samples.cuts(call, 1), "cpu").finish(
        {"result": left.half().float() @ right.half().float()}, ""
    )
    assert [verdict_on(record._replace(inner=each)).status for each in ("tf32", "")] == ["right", "wrong"]


def test_float16_may_overflow_on_the_way_only_near_its_limit():
    def status(size, factor):
        terms, factors = torch.tensor([size, size, -size, -size]).half(), torch.full([4], factor).half()
        return verdict("dot", torch.tensor(torch.inf).half(), self=terms, tensor=factors).status

    assert (status(40_000, 1.0), status(40_000, 0.001)) == ("right", "wrong")


def test_a_query_that_may_attend_to_nothing_hides_no_other():
    tensors = dict(zip(("query", "key", "value", "grad_out"), torch.randn(4, 1, 2, 5, 8), strict=True))
    mask = torch.zeros(1, 1, 5, 5).index_fill(2, torch.tensor([0]), -torch.inf)
    inputs = [tensors[name].requires_grad_() for name in ("query", "key", "value")]
    [gradient] = torch.autograd.grad(F.scaled_dot_product_attention(*inputs, mask), inputs[0], tensors["grad_out"])

    def status(row):
        changed = gradient.index_fill(2, torch.tensor([row]), 9)
        return verdict(
            "_scaled_dot_product_cudnn_attention_backward",
            [changed],
            attn_bias=mask,
            dropout_p=0.0,
            is_causal=False,
            **tensors,
        ).status

    assert (status(0), status(1)) == ("right", "wrong")
