"""The shipped plans on a stand-in Intel Arc, from detection to verdict."""

import ctypes
import shutil

import pytest

from tests.shipped_plans.outcomes import the_red_line
from tests.standins import xpu_index
from tests.standins.machine import write_script
from tests.standins.rocm_index import REAL_TORCH
from tests.steps.checks.running import assert_ended
from tests.support import WINDOWS

pytestmark = pytest.mark.slow
B580 = "Intel(R) Arc(TM) B580 Graphics"
PLAN = "windows" if WINDOWS else "linux"
CHECKS = "checks: [{include: 'planrun:parts/checks.yaml'}]"  # the plan without the set-up, which `arc` has run


@pytest.fixture(scope="module")
def arc(lab, tmp_path_factory):
    """A user with no compiler that works, the first run of the plan, and the interpreter that it made."""
    if WINDOWS and not hasattr(ctypes.CDLL("ntdll"), "wine_get_version"):
        pytest.skip("runs in `nox -s wine`")
    if shutil.which("icpx"):
        pytest.skip("it is about a machine without oneAPI")
    folder = tmp_path_factory.mktemp("arc")
    user = lab.user(folder)
    user.index = xpu_index.pytorch_index(folder / "whl").url
    user.machine.add_intel(0xE20B, name=B580)
    outcome = user.run_plan(PLAN, env={"CXX": "no-such-compiler", **REAL_TORCH})
    assert outcome.code == 0, outcome
    return user, outcome, outcome.steps["sanity/venv"]["outputs"]["python"]


@pytest.mark.portable
def test_an_arc_is_green_with_no_compiler(arc):
    _, outcome, _ = arc
    assert (outcome.report["host"]["backend"], outcome.report.get("warnings", [])) == ("xpu", [])
    assert outcome.report["versions"]["package.torch"] == "2.13.0+xpu"
    assert_ended(outcome, "matmul-on-xpu", "passed", f"right on {B580}")
    assert_ended(outcome, "find-icpx", "skipped", "icpx was not found")
    assert_ended(outcome, "add-one-sycl", "skipped", "icpx")
    assert_ended(outcome, "vcvars", "skipped")


def test_an_arc_with_a_wrong_blas_is_red(arc):
    user, _, python = arc
    outcome = user.run(CHECKS, "--use-python", python, backend="auto", env={"STANDIN_FAULT": "wrong BLAS"})
    assert "differs from its reference in 99 of 2211 elements" in the_red_line(outcome, "matmul-on-xpu")


def test_a_right_answer_from_the_cpu_is_no_pass_for_the_gpu(arc):
    user, _, python = arc
    plan = """
        checks:
          - {id: stays, function: {call: x / x.sum().item(), args: &x [{name: x, shape: [9], fill: rand}]}}
          - {id: goes-and-returns, function: {call: "(x.cpu() * 2).to('xpu')", args: *x, equals: {result: x * 2}}}
          - {id: never-goes, function: {call: "torch.ones(9, device='cpu')", equals: {result: "[1.0] * 9"}}}
    """
    outcome = user.run(plan, "--use-python", python, backend="auto")
    assert_ended(outcome, "stays", "passed")
    assert_ended(outcome, "goes-and-returns", "failed", "takes its data to the CPU, with `cpu`", B580)
    assert_ended(outcome, "never-goes", "failed", "gives its result on the CPU")


def test_the_sycl_asset_builds_with_icpx_and_runs_on_intels_cpu_runtime(arc):
    user, _, python = arc
    env = xpu_index.with_oneapi(user.sharing_builds().env, user.folder / "oneapi")
    outcome = user.run(CHECKS, "--use-python", python, "-k", "add-one-sycl", backend="auto", env=env)
    assert outcome.code == 0, outcome
    assert_ended(outcome, "add-one-sycl", "passed", f"x: right on {B580}")
    assert outcome.report["versions"]["tool.icpx"].startswith("2025.3")
    assert "-fsycl" in outcome.log("add-one-sycl")


def test_an_icpx_that_cannot_compile_is_red(arc):
    user, _, python = arc
    script = '[ "$1" = --version ] && echo 2025.3.2 || { echo "icpx: error: no such target" >&2; exit 1; }'
    write_script(user.folder / "broken" / "bin" / "icpx", script)
    env = {"PATH": f"{user.folder}/broken/bin:{user.env['PATH']}", "MAX_JOBS": "1"}
    outcome = user.run(CHECKS, "--use-python", python, "-k", "add-one-sycl", backend="auto", env=env)
    assert "no such target" in the_red_line(outcome, "add-one-sycl")
