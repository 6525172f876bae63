"""The search, on the plans in search/."""

import importlib.util

import pytest

from tests.steps.checks.running import BACKEND, HERE, assert_ended, need_host_compiler, run_file
from tests.support import WINDOWS, need

pytestmark = [pytest.mark.slow, pytest.mark.skipif(WINDOWS, reason="it needs Triton and the thread sanitizer")]

FOLDER = HERE / "search"
FAILURES = {
    "scaled-up": ["with x scaled by 32: result is not finite"],
    "huge": ["with x scaled by 8192: result is not finite"],
    "scaled-down": ["with x scaled by 1/1024: result differs"],
    "shifted-up": ["with x shifted by +1000: result differs"],
    "shifted-down": ["with x shifted by -1000: ", "result[0] is 0, expected -99"],
    "constant": ["with x constant: result is not finite"],
    "zeros": ["with x all zeros: result is not finite"],
    "edges": ["with x magnified at the edges: result differs"],
    "ones-that-are-read": ["with x scaled by 32: ", "is 1025, expected 33"],
    "gradient": ["with a gradient that arrives transposed: x.grad differs"],
    "broadcast-gradient": ["with a gradient that arrives broadcast: x.grad differs"],
    "configuration": ["result is not finite in 72 of 200", *["with twice_kernel[BLOCK=128, "] * (BACKEND == "cpu")],
    "layout": ["with x transposed: result differs"],
    "misaligned": ["misaligned"],
    "past-2-to-the-31": ["with x reaching past element 2**31"],
    "size": ["with width=1025: y differs"],
    "size-between-the-awkward-ones": ["with width=701: y differs"],
    "size-that-crashes": ["with width=701"],
    "size-that-only-a-sanitizer-shows": ["a stray read", *["with width=1001: "] * (BACKEND != "cuda")],
    "two-sizes": ["with rows=9, width=6: "],
    "alias": ["y differs from its reference in 32 of 64"],
    "property": ["`result.sum(1)` differs"],
    "property-reads-an-input": ["x was changed, though it is only an input"],
    "property-of-a-narrower-result": ["`result.sort().values` differs"],
    "fake": ["search.sums is right, but fails opcheck's test_faketensor"],
    "parameter-gradient": ["plain.weight.grad differs"],
    "part-of-a-dict": ["result['b'] differs"],
    "alters-its-reference[name=torch.softmax]": ["result differs"],
    "alters-its-reference[name=torch.Tensor.softmax]": ["result differs"],
    "alters-its-reference[name=torch.nn.functional.softmax]": ["result differs"],
    **({"stream": ["with a stream that is not the default one: "]} if BACKEND != "cpu" else {}),
}
ERRORS = {
    "its-own-reference-at-any-size": ["cannot be its own reference"],
    "property-misspelt": ["no attribute 'sun'"],
    "no-other-size": ["no other size could be tried: with width=", "is invalid for input"],
    "property-proves-nothing": ["would hold if result were all zeros"],
    "alters-torchs-kernel": ["replaces torch's own sin on the CPU"],
}
TRIED = {
    "sizes": "also with other data (8), sizes (200)",
    "domain-of-torch": "2 left out",
    "configurations": "autotune configurations (3)",
    "layouts": "other layouts (4)",
    "layouts-refused": "it refused x transposed, and 2 more",
    "gradient-refused": "it refused a gradient that arrives transposed",
    "operator[fake=with]": "search.sums passes opcheck;",
    "operator[fake=without]": "has no fake implementation",
    "module[dtype=float32]": "result['hidden'], result['twice'], x.grad, model.0.weight.grad, model.0.bias.grad",
    "module-against-another": "plain.weight.grad",
    "order-is-free": "; sanitized on the ",
}


def run_suite(name, tmp_path_factory):
    need_host_compiler()
    need(importlib.util.find_spec("triton"), "Triton")
    return run_file(tmp_path_factory.mktemp(name), FOLDER / f"{name}.yaml")


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    return run_suite("right", tmp_path_factory)


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    return run_suite("wrong", tmp_path_factory)


def test_right_code_passes(right):
    assert (right.code, set(right.statuses.values())) == (0, {"passed"}), right


@pytest.mark.parametrize("step", TRIED)
def test_a_pass_says_what_was_tried(right, step):
    assert TRIED[step] in right.steps[step]["message"]


@pytest.mark.parametrize("step", ["not-varied", "domain-of-the-fill"])
def test_nothing_else_is_tried_with_vary_false_or_an_expression_for_a_fill(right, step):
    assert "other data" not in right.steps[step]["message"]


@pytest.mark.parametrize("step", [*FAILURES, *ERRORS])
def test_wrong_code_is_red_at_its_smallest_case(wrong, step):
    assert set(wrong.red) == {*FAILURES, *ERRORS}
    assert_ended(wrong, step, "error" if step in ERRORS else "failed", *(FAILURES | ERRORS)[step])


def test_the_yaml_in_the_details_keeps_the_case(wrong, project):
    steps = ["zeros", "gradient", "configuration", "layout", "size", "size-that-crashes", "two-sizes"]
    kept = [wrong.steps[step]["details"].partition("# To keep this case as a check:\n")[2] for step in steps]
    plan = "\n".join(["checks:", *(f"- id: {step}\n {text[1:]}" for step, text in zip(steps, kept, strict=True))])
    project.write("operators.py", (FOLDER / "operators.py").read_text(encoding="utf-8"))
    again = run_file(project.folder, project.write("plan.yaml", plan))
    assert "sizes: {width: 1025}" in plan
    assert {step: again.steps[step]["message"] for step in steps} == {
        step: wrong.steps[step]["message"] for step in steps
    }


def test_the_remedy_fits_the_variation(wrong):
    assert "write the fill as an expression" in str(wrong.steps["zeros"]["hints"])
    assert ".contiguous()" in str(wrong.steps["gradient"]["hints"])
    assert "write the fill as an expression" not in str(wrong.steps["size"].get("hints"))
