"""`library` on the real torch, with operators that go wrong in each way that a library's do."""

import re
import subprocess
import sys

import pytest

from tests.standins.rack import Rack
from tests.steps.checks.running import assert_ended
from tests.steps.shared_imports import sharing_the_import_of
from tests.support import ROOT, Project

pytestmark = pytest.mark.slow

# Each function is `2 * x` unless its fault shows. float64 is the reference, so that is always right.
SOURCE = """
import os, pathlib, sys
from unittest import SkipTest
import torch

def narrow(x):
    return x.dtype != torch.float64

def spoiled(x, when):
    return 2 * x + (1 if when and narrow(x) else 0)

class Lossy(torch.autograd.Function):
    forward = staticmethod(lambda context, x: 2 * x)
    backward = staticmethod(lambda context, g: 2 * (g.flip(0) if narrow(g) and not g.is_contiguous() else g))

def last_row(x, rows):
    y = 2 * x
    if narrow(x) and len(x) > rows:
        y[-1] = 0
    return y

def raising(x, when, error):
    if when and narrow(x):
        raise error
    return 2 * x

def ending(x, when, end):
    if when and narrow(x):
        end()
    return 2 * x

calls = 0
def rare(x):
    global calls
    calls += narrow(x)
    return spoiled(x, calls % 200 == 0)

def every_other(x):
    mark = pathlib.Path("crashed")
    if narrow(x):
        mark.unlink() if mark.exists() else mark.touch()
    return mark.exists()

def once(x):
    mark = pathlib.Path("happened")
    is_first = narrow(x) and not mark.exists()
    if is_first:
        mark.touch()
    return spoiled(x, is_first)
"""
PLAN = """
x-rows: &rows
  sizes: {width: {max: 512}, rows: {max: 2**20, repeats: true}}
  args: {x: [rows, width]}
x-library: &library {name: libfoo, file: ops.py, dtypes: float32}
checks:
"""


def plan(**steps):
    """Each step is its operators' calls by name, and its other keys."""
    lines = []
    for name, (calls, keys) in steps.items():
        operators = ", ".join(f"{{<<: *rows, name: {each}, call: '{call}'}}" for each, call in calls.items())
        lines.append(f"  - {{id: {name}, library: {{<<: *library, operators: [{operators}], {keys}}}}}")
    return PLAN + "\n".join(lines)


