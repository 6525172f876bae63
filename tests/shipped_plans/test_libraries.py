"""The `libraries` plan: on cpu for real, and on a stand-in card whose libraries are wrong."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.standins.rack import Rack
from tests.steps.checks.running import assert_ended, need_host_compiler
from tests.steps.shared_imports import sharing_the_import_of

pytestmark = pytest.mark.slow
AREAS = {"matmul", "conv", "norm", "attention", "linalg", "fft", "reduce", "index", "random", "compile", "train"}
PART = "checks:\n  - {include: 'planrun:parts/libraries.yaml', gpus: each-shared}"
# Or Inductor builds a program for each set of vector instructions, and hashes Triton for a cache that no check reads.
PLAIN_INDUCTOR = {f"TORCHINDUCTOR_{name}": "0" for name in ("FX_GRAPH_CACHE", "AUTOGRAD_CACHE")}
PLAIN_INDUCTOR["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
# It runs each script by itself, on its card, and imports torch once for all.
RUN_SCRIPTS = """
import gc, json, os, sys
gc.disable()
import torch
torch.testing.assert_close(torch.ones(1), torch.ones(1))  # its first call imports much
for card, script in json.load(sys.stdin):
    os.environ["CUDA_VISIBLE_DEVICES"] = card
    if not os.fork():
        try:
            exec(script, {"__name__": "__main__"})
            print("right", flush=True)
        except Exception as error:
            print(str(error).splitlines()[0], flush=True)
        os._exit(0)
    os.wait()
