"""Triton kernels on the cpu backend, with real Triton."""

import importlib.util

import pytest
import yaml

from tests.steps.checks.running import HERE, assert_ended, only_on_cpu, run_file
from tests.support import need

pytestmark = [pytest.mark.slow, only_on_cpu]
FOLDER = HERE / "interpreted"
STRAYS = {
    "double[(3,)](x, out, 48, 45)": "read at addresses.py:12: program 2 reads element 45 of x_ptr, which has 45",
    "double[(3,)](x, out, 45, 46)": "write at addresses.py:13: program 2 writes element 45 of out_ptr, which has 45",
    "double[(3,)](x[:40].clone(), out, 45, 45)": "program 2 reads element 40 of x_ptr, which has 40",
    "add_to[(1, 2)](out, -1)": "write at addresses.py:18: program (0, 0, 0) updates element -1 of out_ptr",
    "double[(1,)](x, out, 2, 2, 2**45)": "read at addresses.py:12: program 0 reads element",  # it would crash
    "double_block[(1,)](x, out, 45, False)": "read at addresses.py:23: program 0 reads element 45 of x_ptr",
    "double_from_table[(1,)](table_of(x), out, 46)": "read at addresses.py:36: program 0 reads the address 0x",
}
UNUSUAL = {
    "add_one[(1,)](x, 'assembly')": ("error", "cannot emulate inline assembly, at unusual.py:13"),
    "add_one[(1,)](x, 'libdevice')": ("error", "cannot emulate libdevice's __nv_fadd_rz, at unusual.py:15"),
    "add_one[(1,)](x, 'warps')": ("error", "cannot emulate Triton's num_warps, at unusual.py:17"),
    "torch.cuda.get_device_properties().name": ("error", "has no GPU to ask for `name`"),
    "add_one.warmup(x, '', grid=(1,)).n_regs": ("error", "has no compiled kernel to ask for `n_regs`"),
    "x.to('cuda')": ("error", 'cannot emulate torch\'s "cuda" device'),
    "padded[(1,)](x.bfloat16())": ("error", "cannot emulate NaN as the padding of bfloat16"),
    "in_a_graph(x)": ("error", "cannot emulate a Triton kernel inside a compiled graph"),
    "add_one[(1,)](x, 'misspelt')": ("failed", "no attribute 'tahn'", "(unusual.py, line 19)"),
    "add_one[(1,)](x, 'shapes')": ("failed", "incompatible dimensions", "(unusual.py, line 21)"),
    "add_one[(1,)](x, 'asserted')": ("failed", "only plain", "(unusual.py, line 23)"),
}
UNCHECKED = "double[(3,)](x, out, 47, 45)"
RACING, LOCKED = (f"sum_twice(x, out, {has_lock})" for has_lock in (False, True))
CALLS = [*STRAYS, *UNUSUAL, UNCHECKED, RACING, LOCKED]


def run_plan(folder, plan):
    need(importlib.util.find_spec("triton"), "Triton")
    return run_file(folder, plan)


def test_right_kernels_pass_and_round_as_on_a_gpu(tmp_path):
    outcome = run_plan(tmp_path, FOLDER / "right.yaml")
    assert (outcome.code, set(outcome.statuses.values())) == (0, {"passed"}), outcome


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    arguments = [{"name": "x", "shape": [45], "fill": "randn"}, {"name": "out", "shape": [45]}]
    checks = [
        {
            "id": id_of(call),
            "function": {
                "file": str(FOLDER / ("unusual.py" if call in UNUSUAL else "addresses.py")),
                "call": call,
                "args": arguments,
                "equals": {"out": "2 * x"},
                **({"sanitize": False} if call == UNCHECKED else {}),
            },
        }
        for call in CALLS
    ]
    folder = tmp_path_factory.mktemp("wrong")
    (folder / "plan.yaml").write_text(yaml.safe_dump({"checks": checks}), encoding="utf-8")
    return run_plan(folder, "plan.yaml")


def id_of(call):
    return f"call-{CALLS.index(call)}"


@pytest.mark.parametrize("call", STRAYS)
def test_a_stray_access_is_caught_before_it_happens(wrong, call):
    assert_ended(wrong, id_of(call), "failed", "a stray ", STRAYS[call])


def test_a_program_may_read_what_another_stores_only_under_a_lock(wrong):
    assert_ended(wrong, id_of(RACING), "failed", "a race in global memory", "program 1 reads element 0 of out_ptr")
    assert_ended(wrong, id_of(LOCKED), "passed", "sanitized there")


def test_without_sanitize_a_harmless_stray_read_passes(wrong):
    assert_ended(wrong, id_of(UNCHECKED), "passed")


@pytest.mark.parametrize("call", UNUSUAL)
def test_a_limit_is_an_error_and_a_mistake_a_failure(wrong, call):
    assert_ended(wrong, id_of(call), *UNUSUAL[call])
