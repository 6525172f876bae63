"""Whole checks of Python functions, in this process: strides, fp8, the default tolerance, `repeat` and `time`."""

import itertools

import pytest
import torch
from torch.nn import functional

from planrun.steps.checks.harness import worker_settings
from planrun.worker.checks.harness import Harness
from planrun.worker.judge.reference import Reference
from planrun.worker.protocol import TaskError, TaskFailed
from tests.standins.gpu_clock import GpuClock
from tests.steps.checks.running import make_task

pytestmark = pytest.mark.slow
FP8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
STRIDED = {
    "transposed": "torch.randn(5, 3).T",
    "gaps": "torch.randn(6, 20)[::2, 1::4]",
    "broadcast": "torch.randn(5)",
    "windows": "torch.randn(7).unfold(0, 5, 1)",
    "offset": "torch.randn(16)[1:].view(3, 5)",
}


def tensor(name="x", shape=(100,), fill="randn", **keys):
    return {"name": name, "shape": list(shape), **({"fill": fill} if fill else {}), **keys}


class Checker:
    def __init__(self, folder):
        self.folder, self.backend, self.task = folder, "cpu", None

    def __call__(self, function, args, equals, references=None, **settings):
        settings = {"args": args, "equals": equals, "seed": 0, "repeat": 1, "vary": [False], **settings}
        self.task = make_task("test", worker_settings(settings), self.backend, self.folder)
        harness = Harness(self.task, torch.device("cpu"), references)
        return harness.run("f", lambda *values: {"result": function(*values)}).message


@pytest.fixture
def check(tmp_path):
    return Checker(tmp_path)


def memory(x, count):
    """What a pointer to the tensor leads to."""
    return x.as_strided([count], [1])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e5m2"])
@pytest.mark.parametrize("fill", STRIDED.values(), ids=STRIDED)
def test_strides_are_kept(check, fill, dtype):
    model, seen = eval(fill).expand(3, 5), []

    def twice(x):
        seen.append((x.stride(), x.data_ptr() % 16))
        return x.float() * 2

    check(twice, [tensor(shape=[3, 5], fill=fill, contiguous=False, dtype=dtype)], {"result": "2 * x"}, time={})
    assert seen == [(model.stride(), model.storage_offset() * getattr(torch, dtype).itemsize)] * 2


@pytest.mark.parametrize("name", ["transposed", "gaps", "broadcast", "windows"])
def test_code_that_ignores_strides_fails(check, name):
    args = [tensor(shape=[3, 5], fill=STRIDED[name], contiguous=False)]
    with pytest.raises(TaskFailed, match="result differs"):
        check(lambda x: memory(x, 15).view(3, 5) * 2, args, {"result": "2 * x"})


@pytest.mark.parametrize("name", ["transposed", "gaps", "windows"])
def test_a_strided_fill_is_kept_unless_a_contiguous_copy_is_asked_for(check, name):
    def run(**keys):
        args = [tensor(shape=[3, 5], fill=STRIDED[name], **keys)]
        return check(lambda x: memory(x, 15).view(3, 5) * 2, args, {"result": "2 * x"})

    assert "right" in run(contiguous=True)
    with pytest.raises(TaskFailed, match="result differs"):
        run()


@pytest.mark.parametrize("fill", ["2.5", STRIDED["broadcast"]])
def test_a_smaller_fill_is_repeated_in_memory(check, fill):
    assert "right" in check(
        lambda x, y: x.add_(y), [tensor(shape=[3, 5], fill=fill), tensor("y", [3, 5])], {"x": "x + y"}
    )


def test_strides_that_are_asked_for_and_not_there_are_an_error(check):
    with pytest.raises(TaskError, match="its fill is contiguous"):
        check(lambda x: x * 2, [tensor(contiguous=False)], {"result": "2 * x"})


@pytest.mark.parametrize(
    ("index", "place"), [(-1, "before the start"), (3, "between the elements"), (9, "past the end")]
)
def test_a_write_beside_a_strided_tensor_fails(check, index, place):
    def add_one(x):
        x += 1
        x.as_strided([1], [1], x.storage_offset() + index).add_(1)

    args = [tensor(shape=[5], fill="torch.randn(11)[1::2]", contiguous=False)]
    check(lambda x: x.add_(1), args, {"x": "x + 1"})
    with pytest.raises(
        TaskFailed, match=f"went {place} of x, which has 5 elements in the memory of 9: at index {index}"
    ):
        check(add_one, args, {"x": "x + 1"})


