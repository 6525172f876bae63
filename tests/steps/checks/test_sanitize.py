"""`sanitize`, on the suites in sanitize/ and where it cannot be done."""

import re
import shutil
import sys

import pytest
import yaml

from tests.standins.machine import StandInMachine
from tests.steps.checks.running import BACKEND, HERE, assert_ended, need_host_compiler, only_on_cpu, run_file
from tests.support import WINDOWS, Project, need

pytestmark = [pytest.mark.slow, pytest.mark.skipif(WINDOWS, reason="no compiler there has the thread sanitizer")]

SUITE = HERE / "sanitize"
SHARED_RACE, GLOBAL_RACE = "a race in shared memory", "a race in global memory"
UNWRITTEN = "a read of unwritten shared memory"
HIDDEN = {
    "read_past_the_end": "a stray read",
    "read_before_the_start": "a stray read",
    "vector_read_in_a_function": "a stray read",
    "write_past_static_shared": "a stray write in shared memory",
    "read_past_dynamic_shared": "a stray read in shared memory",
    "race_within_a_warp": SHARED_RACE,
    "shuffle_for_a_barrier": SHARED_RACE,
    "vote_before_an_overwrite": SHARED_RACE,
    "shuffle_after_a_store": GLOBAL_RACE,
    "warp_barrier_for_a_block": SHARED_RACE,
    "tile_reused_too_soon": SHARED_RACE,
    "count_read_too_soon": SHARED_RACE,
    "two_threads_store": GLOBAL_RACE,
    "two_blocks_store": GLOBAL_RACE,
    "sum_that_is_not_atomic": GLOBAL_RACE,
    "last_block_without_a_fence": GLOBAL_RACE,
    "unwritten_static_shared": UNWRITTEN,
    "unwritten_dynamic_shared": UNWRITTEN,
    "bins_never_cleared": UNWRITTEN,
    "row_index_too_large": "a stray index",
}
FAULTS = {**HIDDEN, "misaligned_vector": "a misaligned access", "write_past_the_end": "a stray write"}
COPY = {
    "name": "k",
    "args": [{"name": "x", "shape": [64], "fill": "rand"}, {"name": "y", "shape": [64]}],
    "block": [64],
    "grid": [1],
    "equals": {"y": "x"},
    "sanitize": True,
}


def checks_of(plan):
    """The kernels of a plan, sanitized, in a form that may go into a plan elsewhere."""
    checks = [check for check in yaml.safe_load(plan.read_text(encoding="utf-8"))["checks"] if "kernel" in check]
    for kernel in (check["kernel"] for check in checks):
        kernel["sanitize"] = True
        if "file" in kernel:
            kernel["file"] = str(plan.parent / kernel["file"])
    return {check["id"]: check for check in checks}


def copy(body, **settings):
    code = f"__global__ void k(const float* x, float* y) {{\nint i = threadIdx.x; {body}\n}}"
    return {"kernel": {**COPY, "code": code, **settings}}


def run_checks(folder, checks, *arguments):
    plan = {"checks": [{**check, "id": name} for name, check in checks.items()]}
    return run_file(folder, Project(folder).write("plan.yaml", yaml.safe_dump(plan)), *arguments)


def assert_found(outcome, step, fault):
    """The message must begin with the fault's name, and give just the lines that faults.cu marks for it."""
    source = (SUITE / "faults.cu").read_text(encoding="utf-8").splitlines()
    marked = {str(number) for number, line in enumerate(source, 1) if line.endswith(f"// {fault}")}
    result = outcome.steps[step]
    assert result["status"] == "failed", result
    assert result["message"].startswith(f"{FAULTS[fault]} at faults.cu:"), result
    assert set(re.findall(r"faults\.cu:(\d+)", result["message"])) == marked, result