KNOWN = "known: [{operator: f, where: width == 48, link: 'https://example.org/1'}]"
FIRST_IS_KNOWN = KNOWN.replace("width == 48", """'"result[0]" in message'""")
STEPS = {
    "right": ({"f": "2 * x", "in_place": "x.mul_(2)", "parts": "(x.max(1), dict(a=x > 0))"}, "processes: 2"),
    "wide": ({"f": "spoiled(x, width > 100)", "sound": "2 * x"}, "dtypes: [float32, bfloat16]"),
    "subtle": ({"f": "x * (1.002 if narrow(x) else 1)"}, "shapes: 2"),
    "tall": ({"f": "last_row(x, 600_000)"}, "shapes: 2"),
    "data": ({"f": "spoiled(x, -110 < x.mean() < -90)"}, "vary: all"),
    "strided": ({"f": "spoiled(x, not x.is_contiguous())"}, ""),
    "gradient": ({"f": "Lossy.apply(x)"}, "backward: true, shapes: 64"),
    "rare": ({"f": "rare(x)"}, "shapes: 2, repeat: 500, vary: false"),
    "once": ({"f": "once(x)"}, "shapes: 2"),
    "works": ({"f": "spoiled(x, torch.backends.mkldnn.enabled)"}, "workarounds: [no-cudnn, no-compile, no-onednn]"),
    "tf32": ({"f": "spoiled(x, torch.backends.cudnn.allow_tf32)"}, "tf32: true, workarounds: no-tf32, shapes: 2"),
    "crash": ({"f": "ending(x, width == 48, os.abort)", "after": "2 * x"}, "vary: false"),
    "exit": ({"f": "ending(x, width == 48, lambda: os._exit(0))"}, "vary: false"),
    "status": ({"f": 'raising(x, width > 64, RuntimeError("miopenStatusUnknownError"))'}, ""),
    "refuses": ({"f": 'raising(x, rows > 9999, RuntimeError("input must fit into 32-bit index math"))'}, ""),
    "lacks": ({"f": 'raising(x, True, SkipTest("no such kernel"))'}, ""),
    "no-reference": ({"f": "x.no_such_method()"}, ""),
    "mostly-refuses": ({"f": 'raising(x, width != 48, RuntimeError("not supported"))'}, ""),
    "launch": ({"f": 'raising(x, width > 1, RuntimeError("CUDA error: too many resources requested for launch"))'}, ""),
    "no-memory": ({"f": 'raising(x, width == 48, RuntimeError("CUDA out of memory"))'}, ""),
    "no-repeat": ({"f": "x.cumsum(0)"}, ""),
    "number": ({"f": "x.numel()"}, ""),
    "complex": ({"f": "torch.fft.fft(x)"}, ""),
    "equals": ({"f": "spoiled(x, width > 9)', equals: 'x + x"}, ""),
    "flaky-crash": (
        {"f": "ending(x, width == 48 and every_other(x), os.abort)"},
        "workarounds: no-onednn, vary: false",
    ),
    "second-result": ({"f": "(spoiled(x, width == 48),) * 2"}, f"{FIRST_IS_KNOWN}, accept: known"),
    "shrinks-to-known": ({"f": "spoiled(x, width in (1, 48))"}, KNOWN.replace("48", "1")),
    "known": ({"f": "spoiled(x, width == 48)"}, KNOWN),
    "accepted": ({"f": "spoiled(x, width == 48)"}, f"{KNOWN}, accept: known"),
    "known-and-new": ({"f": "spoiled(x, width in (48, 96))"}, f"{KNOWN}, accept: known"),
    "known-everywhere": ({"f": "spoiled(x, True)"}, f"{KNOWN.replace('== 48', '> 0')}, accept: known, shapes: 99"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("library"))
    project.write("ops.py", SOURCE)
    with sharing_the_import_of("for_checks"):
        return project.run_with_torch(plan(**STEPS))


def cases_of(outcome, step):
    return [(case["name"], case["status"]) for case in outcome.steps[step]["cases"]]


def test_right_operators_pass_and_each_is_a_junit_case(outcome):
    assert_ended(outcome, "right", "passed", "libfoo: 3 operators right in")
    assert outcome.steps["right"]["metrics"]["processes"] == 2 and outcome.steps["right"]["metrics"]["cases"] > 80
    assert {"right/f", "right/in_place"} <= {case.get("name") for case in outcome.junit.iter("testcase")}


def test_many_failing_cases_are_one_line_with_the_smallest(outcome):
    assert_ended(outcome, "wide", "failed", "f (libfoo): result differs", "width=101, rows=1;")
    assert cases_of(outcome, "wide") == [("f", "failed"), ("sound", "passed")]
    assert int(re.search(r"It failed (\d+) cases", outcome.steps["wide"]["details"])[1]) > 5


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("subtle", ["result differs", "no workaround was found"]),
        ("tall", ["in a repeat of 7 of its rows", "rows=600001;", "it is right with rows in halves"]),
        ("data", ["x shifted by -100"]),
        ("strided", ["it is right with", "contiguous tensors"]),
        ("gradient", ["x.grad differs", "a gradient that arrives"]),
        ("rare", ["in one of 500 calls"]),
        ("status", ["it raised RuntimeError: miopenStatusUnknownError", "width=65, rows=1;"]),
        ("launch", ["too many resources"]),
        ("equals", ["width=10, rows=1"]),
        ("tf32", ['`torch.set_float32_matmul_precision("highest"); ', "` works"]),
    ],
)
def test_a_fault_is_found_and_its_script_fails_until_it_is_mended(outcome, step, words):
    assert_ended(outcome, step, "failed", *words)
    [script] = (outcome.out / "artifacts" / step).glob("repro_f.py")
    text = script.read_text()
    assert text.strip() in outcome.steps[step]["details"] and "import planrun" not in text
    mended = text.replace("return x.dtype != torch.float64", "return False")
    run = f"try: exec({text!r}, {{}})\nexcept (AssertionError, RuntimeError): exec({mended!r}, {{}}); print('as said')"
    assert subprocess.check_output([sys.executable, "-c", run], text=True).endswith("as said\n")


def test_a_fault_that_a_fresh_process_does_not_show_is_still_red(outcome):
    assert_ended(outcome, "once", "failed", "it comes and goes, and failed 0 of 3 times in a fresh process")
    assert_ended(outcome, "flaky-crash", "failed", "it comes and goes")
    assert "workaround" not in outcome.steps["flaky-crash"]["message"]


def test_workarounds_are_tried_in_order_and_only_on_their_backend(outcome):
    tried = re.findall(r"the workaround `(.*?)` (works|does not help)", outcome.steps["works"]["message"])
    assert tried == [("TORCH_COMPILE_DISABLE=1", "does not help"), ("torch.backends.mkldnn.enabled = False", "works")]


def test_a_crash_costs_only_its_own_case(outcome):
    assert_ended(outcome, "crash", "failed", "f (libfoo): it crashed with SIGABRT", "width=48, rows=1")
    assert_ended(outcome, "exit", "failed", "it exited with code 0", "width=48")
    assert cases_of(outcome, "crash") == [("f", "failed"), ("after", "passed")]
    assert outcome.steps["crash"]["metrics"]["cases"] == 2 * outcome.steps["exit"]["metrics"]["cases"]