@pytest.mark.parametrize("dtype", FP8)
def test_fp8_is_an_argument_and_a_result(check, dtype):
    x, y = tensor(shape=[1000], dtype=dtype), tensor("y", [1000], None, dtype=dtype)

    def scaled(x, by=1.7):
        return (x.float() * by).to(x.dtype)

    check(scaled, [x], {"result": "x * 1.7"})
    check(scaled, [x], {"result": f"(x * 1.7).to(torch.{dtype})"})
    check(lambda x: x.copy_(scaled(x)), [x], {"x": "x * 1.7"})
    check(lambda x, y: y.copy_(scaled(x)), [x, y], {"y": "x * 1.7"})
    check(lambda x: x.float(), [tensor(dtype=dtype, fill="arange")], {"result": "x"}, rtol=0, atol=0)
    with pytest.raises(TaskFailed, match="result differs"):
        check(lambda x: scaled(x, 2.1), [x], {"result": "x * 1.7"})
    with pytest.raises(TaskFailed, match=r"y still holds poison in 1 of 1000 elements, first y\[999\]"):
        check(lambda x, y: y[:-1].copy_(x[:-1]), [x, y], {"y": "x"})
    with pytest.raises(TaskFailed, match="result is not finite in 1000"):
        check(torch.empty_like, [x], {"result": "x"})
    with pytest.raises(TaskFailed, match="past the end of y"):
        check(lambda x, y: memory(y, 1001).copy_(memory(x, 1001).float() * 0), [x, y], {"y": "x * 0"})


@pytest.mark.parametrize(
    ("dtype", "start"), [("float32", 1e6), ("float32", 1e7), ("float16", 2000), ("bfloat16", 200), ("float64", 1e12)]
)
def test_an_element_that_did_not_change_fails_at_the_default_tolerance(check, dtype, start):
    args = [tensor(fill=f"torch.arange(100).double() % 50 + (torch.arange(100) > 0) * {start}", dtype=dtype)]
    args.append(tensor("step", fill=f"1 + (torch.arange(100) == 0) * {start}", dtype=dtype))
    args[0]["fill"] += f" + (torch.arange(100) == 99) * -{start / 10}"

    def misses_the_last(x, step):
        x[:-1] += step[:-1]
        return x

    check(lambda x, step: x.add_(step), args, {"x": "x + step"})
    with pytest.raises(
        TaskFailed, match=r"x (did not change|differs from its reference) in 1 of 100 elements: x\[99\]"
    ):
        check(misses_the_last, args, {"x": "x + step"})
    with pytest.raises(TaskFailed, match=r"result (is still a copy of x|differs from its reference) in 1 of 100"):
        check(lambda x, step: misses_the_last(x.clone(), step), args, {"result": "x + step"})
    check(misses_the_last, args, {"x": "x + step"}, atol=1.5)


RIGHT = {
    "change below rounding": (lambda x, a: x.add_(a), "torch.logspace(-3, 4, 90000).view(300, 300)", "x + a"),
    "tail that underflows": (lambda x, a: x.copy_(functional.gelu(a * 4)), "zeros", "torch.nn.functional.gelu(a * 4)"),
    "tail that saturates": (lambda x, a: x.copy_(functional.silu(x)), "torch.randn(300, 300) * 9", "x * x.sigmoid()"),
    "threshold": (
        lambda x, a: x.copy_(functional.softplus(x, threshold=20 if x.element_size() > 2 else 10)),
        "torch.randn(300, 300) * 9",
        "x.exp().log1p()",
    ),
    "long sums": (lambda x, a: x.addmm_(a, a), "torch.randn(300, 300) * 99", "x + a @ a"),
    "one-hot": (lambda x, a: x.copy_((a * 64).softmax(1)), "zeros", "(a * 64).softmax(1)"),
    "there and back": (lambda x, a: x[0].add_(1), "randn", "x / 3.1 * 3.1 + (torch.arange(300) == 0)[:, None]"),
}


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize(("function", "fill", "expression"), RIGHT.values(), ids=RIGHT)
def test_right_code_that_leaves_elements_alone_passes(check, function, fill, expression, dtype):
    args = [tensor(shape=[300, 300], fill=fill, dtype=dtype), tensor("a", [300, 300], dtype=dtype)]
    check(function, args, {"x": expression})


def test_repeat_names_a_seed_that_fails_by_itself(check):
    def twice(x):
        return x * 2 + (x > 3)

    assert "right on the CPU in 2 launches" in check(twice, [tensor()], {"result": "x * 2"}, seed=1, repeat=2)
    with pytest.raises(TaskFailed) as repeated:
        check(twice, [tensor()], {"result": "x * 2"}, seed=1, repeat=50)
    label, _, fault = repeated.value.result["message"].partition("`: ")
    seed = int(label.rpartition(" ")[2])
    assert label == f"launch {seed} of 50, with `seed: {seed}"
    with pytest.raises(TaskFailed) as alone:
        check(twice, [tensor()], {"result": "x * 2"}, seed=seed)
    assert alone.value.result["message"] == fault


