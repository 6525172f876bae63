"""Findings as the hints of a failed step."""

import signal
import sys
import time

import psutil
import pytest

from tests.doctor.environments import LOADS, ROCM, Venv, printing
from tests.standins.rocm_index import torch_files
from tests.support import eventually

pytestmark = pytest.mark.slow
NO_LIBRARY = "ImportError: libtorch_cuda.so: cannot open shared object file: No such file or directory"


def counting_torch(venv, then=""):
    """A torch that notes each process that imports it."""
    notes = venv.project.folder / "imports.txt"
    code = f"import os, time\nwith open({str(notes)!r}, 'a') as file: print(os.getpid(), file=file)\n{then}"
    venv.add_torch(files={"torch/__init__.py": code})
    return notes


def test_a_missing_cuda_library_is_blamed_on_the_cpu_build_and_on_no_other_fault(venv):
    venv.add_torch()
    venv.add("bystander", "1.0", requires=["absent"])
    extension = venv.compile("_C.so", "", venv.compile("libtorch_cuda.so"))
    venv.add("vllm", "1.0", {"vllm/__init__.py": LOADS.format("_C.so"), "vllm/_C.so": extension}, ["torch"])
    [[hint]] = venv.hints("import vllm")
    assert hint["cause"].startswith("`libtorch_cuda.so` is missing because this is torch 2.13.0+cpu")
    assert "libtorch_cuda.so: cannot open shared object file" in hint["evidence"]


def test_each_failure_gets_the_finding_that_bears_on_it_and_the_users_own_bugs_get_none(venv, project):
    venv.add_torch(**ROCM, requires=["triton-rocm==3.7.1"])
    venv.add("triton-rocm", "3.8.0", {"triton/__init__.py": ""})
    nms = "raise RuntimeError('operator torchvision::nms does not exist')"
    venv.add("torchvision", "0.27.0", {"torchvision/__init__.py": nms}, ["torch==2.12.0"])
    venv.add("app", "1.0", {"app/__init__.py": "from hub import new"}, ["hub>=2", "einops"])
    venv.add("hub", "1.0")
    venv.add("timm", "6.0")
    project.write("timm.py", "")
    handled = "import traceback\ntry: import einops\nexcept ImportError: traceback.print_exc()\n"
    as_pytest_shows = venv.site.relative_to(project.folder)
    cases = {
        "import torchvision": ["companions"],
        "from triton import triton_key": ["requirements"],
        "import app": ["requirements"],
        "import einops": ["requirements"],
        "import timm; timm.create_model": ["shadowing"],
        "import hub; hub.misspelt": [],
        "import timm; timm.__nme__": [],
        printing(f"{as_pytest_shows}/torchvision/__init__.py:1: in <module>\nE   {nms}"): ["companions"],
        printing(f"/other/{as_pytest_shows}/torchvision/__init__.py:1: in <module>\nE   {nms}"): [],
        "import misspelt": [],
        printing("File '/tmp/pip-build-env-x1/setup.py'\nModuleNotFoundError: No module named 'einops'"): [],
        "import torch; torch.misspelt": [],
        handled + "open('missing.npy')": [],
        printing(f"NCCL INFO Plugin load returned 2 : {NO_LIBRARY}\nRuntimeError: shapes cannot be multiplied"): [],
        printing("UserWarning: No module named 'einops'\nAssertionError"): [],
    }
    found = [[hint["id"].removeprefix("examine:") for hint in hints] for hints in venv.hints(*cases)]
    assert dict(zip(cases, found, strict=True)) == cases


def test_a_failure_in_another_interpreter_is_not_blamed_on_this_one(venv, project):
    venv.add("app", "1.0", requires=["einops"])
    other = Venv(project, "other")
    other.add("tool", "1.0", {"tool/__init__.py": "import einops"})
    script = f"import subprocess; subprocess.run([{str(other.python)!r}, '-c', 'import tool'], check=True)"
    assert venv.hints(script) == [[]]


