"""What `kernel`, `extension` and `function` refuse before anything is compiled."""

import venv

import pytest
import yaml

from planrun.host.environment import venv_python
from tests.steps.checks.running import assert_ended
from tests.support import WINDOWS, Project

X, Y = {"name": "x", "shape": [4], "fill": "ones"}, {"name": "y", "shape": [4]}
KERNEL = {"code": "...", "name": "k", "block": [4], "grid": [1], "args": [X, Y], "equals": {"y": "x"}}
EXTENSION = {"path": ".", "call": "m.f", "args": [X], "equals": {"result": "x"}}
FUNCTION = {"call": "x + 1", "args": [X]}
MISTAKES = [
    ("kernel", {"equals": None}, "equals"),
    ("kernel", {"equals": {}}, "must not be empty"),
    ("kernel", {"equals": {"x": "x + 1"}}, "'y' has no `fill`, so it is an output, but `equals` does not check it"),
    ("kernel", {"equals": {"y": "y"}}, "`equals` compares 'y' with itself"),
    ("kernel", {"args": [Y, {**X, "fill": "y + 1"}]}, "reads 'y', which has no `fill` and so holds only poison"),
    ("kernel", {"equals": {"y": "x", "z.sum()": "x"}}, "the property 'z.sum()' uses the unknown name 'z'"),
    ("kernel", {"equals": {"y": "x", "1 + 1": "2"}}, "names '1 + 1', which is not a tensor argument"),
    ("kernel", {"sizes": {"n": {"max": 9}}}, "no shape, value or launch uses the size 'n'"),
    ("kernel", {"sizes": {"n": {"min": 2}}, "block": ["n"]}, "max"),
    ("kernel", {"sizes": {"n": {"max": 3, "multiple_of": 4}}, "block": ["n"]}, "no value of the size 'n' is within"),
    ("kernel", {"sizes": {"x": 4}, "block": ["x"]}, "'x' names both a size and an argument"),
    ("kernel", {"sizes": {"width": 4}, "block": ["width"], "grid": ["widht"]}, "did you mean 'width'?"),
    ("kernel", {"sizes": {"n": 4}, "block": ["n"], "grid": ["exit(n)"]}, "neither a number nor arithmetic over"),
    ("kernel", {"sizes": {"n": 4}, "block": ["n"], "shared_mem": "n.real"}, "`shared_mem` has 'n.real'"),
    ("kernel", {"args": [X, Y, {"name": "n", "value": "many"}]}, "the value of 'n' has 'many'"),
    ("kernel", {"vary": "scaled_up"}, "did you mean 'scaled-up'"),
    ("kernel", {"equals": {"y": "x +"}}, "is not a Python expression"),
    ("kernel", {"equals": {"y": "troch.exp(x)"}}, "unknown name 'troch'; did you mean 'torch'?"),
    ("kernel", {"equals": {"y": "x", "result": "x"}}, "'result', which is not a tensor argument"),
    ("kernel", {"args": [{**X, "fill": "randm"}, Y]}, "did you mean 'rand"),
    ("kernel", {"args": [X, X, Y]}, "two arguments are named 'x'"),
    ("kernel", {"args": [{**X, "value": 1}, Y]}, "needs either `shape` (a tensor) or `value` (a scalar)"),
    ("kernel", {"args": [X, Y, {"name": "n", "value": 1, "dtype": "int64"}]}, "takes the type of its parameter"),
    ("kernel", {"args": [X, Y, {"name": "in", "value": 1}]}, "'in' cannot name an argument"),
    ("kernel", {"file": "k.cu"}, "either `code` or `file`"),
    ("kernel", {"grid": None}, "either `threads` or `grid`"),
    ("kernel", {"block": [64, 32]}, "`block` has 2048 threads"),
    ("kernel", {"defines": {"A B": "1"}}, "'A B' cannot name a macro"),
    ("kernel", {"args": [X, {**Y, "contiguous": False}]}, "no `fill` to take its strides from"),
    ("kernel", {"args": [X, Y, {"name": "n", "value": 1, "contiguous": False}]}, "cannot have `contiguous`"),
    ("kernel", {"args": [X, {**Y, "shape": ["7 / 2"]}]}, "expected a whole number, or arithmetic that gives one"),
    ("kernel", {"args": [X, {**Y, "shape": ["2 - 3"]}]}, "expected at least 0, not -1"),
    ("kernel", {"block": ["2 ** 11"]}, "`block` has 2048 threads, and"),
    ("kernel", {"repeat": 0}, "expected at least 1, not 0"),
    ("kernel", {"time": {"max_ms": 0}}, "expected more than 0"),
    ("kernel", {"time": {"maxms": 1}}, "did you mean 'max_ms'"),
    ("extension", {"call": "add_one"}, "`call` must be"),
    ("extension", {"call": "torch.add"}, "`call` must be"),
    ("extension", {"equals": {"result": "result"}}, "compares 'result' with itself"),
    ("function", {"call": "softmax(x)"}, "`call` uses the unknown name 'softmax'"),
    ("function", {"call": "y = x", "code": "pass"}, "`call` is not a Python expression"),
    ("function", {"file": ""}, "`file` is empty"),
    ("function", {"backward": True, "equals": {"x": "x + 1"}}, "so `equals` must name it"),
    ("function", {"backward": True, "args": [{**X, "dtype": "int32"}]}, "`backward` needs a floating tensor"),
]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Mistake N is on line N + 2."""
    lines = ["checks:"]
    for kind, change, _ in MISTAKES:
        value = {**{"kernel": KERNEL, "extension": EXTENSION, "function": FUNCTION}[kind], **change}
        step = {kind: {key: item for key, item in value.items() if item is not None}}
        lines.append(f"  - {yaml.safe_dump(step, default_flow_style=True, width=1000).strip()}")
    return Project(tmp_path_factory.mktemp("plans")).validate("\n".join(lines))


@pytest.mark.parametrize("index", range(len(MISTAKES)), ids=[message for _, _, message in MISTAKES])
def test_a_mistake_is_a_plan_error_at_its_line(outcome, index):
    assert outcome.code == 2
    lines = [line for line in outcome.text.splitlines() if f"plan.yaml:{index + 2}:" in line]
    assert any(MISTAKES[index][2] in line for line in lines), outcome


def test_an_output_may_lend_its_shape_and_a_reference_may_bind_names(project):
    equals = {"y": "torch.zeros_like(y) + sum(part for part in x) * y.shape[0] + (lambda z: z)(math.pi)"}
    assert project.validate(yaml.safe_dump({"checks": [{"kernel": {**KERNEL, "equals": equals}}]})).code == 0


@pytest.mark.parametrize(
    ("backend", "text"),
    [
        ("rocm", "compile matmul with torch.cuda._compile_kernel, and launch a grid of [3, 5, 1] blocks"),
        ("cpu", "compile matmul with the host's C++ compiler"),
        ("xpu", "skipped: torch cannot compile a CUDA or HIP kernel for XPU"),
    ],
)
def test_a_dry_run_says_how_a_kernel_would_be_compiled(project, backend, text):
    outcome = project.run_with_torch('checks: [{include: "planrun:parts/checks.yaml"}]', "--dry-run", backend=backend)
    assert text in outcome.stdout, outcome


@pytest.mark.slow
def test_on_xpu_what_torch_cannot_do_is_skipped_with_the_reason(project):
    outcome = project.run_with_torch('checks: [{include: "planrun:parts/checks.yaml"}]', backend="xpu")
    assert outcome.red == ["matmul-on-xpu"], outcome
    assert_ended(outcome, "matmul-on-xpu", "failed", "this backend needs a XPU build")
    assert_ended(outcome, "add-one-jit", "skipped", "cannot compile a CUDA or HIP kernel for XPU")
    assert_ended(outcome, "matmul-extension", "skipped", "Matrix_Multiplication has no .sycl source")


def test_what_a_check_lacks_is_an_error(project):
    from_a_file = {key: value for key, value in KERNEL.items() if key != "code"} | {"file": "k.cu"}
    checks = [{"id": "torch", "torch": {}}, {"id": "kernel", "kernel": KERNEL}, {"id": "file", "kernel": from_a_file}]
    plan = yaml.safe_dump({"checks": checks})
    assert_ended(project.run(plan), "kernel", "error", "there is no interpreter under test")
    venv.create(project.folder / "bare", symlinks=not WINDOWS)
    outcome = project.run(plan, "--use-python", venv_python(project.folder / "bare"))
    assert_ended(outcome, "torch", "error", "torch is not installed in")
    assert_ended(outcome, "kernel", "error", "torch is not installed in")
    assert_ended(outcome, "file", "error", "cannot read the kernel's file", "k.cu")