def test_a_clear_refusal_is_a_skip_by_name(outcome):
    assert_ended(outcome, "refuses", "passed", "skipped: f in some cases")
    assert "must fit into 32-bit" in outcome.steps["refuses"]["cases"][1]["message"]
    assert_ended(outcome, "lacks", "skipped", "no such kernel")
    assert_ended(outcome, "mostly-refuses", "skipped", "not supported, as in")


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("no-reference", "no_such_method"),
        ("no-repeat", "its result does not repeat along rows"),
        ("number", "it gives no tensor for result"),
        ("complex", "torch.view_as_real"),
        ("no-memory", "the card lacks the memory"),
    ],
)
def test_an_operator_that_cannot_be_judged_is_an_error(outcome, step, why):
    assert_ended(outcome, step, "error", "f: it cannot be judged", why)


def test_a_known_fault_is_red_unless_it_is_accepted_and_hides_no_other(outcome):
    assert_ended(outcome, "known", "failed", "known: https://example.org/1")
    assert_ended(outcome, "accepted", "xfailed", "known: https://example.org/1")
    assert_ended(outcome, "known-and-new", "failed", "also wrong: f")
    assert sorted(cases_of(outcome, "known-and-new")) == [("f", "failed"), ("f", "xfailed")]
    assert_ended(outcome, "second-result", "failed", "result[0] differs")
    assert_ended(outcome, "shrinks-to-known", "failed", "width=48", "also wrong: f")
    assert_ended(outcome, "known-everywhere", "failed", "known: ")
    assert not [name for name in outcome.red_cases if name.startswith("accepted")]


def test_a_time_out_names_the_case(project):
    project.write("ops.py", SOURCE)
    slow = plan(
        slow=({"first": "spoiled(x, width == 48)", "f": 'ending(x, True, lambda: __import__("time").sleep(99))'}, "")
    )
    outcome = project.run_with_torch(slow.replace("id: slow,", "id: slow, timeout: 12s,"))
    assert_ended(outcome, "slow", "failed", "timed out", "in f at float32, width=1", "wrong by then: first")


def test_huge_cases_on_a_card(tmp_path):
    """The limits are lowered to what the stand-in card holds."""
    rack = Rack(tmp_path).add_nvidia()
    rack.write("ops.py", SOURCE)

    def past(first, second):
        code = f"import planrun_worker.search.operators as it; it.HUGE = 2**{first}, 2**{second}"
        return f"code: '{code}', shapes: 3, vary: false, dtypes: float16"

    steps = {
        "right": ({"f": "2 * x"}, f"{past(21, 22)}, backward: true"),
        "wraps": ({"f": "last_row(x, 2**22 // width)"}, past(21, 22)),
        "refuses": ({"f": 'raising(x, x.numel() > 2**22, RuntimeError("integer out of range"))'}, past(21, 22)),
        "weight": (
            {"f": "last_row(x, 2**22 // width), w', args: {x: [rows, width], w: [2**17]}, cost: '0"},
            past(21, 22),
        ),
        "too-much": ({"f": "2 * x"}, past(21, 32)),
    }
    with sharing_the_import_of("for_libraries", on_racks=True):
        outcome = rack.check(plan(**steps))
    assert_ended(outcome, "right", "passed", "2 huge")
    assert_ended(outcome, "wraps", "failed", "past 2**22 elements", "it is right with rows in halves")
    assert_ended(outcome, "weight", "failed", "past 2**22 elements")
    assert_ended(outcome, "refuses", "passed", "1 huge", "f past 2**22")
    assert_ended(outcome, "too-much", "passed", "1 huge", "f past 2**32")
    assert "lacks the memory" in outcome.steps["too-much"]["cases"][-1]["message"]


def test_the_operator_in_the_docs_passes(project):
    page = (ROOT / "docs/libraries.md").read_text(encoding="utf-8")
    step = page[page.index("  - id: activations") :].partition("```")[0]
    assert_ended(project.run_with_torch(f"checks:\n{step}"), "activations", "passed", "1 operator right")


@pytest.mark.portable
def test_a_crash_a_workaround_and_the_turn_at_the_memory_work_on_either_system(project):
    project.write("ops.py", SOURCE)
    calls = {
        "crash": "ending(x, width == 48, lambda: os._exit(3))",
        "wrong": "spoiled(x, torch.backends.mkldnn.enabled)",
        "hungry": 'raising(x, rows > 10**6, RuntimeError("out of memory"))',
    }
    text = plan(all=(calls, "shapes: 12, vary: false")).replace("name: wrong,", "name: wrong, workarounds: no-onednn,")
    outcome = project.run_with_torch(text)
    said = {case["name"]: case["message"] for case in outcome.steps["all"]["cases"]}
    assert "exited with code 3; smallest case: float32, width=48, rows=1" in said["crash"], outcome
    assert "= False` works" in said["wrong"] and "lacks the memory" in said["hungry in some cases"]