def test_a_mask_that_the_plan_sets_explains_that_torch_sees_no_gpu(venv, project):
    venv.machine().add_amd("gfx1100")
    version = "2.13.0+rocm7.13.0"
    files = torch_files({"version": version, "rocm": "7.13.0", "archs": ["gfx1100"]})
    files["torch/__init__.py"] += """
def no_gpu(): raise RuntimeError("No HIP GPUs are available")
__import__("sys").modules["torch"].cuda.init = no_gpu
"""
    venv.add("torch", version, files)
    plan = """
    checks:
      - {id: masked, env: {HIP_VISIBLE_DEVICES: "3"}, run: 'echo "RuntimeError: No HIP GPUs are available"; false'}
      - {id: kind, env: {HIP_VISIBLE_DEVICES: "3"}, torch: {}}
    """
    steps = project.run(plan, "--use-python", venv.python, backend="auto", env={"STANDIN_SMALL_TORCH": "1"}).steps
    for hint in steps["masked"]["hints"][0], steps["kind"]["hints"][0]:
        assert (hint["id"], hint["cause"]) == ("examine:gpu-access", "HIP_VISIBLE_DEVICES='3' hides the AMD GPU")


def test_many_failures_examine_once_and_an_ordinary_one_not_at_all(venv):
    notes = counting_torch(venv)
    assert venv.hints("assert 1 == 2") == [[]]
    assert not notes.exists()
    assert all(venv.hints(*[printing(NO_LIBRARY)] * 6))
    assert len(notes.read_text().split()) == 1


def test_an_install_between_two_failures_is_seen(venv, project):
    venv.add("app", "1.0", requires=["einops"])
    project.write("remove.py", f"import shutil; shutil.rmtree({str(venv.site / 'app-1.0.dist-info')!r})")
    plan = """
    checks: [{id: before, run: [python, -c, import einops]}]
    teardown: [{run: [python, remove.py]}, {id: after, run: [python, -c, import einops]}]
    """
    steps = project.run(plan, "--use-python", venv.python).steps
    assert (len(steps["before"]["hints"]), len(steps["after"]["hints"])) == (1, 0)


def test_a_green_run_imports_none_of_this(project):
    project.launcher = [sys.executable, "-c", "import sys, planrun.cli as c; c.main(); print(*sys.modules)"]
    modules = project.run("checks: [{run: [echo, No module named x]}]").stdout
    assert "planrun.pipeline.recorder" in modules
    assert "planrun.doctor" not in modules.splitlines()[-1]


def test_examining_holds_up_neither_other_results_nor_an_interrupt(venv, project):
    notes = counting_torch(venv, then="time.sleep(600)")
    project.write("fails.py", printing(NO_LIBRARY))
    waits = f"until [ -s {notes} ]; do sleep 0.1; done"
    project.write("plan.yaml", f"checks: [{{id: fails, run: [python, fails.py]}}, {{id: other, run: '{waits}'}}]")
    process = project.start("run", "plan.yaml", "--out", "out", "--backend", "cpu", "--use-python", venv.python)
    assert any(line.startswith("passed   other") for line in process.stdout)
    process.send_signal(signal.SIGINT)
    began = time.monotonic()
    outcome = project.finish(process)
    assert time.monotonic() - began < 20
    assert (outcome.code, outcome.red) == (130, ["fails"])
    eventually(lambda: not psutil.pid_exists(int(notes.read_text())))


def test_an_examine_step_ends_at_its_own_time_out(venv, project):
    counting_torch(venv, then="time.sleep(600)")
    outcome = project.run("checks: [{id: slow, examine: imports, timeout: 0.5s}]", "--use-python", venv.python)
    assert (outcome.statuses["slow"], outcome.steps["slow"]["message"]) == ("failed", "timed out after 0.5 s")


def test_a_secret_is_redacted_in_a_hint(venv, project):
    venv.add("app", "1.0", requires=["einops"])
    plan = "secrets: [PLACE]\nchecks: [{id: fails, run: [python, -c, import einops]}]"
    outcome = project.run(plan, "--use-python", venv.python, env={"PLACE": str(venv.folder)})
    [hint] = outcome.steps["fails"]["hints"]
    assert "***" in hint["cause"] and "***" in hint["remedy"]
    assert str(venv.folder) not in str(hint)