os._exit(0)
"""


@pytest.fixture
def one_torch(monkeypatch):
    monkeypatch.delenv("CXX", raising=False)  # which Inductor reads as it is imported
    for name, value in PLAIN_INDUCTOR.items():
        monkeypatch.setenv(name, value)
    with sharing_the_import_of("for_libraries", on_racks=True):
        yield


def area_of(step):
    return step.partition("[")[0].partition("-")[0]


def only(*patterns):
    return [word for pattern in patterns for word in ("-k", pattern)]


def run_reproducers(rack, *cards_and_steps):
    """Return a line for each: "right", or the first of its error."""
    scripts = [(card, step["details"][step["details"].index("# To reproduce") :]) for card, step in cards_and_steps]
    command = [rack.python, "-c", RUN_SCRIPTS]
    return subprocess.check_output(command, input=json.dumps(scripts), env=rack.env, text=True).splitlines()


def test_every_area_passes_on_cpu(one_torch, project):
    need_host_compiler(python_headers=True)
    options = ["--backend", "cpu", "--use-python", sys.executable, "--out", "out", "--strict"]
    outcome = project.planrun("run", "libraries", *options)
    assert outcome.code == 0, outcome
    passed = [name for name, step in outcome.steps.items() if (step["status"], step["kind"]) == ("passed", "function")]
    assert len(passed) >= 60 and set(map(area_of, passed)) == AREAS


def test_every_check_goes_red_when_its_library_is_wrong(one_torch, tmp_path):
    rack = Rack(tmp_path).add_nvidia()
    rack.give_faults({0: {"all_wrong": True, "lacks_lt": True}})
    rows = re.findall(r"[\w-]+\[[^]]*gpu=0\]", rack.check(PART, "--dry-run").stdout)
    # Rows that differ only in these make the same call. bfloat16, which has the widest tolerance, stands for the types.
    alike = r"dtype=float(16|32)|blas=lt|kernel=(?!flash)|^compile|-ck"
    chosen = [row for row in dict.fromkeys(rows) if not re.search(alike, row)] + ["attention-mask[kernel=math,gpu=0]"]
    lacking = ["matmul-tall[blas=lt,gpu=0]", "attention-mask[kernel=cudnn,gpu=0]"]
    outcome = rack.check(PART, *only(*chosen, *lacking))
    assert sorted(outcome.red) == sorted(chosen), outcome
    unseen = {row.partition("[")[0] for row in rows} - {row.partition("[")[0] for row in chosen}
    assert unseen <= {"compile", "compile-vcvars", "matmul-ck", "attention-ck"}
    assert all("differs from its reference" in outcome.steps[name]["message"] for name in outcome.red), outcome
    assert set(map(area_of, outcome.red)) == AREAS - {"compile"}
    assert_ended(outcome, lacking[0], "skipped", "this torch cannot use cuBLASLt here")
    assert_ended(outcome, lacking[1], "skipped", "this torch has no cudnn attention")


def test_the_faults_that_people_reported_are_red_alone_and_their_scripts_reproduce_them(one_torch, tmp_path):
    rack = Rack(tmp_path).add_nvidia(2)
    rack.give_faults({1: {"reported": True}})
    asked = ["matmul-tall-bias[blas=lt*", "matmul-odd*lt,dtype=float32*", "*flash,head*", "attention-mask*flash*"]
    outcome = rack.check(PART, *only(*asked, "norm-instance", "norm-group", "linalg-large-batch[of=inv*"))
    assert outcome.red == [
        "matmul-tall-bias[blas=lt,gpu=1]",
        "attention-head-size[kernel=flash,head=512,gpu=1]",
        "attention-mask[kernel=flash,gpu=1]",
        "norm-instance[gpu=1]",
        "linalg-large-batch[of=inv,gpu=1]",
    ]
    assert len(outcome.steps) == 18 and "skipped" not in outcome.statuses.values()
    tall, attention = (outcome.steps[name] for name in outcome.red[:2])
    assert "Report it against cuBLASLt. Products of at most 524,288 rows" in tall["hints"][0]["remedy"]
    assert [hint["id"] for hint in attention["hints"]] == ["plan"]
    said = run_reproducers(rack, ("0", attention), ("1", tall), ("1", attention))
    assert said == ["right", *["Tensor-likes are not close!"] * 2]


def test_compile_is_red_with_a_compiler_that_does_not_work(one_torch, project):
    compiler = project.write(
        "bin/g++",
        '#!/bin/sh\ncase $1 in --version | -fsyntax-only) echo "g++ 12.2.0" ;; *) exit 1 ;; esac',
        executable=True,
    )
    plan = "checks: [{include: 'planrun:parts/libraries/compile.yaml'}]"
    path = f"{compiler.parent}{os.pathsep}{project.env['PATH']}"
    outcome = project.run_with_torch(plan, "-k", "compile[dtype=float32]", env={"PATH": path})
    assert_ended(outcome, "compile[dtype=float32]", "failed", "C++ compile error")


def test_a_triton_that_is_there_and_broken_is_red_and_a_fallback_to_the_cpu_is_no_pass(tmp_path):
    rack = Rack(tmp_path).add_nvidia(models=[("Tesla T4", "7.5")])
    rack.write(rack.site / "triton/__init__.py", "raise ImportError('version GLIBCXX_3.4.30 not found')")
    plan = """
        checks:
          - include: planrun:parts/libraries/compile.yaml
          - id: fallback
            function:
              code: |
                import warnings
                def svd(x):
                    if not x.is_cpu:
                        warnings.warn("Aten Op fallback from XPU to CPU happends.")
                    return torch.linalg.svdvals(x)
              call: svd(x)
              args: [{name: x, shape: [3, 3], fill: randn}]
        """
    outcome = rack.check(plan)
    assert_ended(outcome, "compile[dtype=float32]", "error", "GLIBCXX_3.4.30")
    assert_ended(outcome, "compile[dtype=bfloat16]", "skipped", "sm_75")
    assert_ended(outcome, "fallback", "skipped", "on the CPU")


@pytest.mark.parametrize("backend", ["rocm", "cuda", "xpu"])
def test_each_backends_choices_resolve(project, backend):
    outcome = project.planrun("run", "libraries", "--backend", backend, "--dry-run")
    assert outcome.code == 0 and "evaluate `attention(q, k, v, attn_mask=mask)`" in outcome.stdout, outcome
