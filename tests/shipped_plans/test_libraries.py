"""The `libraries` plan: on cpu for real, with faults staged in torch's kernels, and on stand-in cards."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.staged_faults import python_with
from planrun.steps.libraries import library
from planrun.steps.libraries.faults import Faults
from tests.standins.rack import Rack
from tests.steps.checks.running import assert_ended, need_host_compiler
from tests.steps.shared_imports import sharing_the_import_of
from tests.support import ROOT

pytestmark = pytest.mark.slow
AREAS = "matmul attention conv pool norm softmax rnn reduce sort index copy random linalg fft compile train"
# Or Inductor builds a program for each set of vector instructions, and hashes Triton for a cache that no check reads.
PLAIN_INDUCTOR = {f"TORCHINDUCTOR_{name}": "0" for name in ("FX_GRAPH_CACHE", "AUTOGRAD_CACHE")}
PLAIN_INDUCTOR["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
SPOIL = """
def spoil(result):
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda each: 3 * each + 1, result)
"""


@pytest.fixture
def one_torch(monkeypatch):
    monkeypatch.delenv("CXX", raising=False)  # which Inductor reads as it is imported
    for name, value in PLAIN_INDUCTOR.items():
        monkeypatch.setenv(name, value)
    with sharing_the_import_of("for_libraries", on_racks=True):
        yield


def run_libraries(project, *options, python=sys.executable, **keys):
    return project.planrun(
        "run", "libraries", "--backend", "cpu", "--use-python", python, "--out", "out", *options, **keys
    )


def test_every_area_passes_on_cpu_with_one_process_each(one_torch, project):
    need_host_compiler(python_headers=True)
    outcome = run_libraries(project, "--strict")
    assert outcome.code == 0, outcome
    passed = {
        name: step for name, step in outcome.steps.items() if (step["status"], step["kind"]) == ("passed", "library")
    }
    assert {name.partition("[")[0].partition("-")[0] for name in passed} == set(AREAS.split())
    assert sum(step["metrics"]["cases"] for step in passed.values()) > 5000
    assert {step["metrics"]["processes"] for step in passed.values()} == {1}


def test_every_operator_goes_red_in_each_type_when_its_result_is_wrong(one_torch, project, monkeypatch):
    need_host_compiler(python_headers=True)
    expected, failed, settings_of = set(), set(), library._worker_settings

    def spoiling(step):
        settings, source = settings_of(step)
        for number, each in enumerate(settings["operators"]):
            each.update(equals=each.get("equals", each["call"]), call=f"spoil(({each['call']}))", shapes=2, vary=False)
            expected.update((step.id, number, dtype) for dtype in each["dtypes"])
        return {**settings, "code": settings.get("code", "") + SPOIL}, source

    def noting(faults, failures):  # in place of a fresh process for each
        wrong = (each.case for each in failures if each.outcome.status == "wrong")
        failed.update((faults._step.id, case.operator, case.dtype) for case in wrong)
        return []

    monkeypatch.setattr(library, "_worker_settings", spoiling)
    monkeypatch.setattr(Faults, "among", noting)
    monkeypatch.setattr(library, "_test_cases", lambda *arguments: [])
    run_libraries(project)
    assert failed == expected and len(expected) > 200


@pytest.mark.parametrize(
    ("fault", "step", "words"),
    [
        (
            "norm-weight-gradient",
            "norm-layer",
            ["layer_norm (torch's own kernels): weight.grad differs", "rows=128, width=5"],
        ),
        ("topk-small", "sort", ["topk (", "float32, width=8, rows=1, k=1"]),
        ("lstm-long", "rnn", ["lstm (oneDNN)", "the workaround `torch.backends.mkldnn.enabled = False` works"]),
        ("attention-query-gradient", "attention-sdpa[kernel=flash]", ["q.grad is not finite", "keys=64", "` works"]),
    ],
)
def test_a_fault_below_the_dispatcher_is_one_line_and_its_script_needs_only_torch(project, fault, step, words):
    python = python_with(fault, project.folder / "venv")
    outcome = run_libraries(project, "-k", step, python=python, env={"PLANRUN_NO_FORK": "1"})
    assert outcome.red == [step] and len(outcome.red_cases) == 2, outcome
    assert_ended(outcome, step, "failed", *words)
    [script] = outcome.out.glob("artifacts/*/repro_*.py")
    ran = [subprocess.run([each, "-I", script], capture_output=True, text=True) for each in (python, sys.executable)]
    assert "AssertionError" in ran[0].stderr and ran[1].returncode == 0, ran


def test_a_card_names_the_libraries_that_it_lacks(one_torch, tmp_path):
    rack = Rack(tmp_path).add_nvidia()
    rack.give_faults({0: {"lacks_lt": True}})
    plan = "checks: [{include: 'planrun:parts/libraries.yaml', gpus: each-shared, with: {effort: 0.04}}]"
    outcome = rack.check(plan, "-k", "matmul-products[blas=lt*", "-k", "attention-sdpa[kernel=cudnn*", "-k", "softmax")
    assert_ended(outcome, "matmul-products[blas=lt,gpu=0]", "skipped", "this torch cannot use cuBLASLt here")
    assert_ended(outcome, "attention-sdpa[kernel=cudnn,gpu=0]", "skipped", "this torch has no cudnn attention")
    assert_ended(outcome, "softmax[gpu=0]", "passed", "softmax past 2**32")


def test_rocm_is_told_to_use_the_kernels_that_a_step_is_about(tmp_path):
    """Otherwise rocBLAS hands products to hipBLASLt on gfx12, and MIOpen never sees a channels-last tensor."""
    rack = Rack(tmp_path).add_amd("gfx1201")
    names = "ROCBLAS_USE_HIPBLASLT", "PYTORCH_MIOPEN_SUGGEST_NHWC"
    show = f"import atexit, os\natexit.register(lambda: print('saw', *map(os.environ.get, {names})))"
    rack.write(rack.site / "torch/__init__.py", f"{show}\n{(rack.site / 'torch/__init__.py').read_text()}")
    plan = "checks: [{include: 'planrun:parts/libraries.yaml', with: {effort: 0.01}}]"
    outcome = rack.check(plan, "-k", "matmul-products[blas=standard]", "-k", "conv")
    assert outcome.code == 0, outcome
    assert "saw 0 None" in outcome.steps["matmul-products[blas=standard]"]["output"]
    assert "saw None 1" in outcome.steps["conv"]["output"]


def test_adamw_is_fused_only_on_a_card_with_float64():
    import torch
    import yaml

    names = {"torch": torch}
    exec(yaml.safe_load((ROOT / "plans/parts/libraries/train.yaml").read_text())["steps"][0]["library"]["code"], names)
    for has_fp64 in (True, False):
        card = SimpleNamespace(get_device_properties=lambda has=has_fp64: SimpleNamespace(has_fp64=has))
        names["torch"] = SimpleNamespace(xpu=card, optim=SimpleNamespace(AdamW=lambda weights, lr, fused: fused))
        assert names["adamw"]([SimpleNamespace(device=torch.device("xpu"))]) is has_fp64


def test_compile_is_red_if_nothing_is_compiled(project):
    need_host_compiler(python_headers=True)
    outcome = run_libraries(project, "-k", "compile", "--var", "effort=0.1", env={"TORCHDYNAMO_DISABLE": "1"})
    assert_ended(outcome, "compile", "failed", "torch.compile compiled nothing")


def test_compile_is_red_with_a_compiler_that_does_not_work(one_torch, project):
    compiler = project.write(
        "bin/g++",
        '#!/bin/sh\ncase $1 in --version | -fsyntax-only) echo "g++ 12.2.0" ;; *) exit 1 ;; esac',
        executable=True,
    )
    plan = "checks: [{include: 'planrun:parts/libraries/compile.yaml', with: {effort: 0.01}}]"
    path = f"{compiler.parent}{os.pathsep}{project.env['PATH']}"
    outcome = project.run_with_torch(plan, env={"PATH": path})
    assert_ended(outcome, "compile", "failed", "C++ compile error")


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
    assert_ended(outcome, "compile", "error", "GLIBCXX_3.4.30")
    assert_ended(outcome, "fallback", "skipped", "on the CPU")


@pytest.mark.parametrize("backend", ["rocm", "cuda", "xpu"])
def test_each_backends_choices_resolve(project, backend):
    outcome = project.planrun("run", "libraries", "--backend", backend, "--dry-run")
    assert outcome.code == 0 and "search `attention(q, k, v, mask, bias)`" in outcome.stdout, outcome


def test_an_areas_name_chooses_all_its_steps(project):
    outcome = project.planrun(
        "run", "libraries", "--backend", "rocm", "--dry-run", *["-k", "norm", "-k", "matmul", "-k", "attention"]
    )
    assert all(step in outcome.stdout for step in ("norm-layer", "norm-batch", "matmul-ck", "attention-ck")), outcome
