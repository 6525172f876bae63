import importlib.util
import json
import shutil
import socket
import sys

import pytest
import yaml

from tests.steps.shared_imports import sharing_the_import_of
from tests.support import ROOT, need

pytestmark = pytest.mark.slow
COOKBOOK = ROOT / "docs/cookbook"


@pytest.fixture(autouse=True)
def _one_torch():
    with sharing_the_import_of("for_checks"):
        yield


def copy_recipe(project, recipe, sets_up=False):
    """Every recipe has the shipped set-up, which imports torch afresh. It takes one recipe to show that it fits."""
    shutil.copytree(COOKBOOK / recipe, project.folder, dirs_exist_ok=True)
    plan, shipped = (project.folder / "plan.yaml").read_text(), "include: planrun:parts/setup.yaml\n"
    assert shipped in plan
    if not sets_up:
        project.write("plan.yaml", plan.replace(shipped, "include: torch.yaml\n"))
        project.write("torch.yaml", "steps: [{id: torch, run: echo 2.13, outputs: {version: {pattern: .+}}}]")


def cook(project, recipe, *options, fault=None, sets_up=False, env=None):
    """Run a recipe. A fault (file, right text, wrong text) adds the check `wrong`, on a spoiled copy of that file."""
    copy_recipe(project, recipe, sets_up)
    if fault:
        name, right, wrong = fault
        text, plan = (project.folder / name).read_text(), (project.folder / "plan.yaml").read_text()
        assert right in text
        project.write(f"wrong_{name}", text.replace(right, wrong))
        check = yaml.safe_load(plan.replace(name, f"wrong_{name}"))["checks"][-1]
        project.write("plan.yaml", f"{plan}  - {json.dumps({**check, 'id': 'wrong'})}\n")
    arguments = ["--out", "out", "--backend", "cpu", "--use-python", sys.executable, *options]
    outcome = project.planrun("run", "plan.yaml", *arguments, env=env)
    assert outcome.code == (1 if fault else 0) and all(name.startswith("wrong") for name in outcome.red), outcome
    return outcome


def test_own_kernel(project):
    outcome = cook(project, "own-kernel", fault=("row_sums.cu", "column += 128", "column += columns"))
    assert (outcome.statuses["row-sums"], outcome.red) == ("passed", ["wrong"])
    assert outcome.steps["wrong"]["message"].startswith("with columns=129: ")


def test_own_extension(project):
    in_haste = {"CPPFLAGS": "-O0 -g0 --param=ggc-min-heapsize=1000000"}
    assert cook(project, "own-extension", env=in_haste).statuses["leaky-relu"] == "passed"


def test_triton_kernel(project):
    need(importlib.util.find_spec("triton"), "Triton")
    no_sum = ("softmax.py", "upstream - tl.sum(row * upstream, axis=0)", "upstream")
    steps = cook(project, "triton-kernel", fault=no_sum).steps
    for dtype in ("float32", "float16"):
        assert steps[f"softmax[dtype={dtype}]"]["message"].startswith("result, x.grad: right")
        assert steps[f"wrong[dtype={dtype}]"]["message"].startswith("x.grad differs")


def test_pytest_suite(project):
    outcome = cook(project, "pytest-suite", sets_up=True)
    assert [case["status"] for case in outcome.steps["suite"]["cases"]] == ["passed"] * 3
    assert outcome.statuses["fp8"] == "skipped"


def test_the_pytest_suite_keeps_the_other_results_after_a_crash(project):
    copy_recipe(project, "pytest-suite")
    tests, plan = (project.folder / "test_ops.py").read_text(), (project.folder / "plan.yaml").read_text()
    project.write(
        "test_ops.py", tests.replace("    identity = ", "    dtype == 'float32' and os.abort()\n    identity = ")
    )
    suite = project.run_with_torch(plan).steps["suite"]
    assert [case["status"] for case in suite["cases"]] == ["error", "passed", "passed"]
    assert "crashed while running 'test_ops.py::test_matmul[float32]'" in suite["message"]


@pytest.mark.parametrize(("arch", "selection", "has_fp8"), [("gfx1030", "not bfloat16", False), ("gfx1201", "", True)])
def test_the_pytest_suite_follows_the_architecture(project, arch, selection, has_fp8):
    options = ["--backend", "rocm", "--var", f"gpu_arch={arch}", "--dry-run"]
    shown = project.planrun("run", COOKBOOK / "pytest-suite/plan.yaml", *options).stdout
    assert f"-k '{' and '.join(filter(None, ['not fp8', selection]))}'" in shown
    assert ("-k fp8" in shown) is has_fp8


def test_server(project):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    statuses = cook(project, "server", "--var", f"port={port}").statuses
    assert statuses["server"] == statuses["answer"] == "passed"


def test_bandwidth(project):
    standstill = ("bandwidth.py", "import torch", "print('0.00 GB/s'), sys.exit()")
    outcome = cook(project, "bandwidth", "--var", "host_floor=0.001", fault=standstill)
    assert outcome.steps["host-memory"]["metrics"]["gbps"] > 0
    assert outcome.statuses["gpu-memory"] == "skipped"
    assert "gbps" in outcome.steps["wrong"]["message"]
