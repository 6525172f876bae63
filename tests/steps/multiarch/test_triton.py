"""`compile` with real Triton."""

import importlib.util
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, Project, need

pytestmark = pytest.mark.slow

KERNELS = """\
import triton
import triton.language as tl
from triton.language.target_info import is_hip


@triton.jit
def helper(x):
    return tl.exq(x)


@triton.autotune([triton.Config({"BLOCK": size}, num_warps=2) for size in (16, 32, 64)], key=["n"])
@triton.heuristics({"HALF": lambda args: args["BLOCK"] // 2, "EVEN": lambda args: args["n"] % 2 == 0})
@triton.jit
def tuned(x, n: tl.int64, bias, BLOCK: tl.constexpr, HALF: tl.constexpr, EVEN: tl.constexpr, AS: tl.constexpr):
    tl.static_assert(HALF < 32 and bias is None and AS == tl.float16)
    tl.store(x + tl.arange(0, HALF), n.to(AS))


@triton.jit
def plain(x, HOW: tl.constexpr = ""):
    if HOW == "misspelt":
        helper(x)
    if HOW == "nvidia":
        tl.static_assert(not is_hip(), "NVIDIA only")
    if HOW == "assembly":
        tl.inline_asm_elementwise("nonsense $0;", "=r", [], tl.int32, False, 1)
    tl.store(x, 1)
"""
PLAIN = {"file": "kernels.py", "name": "plain", "signature": {"x": "*fp32"}, "archs": "sm_80"}
CONSTANTS = {"bias": None, "EVEN": True, "AS": "tl.float16"}
TUNED = {**PLAIN, "name": "tuned", "constexprs": CONSTANTS}
INLINE = {"code": KERNELS, "name": "plain", "signature": {"x": "*bf16"}, "archs": "sm_80"}
CASES = {
    "tuned": ({**TUNED, "archs": "gfx942 sm_90"}, "passed", "gfx942, sm_90a with Triton 3.", "4 binaries in all"),
    "pinned": ({**TUNED, "constexprs": {**CONSTANTS, "BLOCK": 8}, "num_warps": 1}, "passed", "sm_80 with"),
    "all-asserted": (
        {**TUNED, "constexprs": {**CONSTANTS, "HALF": 32}},
        "failed",
        "static_assert failed (kernels.py, line 15)",
    ),
    "misspelt": ({**INLINE, "constexprs": {"HOW": "misspelt"}}, "failed", "no attribute 'exq'", "(`code`, line 8)"),
    "one-vendor": (
        {**PLAIN, "constexprs": {"HOW": "nvidia"}, "archs": "sm_80 gfx90a"},
        "failed",
        "failed for gfx90a: NVIDIA only (kernels.py, line 24)",
    ),
    "assembler": ({**PLAIN, "constexprs": {"HOW": "assembly"}}, "failed", "failed for sm_80: ptxas", "nonsense"),
    "unknown": ({**PLAIN, "archs": "gfx999 sm_80 sm_99"}, "failed", "does not support gfx999, sm_99"),
    "heuristic": ({**TUNED, "constexprs": {}}, "error", "the heuristic for EVEN needs a launch's arguments"),
    "no-kernel": ({**PLAIN, "name": "plane"}, "error", "no Triton kernel plane; it has helper, tuned, plain"),
    "no-type": ({**PLAIN, "signature": {}}, "error", "`signature` needs the type of plain's parameter x"),
    "bad-type": ({**PLAIN, "signature": {"x": "float*"}}, "error", "'float*', is not one of Triton's"),
    "no-parameter": ({**PLAIN, "constexprs": {"HOWL": 1}}, "error", "no parameter HOWL; did you mean HOW?"),
    "overridden": (
        {**PLAIN, "file": "overriding.py", "archs": "gfx90a"},
        "failed",
        "no code for gfx90a; it has gfx942",
    ),
    "old": ({**PLAIN, "version": "<3", "optional": True}, "skipped", "no Triton <3 was found"),
}
# The second follows the first, so a cache that was kept would give it a right binary.
IN_AN_ENVIRONMENT = {
    "interpreting": ({"TRITON_INTERPRET": "1"}, "passed", "sm_80 with"),
    "broken": ({"TRITON_PTXAS_PATH": "./ptxas"}, "failed", "cannot build even an empty kernel"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need(importlib.util.find_spec("triton"), "Triton")
    project = Project(tmp_path_factory.mktemp("triton"))
    project.write("kernels.py", KERNELS)
    project.write("overriding.py", f"{KERNELS}\ntriton.knobs.runtime.override_arch = 'gfx942'\n")
    real = Path(importlib.util.find_spec("triton").origin).parent / "backends" / "nvidia" / "bin" / "ptxas"
    project.write("ptxas", f'#!/bin/sh\n[ "$1" = --version ] && exec {real} "$1"\nexit 1\n', executable=True)
    checks = [{"id": name, "compile": case[0]} for name, case in CASES.items()]
    checks += [{"id": name, "env": case[0], "compile": PLAIN} for name, case in IN_AN_ENVIRONMENT.items()]
    checks[-1]["needs"] = ["interpreting"]
    shipped = yaml.safe_load((ROOT / "plans" / "multiarch.yaml").read_text(encoding="utf-8"))
    (check,) = (each["compile"] for each in shipped["checks"] if each["id"] == "compile-triton")
    archs = " ".join(case["value"] for case in shipped["vars"]["triton_archs"]["cases"])
    checks.append({"id": "shipped", "compile": {**check, "file": str(ROOT / "plans" / check["file"]), "archs": archs}})
    plan = {"env": {"TRITON_CACHE_DIR": str(project.folder / "cache")}, "checks": checks}
    return project.run_with_torch(yaml.safe_dump(plan))


@pytest.mark.parametrize("name", [*CASES, *IN_AN_ENVIRONMENT])
def test_verdicts(outcome, name):
    _, status, *fragments = {**CASES, **IN_AN_ENVIRONMENT}[name]
    step = outcome.steps[name]
    assert (step["status"], [each for each in fragments if each not in step["message"]]) == (status, []), step


def test_each_configuration_leaves_a_binary(outcome):
    def listed(name):
        return sorted(path.name for path in Path(outcome.steps[name]["outputs"]["path"]).iterdir())

    assert listed("tuned") == [
        f"tuned.{name}" for name in ("gfx942.1.hsaco", "gfx942.2.hsaco", "sm_90.1.cubin", "sm_90.2.cubin")
    ]
    assert listed("pinned") == ["tuned.sm_80.cubin"]


def test_the_shipped_check_passes(outcome):
    assert outcome.statuses["shipped"] == "passed", outcome


@pytest.mark.parametrize(("optional", "status"), [(True, "skipped"), (False, "error")])
def test_a_missing_triton_is_named(project, optional, status):
    project.write("bare/sitecustomize.py", "import sys\nsys.modules['triton'] = None\n")
    check = {"id": "k", "env": {"PYTHONPATH": "bare"}, "compile": {**INLINE, "optional": optional}}
    step = project.run(yaml.safe_dump({"checks": [check]}), "--use-python", sys.executable).steps["k"]
    assert (step["status"], "Triton is not installed" in step["message"]) == (status, True), step


def test_impossible_settings_are_plan_errors(project):
    outcome = project.run("""
        checks:
          - {id: a, compile: {file: k.py, archs: [compute_90, "gfx90a:xnack-"], flags: -O3, compiler: nvcc}}
    """)
    said = ["needs its `name`", "nvcc does not build", "`flags` is not for", "not for compute_90", "not for gfx90a:"]
    assert [words for words in said if words not in outcome.stdout + outcome.stderr] == [], outcome