def test_the_seed_after_the_last_is_the_first_and_a_crash_would_name_it(check):
    stages = []

    def copy(x):
        stages.append((check.folder / "stage.txt").read_text())
        return x

    check(copy, [tensor()], {"result": "x"}, seed=2**32 - 1, repeat=2)
    assert stages[1] == "running f (launch 2 of 2, with `seed: 0`)"


def test_on_cpu_nothing_is_timed(check):
    message = check(lambda x: x + 1, [tensor()], {"result": "x + 1"}, time={"max_ms": 1e-9})
    assert message.endswith("not timed, since the cpu backend has no GPU")
    assert set(check.task.metrics) == {"max_error"}


@pytest.fixture
def gpu(check, monkeypatch):
    check.backend = "cuda"
    return GpuClock(monkeypatch)


def timed(check, gpu, stream="current", is_independent=True, **bounds):
    """Time an in-place kernel of 1 ms against a reference of 3 ms."""
    first = []

    def add_one(x):
        first.append(float(x[0]))
        gpu.launch(1, stream)
        x += 1

    def reference(copies):
        gpu.launch(3)
        return {"x": copies["x"] + 1}

    message = check(add_one, [tensor()], {}, [Reference("it", reference, is_independent)], time=bounds)
    assert len(set(first[:-1])) == 1, "each timed call gets the arguments as they were"
    return message


@pytest.mark.parametrize("stream", ["current", "other"])
def test_time_gives_the_medians_of_a_warm_gpu_with_a_cold_cache(check, gpu, stream):
    message = timed(check, gpu, stream, max_ms=1.1, min_speedup=2.5)
    figures = [check.task.metrics[name] for name in ("ms", "reference_ms", "speedup")]
    assert figures == pytest.approx([1, 3, 3], rel=0.02)
    assert ("other streams" in message) == (stream == "other")


@pytest.mark.parametrize("stream", ["current", "other"])
@pytest.mark.parametrize(("bound", "limit"), [("max_ms", 0.9), ("min_speedup", 3.5)])
def test_each_bound_goes_red_and_keeps_the_metrics(check, gpu, stream, bound, limit):
    with pytest.raises(TaskFailed, match=f"f is right, but .* `{bound}: {limit}`"):
        timed(check, gpu, stream, **{bound: limit})
    assert check.task.metrics.keys() >= {"ms", "reference_ms", "speedup"}


def test_a_speedup_needs_a_reference_that_can_be_timed(check, gpu):
    assert timed(check, gpu, is_independent=False, max_ms=2).endswith("no reference can be timed")
    with pytest.raises(TaskError, match="`min_speedup` cannot be judged"):
        timed(check, gpu, is_independent=False, min_speedup=1)
    with pytest.raises(TaskError, match="`min_speedup` cannot be judged"):
        check(lambda x: x.float() + 1, [tensor(dtype=FP8[0])], {"result": "x + 1"}, time={"min_speedup": 1})


def cached_by_address():
    kept = {}
    return lambda x: kept.setdefault(x.data_ptr(), x + 1).clone()


def wears_out():
    calls = itertools.count()
    return lambda x: x + (next(calls) < 20)


def strays_once():
    calls = itertools.count()
    return lambda x: (x + 1, memory(x, 101)[100:].add_(next(calls) == 20))[0]


@pytest.mark.parametrize(
    ("make", "fault"), [(cached_by_address, "differs"), (wears_out, "differs"), (strays_once, "past the end")]
)
def test_what_goes_wrong_while_it_is_timed_fails_and_gets_no_figure(check, gpu, make, fault):
    check(make(), [tensor()], {"result": "x + 1"})
    with pytest.raises(TaskFailed) as failure:
        check(make(), [tensor()], {"result": "x + 1"}, time={})
    assert failure.value.result["message"].startswith("launched again for `time`, with `seed: 1`: ")
    assert fault in failure.value.result["message"]
    assert "ms" not in check.task.metrics


def test_an_exception_while_it_is_timed_is_the_codes_failure(check, gpu):
    answers = iter([1, 1])
    with pytest.raises(TaskFailed, match="while it was timed, f raised StopIteration"):
        check(lambda x: x + next(answers), [tensor()], {"result": "x + 1"}, time={})
