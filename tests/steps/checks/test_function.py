"""The `function` kind, with real torch and real Triton."""

import importlib.util

import pytest

from tests.steps.checks.running import BACKEND, HERE, assert_ended, run_file
from tests.support import Project, need

pytestmark = pytest.mark.slow
ENDINGS = {
    "wrong-value": ("failed", "result differs from its reference in 45 of 45"),
    "untouched": ("failed", "returns its argument x untouched"),
    "nothing": ("error", "returns nothing and changes no argument"),
    "changes-its-input": ("failed", "x was changed, though it is only an input"),
    "output-unwritten": ("failed", "out still holds poison in 45 of 45"),
    "short-tuple": ("failed", "the references give result[0], result[1]"),
    "raises": ("failed", "`broken(x)` raised RuntimeError", "(plain.py, line 8)"),
    "raises-beside": ("failed", "TypeError", "(neighbour.py, line 2)"),
    "raises-on-the-cpu": ("error", "in float64, cannot be computed", "(plain.py, line 8)"),
    "misspelt": ("error", "'cubs' is not defined; did you mean 'cubes'?"),
    "syntax": ("error", "does not load: SyntaxError: '(' was never closed (`code`, line 2)"),
    "missing-module": ("error", "No module named 'no_such_module' (`code`, line 2)"),
    "exits": ("failed", "raised SystemExit"),
    "no-file": ("error", "absent.py does not exist"),
    "detached": ("failed", "result is detached"),
    "gradient-missing": ("failed", "y gets no gradient"),
    "upstream-ignored": ("failed", "x.grad differs"),
    "half-gradient-a-little-off": ("failed", "x.grad differs"),
    "right-only-at-first": ("failed", "launch 2 of 2, with `seed: 1`"),
    "gradient-leaks": ("failed", "y.grad differs", "expected 0"),
    "no-gradient-at-all": ("error", "`backward` has nothing to compare"),
    "backward-is-its-own-reference": ("error", "the backward of Product is written by hand"),
    "triton-forward": ("failed", "result differs"),
    "triton-backward": ("failed", "x.grad differs"),
    "triton-stops-short": ("failed", "result[44] is nan"),
    "triton-backward-stops-short": ("failed", "x.grad[44] is nan"),
    "triton-overruns": (
        "failed",
        "a write went past the end of out",
        "index 45",
    ),
    "triton-misspelt": ("failed", "no attribute 'lode'", "(kernels.py, line 20)"),
    "triton-is-its-own-reference": ("error", "cannot be its own reference"),
    "triton-in-equals": ("error", "cannot be its own reference"),
    "wrong-compiler": ("failed", "result differs"),
    "compiler-disabled": ("failed", "torch.compile compiled nothing"),
}


def run_suite(name, tmp_path_factory):
    need(importlib.util.find_spec("triton"), "Triton")
    return run_file(tmp_path_factory.mktemp(name), HERE / "functions" / f"{name}.yaml")


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    return run_suite("right", tmp_path_factory)


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    return run_suite("wrong", tmp_path_factory)


def test_right_functions_pass_with_no_tolerance_given(right):
    assert (right.code, set(right.statuses.values()), right.report.get("warnings", [])) == (0, {"passed"}, []), right


@pytest.mark.parametrize(
    ("step", "judged"),
    [
        ("convolution", "result, x.grad, weight.grad, bias.grad"),
        ("tuple", "result[0][0], result[0][1], result[1], result[2]"),
        ("in-place", "x, result, x.grad, y.grad"),
        ("output", "z"),
    ],
)
def test_all_that_a_call_returns_or_writes_is_judged(right, step, judged):
    assert right.steps[step]["message"].startswith(f"{judged}: right on")


def test_a_pass_says_how_the_call_ran_and_what_it_was_compared_with(right):
    def saying(words):
        return [name for name, step in right.steps.items() if words in step["message"]]

    assert saying("through torch.compile") == ["compiled"]
    assert saying("Triton was interpreted") == (["triton", "triton-inline"] if BACKEND == "cpu" else [])
    assert "attention" in saying("the same call in float64")
    assert "triton" not in saying("the same call in float64")


@pytest.mark.parametrize("step", ENDINGS)
def test_a_wrong_function_is_red_for_its_own_reason(wrong, step):
    assert wrong.steps.keys() == ENDINGS.keys()
    assert_ended(wrong, step, *ENDINGS[step])


@pytest.fixture(scope="module")
def skips(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("skips")).run_with_torch("""
        checks:
          - id: lacking
            function:
              code: |
                from unittest import SkipTest
                def lacking(x): raise SkipTest("this build lacks it")
              call: lacking(x)
              args: [{name: x, shape: [3], fill: randn}]
              repeat: 8
          - {id: float64, function: {call: x @ x, args: [{name: x, shape: [3, 3], dtype: float64, fill: randn}]}}
    """)


def test_a_skip_is_told_in_its_own_words(skips):
    assert (skips.statuses["lacking"], skips.steps["lacking"]["message"]) == ("skipped", "this build lacks it")


def test_on_cpu_a_call_in_float64_is_no_passed_check(skips):
    assert skips.code == 5
    assert_ended(skips, "float64", "skipped", "its own reference")