WRONG = checks_of(SUITE / "wrong.yaml")
RIGHT = {**checks_of(SUITE / "right.yaml"), **checks_of(HERE / "right.yaml")}
# As g++ 10, which lacks one of the options.
OLD_COMPILER = """sh -c 'case "$*" in *tsan-*) echo c++: error: bad --param; exit 1;; esac; c++ "$@";' c++"""
COUNTED = """__device__ unsigned done;
__global__ void k(const float* x, float* y) {
  y[blockIdx.x] = x[blockIdx.x];
  __threadfence();
  if (atomicInc(&done, gridDim.x) == TICKET) done = 0;
}"""
ON_CPU = {
    "last-block-resets": (copy("", code=COUNTED.replace("TICKET", "63"), block=[1], grid=[64]), "passed", "sanitized"),
    "other-block-resets": (copy("", code=COUNTED.replace("TICKET", "62"), block=[1], grid=[64]), "failed", GLOBAL_RACE),
    "vote-of-another-warp": (
        copy("const float other = y[i ^ 32]; y[i] = x[i] + 0 * __any_sync(~0ull, other > 0);"),
        "failed",
        f"{GLOBAL_RACE} at k.cu:2, between warps",
    ),
    "local-array": (
        copy("float a[4] = {}; y[i] = x[i] + 0 * a[i % 5 == 4 ? 4 : 0];"),
        "failed",
        "stray index at k.cu:2",
    ),
    "memcpy": (copy("float v[2]; memcpy(v, x + i, 8); y[i] = v[0];"), "failed", "reads element 64 of x, which has 64"),
    "other-failure": (copy("y[i] = x[i] + 1;"), "failed", "y differs from its reference"),
    "heap": (copy("y[i] = *new float(x[i]);"), "error", "cannot be sanitized on the CPU"),
    "heap-by-default": (
        {
            "kernel": {
                key: value for key, value in copy("y[i] = *new float(x[i]);")["kernel"].items() if key != "sanitize"
            }
        },
        "passed",
        "not sanitized, since",
    ),
    "old-compiler": (
        {**copy("y[i] = x[i];"), "env": {"CXX": OLD_COMPILER}},
        "error",
        "cannot build it with the sanitizers: c++: error: bad --param",
    ),
    "function-by-default": (
        {"function": {"call": "x + 1", "code": "pass", "args": COPY["args"][:1]}},
        "passed",
        "not sanitized, since cpu has no sanitizer for it",
    ),
    "torch-by-default": (
        {"function": {"call": "x + 1", "args": COPY["args"][:1]}},
        "passed",
        "not sanitized, since it calls only torch",
    ),
    "function": (
        {"function": {"call": "x + 1", "args": COPY["args"][:1], "sanitize": True}},
        "error",
        "on the cpu backend only a `kernel` can be sanitized",
    ),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler()
    others = {name: check for name, (check, _, _) in ON_CPU.items() if BACKEND == "cpu"}
    return run_checks(tmp_path_factory.mktemp("a földer (x86)"), {**WRONG, **RIGHT, **others})


@pytest.mark.parametrize("fault", WRONG)
def test_a_fault_is_told_by_its_name_and_its_lines(outcome, fault):
    assert_found(outcome, fault, fault)


@pytest.mark.parametrize("fault", HIDDEN)
def test_the_result_alone_does_not_show_it(outcome, fault):
    assert "Without the sanitizers" not in outcome.steps[fault].get("details", "")


def test_a_finding_keeps_the_failure_that_it_explains(outcome):
    assert "Without the sanitizers: a write went past the end of y" in outcome.steps["write_past_the_end"]["details"]


@pytest.mark.parametrize("name", [name for name, check in RIGHT.items() if check.get("unless") != {"backend": BACKEND}])
def test_a_right_kernel_gets_no_report(outcome, name):
    steps = [step for step in outcome.steps if step.partition("[")[0] == name]
    assert steps
    for step in steps:
        assert_ended(outcome, step, "passed", "; sanitized on the ", "the CPU, with warps of ")


@only_on_cpu
@pytest.mark.parametrize("name", ON_CPU)
def test_the_verdict_on_cpu(outcome, name):
    assert_ended(outcome, name, *ON_CPU[name][1:])


@only_on_cpu
def test_clang_serves_too_and_a_warp_of_64_is_ordered_by_its_barrier(tmp_path):
    clang = need(shutil.which("clang++-22") or shutil.which("clang++"), "clang++")
    faults = ("sum_that_is_not_atomic", "vector_read_in_a_function", "misaligned_vector")
    right = {"wide": WRONG["warp_barrier_for_a_block"], "tiles": RIGHT["tiles_bytes_and_structs"]}
    checks = {**right, **{fault: WRONG[fault] for fault in faults}}
    with_clang = {name: {**check, "env": {"CXX": clang}} for name, check in checks.items()}
    outcome = run_checks(tmp_path, with_clang, "--var", "gpu_arch=gfx90a")
    for name in right:
        assert_ended(outcome, name, "passed", "sanitized on the CPU, with warps of 64")
    for fault in faults:
        assert_found(outcome, fault, fault)


@only_on_cpu
def test_cuda_without_its_tool_is_an_error(project, tmp_path):
    StandInMachine(tmp_path / "machine").attach(project).add_nvidia()
    env = {"PATH": "/nowhere", "CUDA_HOME": "", "CUDA_PATH": ""}
    plan = project.write("plan.yaml", yaml.safe_dump({"checks": [{"id": "k", "env": env, **copy("y[i] = x[i];")}]}))
    outcome = project.planrun("run", plan, "--out", "out", "--backend", "cuda", "--use-python", sys.executable)
    assert_ended(outcome, "k", "error", "`sanitize` needs compute-sanitizer")


@pytest.mark.skipif(BACKEND != "cuda", reason="it needs compute-sanitizer and a GPU")
def test_extensions_and_functions_on_cuda(tmp_path):
    outcome = run_file(tmp_path, SUITE / "cuda.yaml")
    for step in ("right-extension", "right-triton", "right-libraries"):
        assert_ended(outcome, step, "passed", "sanitized on the GPU by memcheck", "not checked for races in global")
    assert_ended(outcome, "wrong-extension", "failed", "a stray read at copy.cu:2")
    assert_ended(outcome, "wrong-triton", "failed", "a stray read at unmasked.py:9")
