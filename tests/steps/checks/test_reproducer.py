"""A red `function` check comes with a script that fails as the check did. The scripts are run here, in one process."""

import pytest
import torch
import yaml

from tests.support import Project

pytestmark = pytest.mark.slow

X = {"name": "x", "shape": [3, 7], "fill": "randn"}
# FAULT is 0 in the reference, which is computed in float64.
FAULT = "(x.dtype != torch.float64)"
CASES = {
    "comment": {"call": "x + FAULT  # a note", "args": [{**X, "fill": "torch.rand(7)  # another"}]},
    "future": {
        "call": "f(x)",
        "code": '"""Doc."""\nfrom __future__ import annotations\ndef f(x: No): return x + FAULT',
    },
    "names": {
        "call": "check(x, expected) * result",
        "code": "x = result = 2\ndef fault(x): return FAULT\ndef check(y, actual): return y * x + actual * fault(y)",
        "args": [X, {"name": "expected", "value": 1}],
    },
    "main": {"call": "x + FAULT", "code": "if __name__ == '__main__':\n    raise SystemExit"},
    "small-error": {"call": "x + 5e-4 * FAULT"},
    "small-values": {"call": "x * 1e-8 + 1e-9 * FAULT"},
    "half": {"call": "x + 0.02 * FAULT", "args": [{**X, "dtype": "float16"}]},
    "default-type": {
        "call": "x + FAULT * (x.dtype == torch.float16 and n.dtype == torch.int8)",
        "dtype": "float16",
        "args": [X, {**X, "name": "n", "dtype": "int8"}, {"name": "unused", "value": 1}],
    },
    "file-then-code": {"call": "f(x)", "file": "source.py", "code": "scale = 2 * half"},
    "own-tolerance": {"call": "x + 1e-6 * FAULT", "rtol": 0, "atol": 1e-7},
    "part-of-a-tuple": {"call": "(x * 2, (x * 3, float(x.sum()) + FAULT))"},
    "written-argument": {"call": "[x.add_(1 + FAULT), None][1]"},
    "output": {"call": "y[:2 if FAULT else 3].copy_(x[0]).sum() * 0", "args": [X, {"name": "y", "shape": [3, 7]}]},
    "integers": {"call": "x + FAULT * (n < 0)", "args": [X, {**X, "name": "n", "dtype": "int8"}]},
    "strides": {"call": "x + FAULT * (x.stride(1) == 2)", "args": [{**X, "fill": "torch.randn(3, 15)[:, 1::2]"}]},
    "later-seed": {"call": "x + FAULT * (x > 3)", "repeat": 200},
    "gradient": {"call": "x * 2 + (x - x.detach()) * 1e-3 * FAULT", "backward": True},
}
OTHERS = {
    "raises": {"call": "x @ x.T.double()"},
    "computes-nothing": {"call": "x.T"},
    "fault-in-code": {"call": "f(x)", "file": "source.py", "code": "\nscale = quarter"},
}


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    checks = [{"id": name, "function": {"args": [X], **keys}} for name, keys in {**CASES, **OTHERS}.items()]
    plan = yaml.safe_dump({"checks": checks}, width=999)
    project = Project(tmp_path_factory.mktemp("red"))
    project.write("source.py", f"half = 0.5\ndef f(x): return x + scale * {FAULT}")
    return project.run_with_torch(plan.replace("FAULT", FAULT)).steps


def run(step, mended=False):
    script = step["details"][step["details"].index("# To reproduce") :]
    try:
        exec(compile(script.replace(FAULT, "0") if mended else script, "script", "exec"), {"__name__": "__main__"})
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", CASES)
def test_the_script_fails_until_the_fault_is_mended(steps, name):
    with pytest.raises(AssertionError, match=r"are not (close|equal)"):
        run(steps[name])
    run(steps[name], mended=True)


def test_the_script_raises_what_the_call_raised(steps):
    with pytest.raises(RuntimeError, match=r"dtype|type"):
        run(steps["raises"])


def test_code_after_a_file_has_its_own_line_numbers(steps):
    assert "(`code`, line 2)" in steps["fault-in-code"]["message"]


def test_there_is_no_script_for_a_fault_that_it_would_not_show(steps):
    step = steps["computes-nothing"]
    assert "untouched" in step["message"]
    assert "To reproduce" not in step.get("details", "")
