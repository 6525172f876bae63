"""Translating and pruning CUDA source for the host."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.backends import backend_of
from planrun.worker.emulator.host_source import NATIVE_DIR, apply_edits, translate, without_text
from planrun.worker.emulator.limits import lacking_feature
from planrun.worker.emulator.pruning import device_marks, prune, without_host_functions
from tests.support import need

PROGRAM = r"""
#include "gpu_on_cpu.h"
namespace ns {
template <class T, int N> __global__ void add(T* sum, const T* unused, int by) { atomicAdd(sum, by * N); }
}
__global__ void add_1(int* sum, int by = 1) { atomicAdd(sum, by); }
__global__ void stuck(int*) { if (threadIdx.x) __syncwarp(); else __syncthreads(); }
#define LAUNCH(n) \
  add_##n \
  <<<1, 2>>>(sum)
int main() {
  int *sum, calls = 0;
  cudaMalloc(&sum, 4);
  cudaMemset(sum, 0, 4);
  void (*table[])(int*, int) = {add_1};
  if (!sum) LAUNCH(1); else ::ns::add<int, (8 >> 1)>
    <<<dim3(2, 2), 2, 0, 0>>>(sum, NULL, ++calls);
  LAUNCH(1);
  table[0] << <1, 1>> > (sum, 100);
  (*table[0])<<<1, 1>>>(sum, 1000);
  printf("k<<<1, 1>>>() %d %d line %d\n", *sum, calls, __LINE__);
  add_1<<<1, 1025>>>(sum);
  puts(cudaGetErrorString(cudaGetLastError()));
  try { stuck<<<1, 2>>>(sum); } catch (const std::exception& fault) { puts(fault.what()); }
  hipLaunchKernelGGL(HIP_KERNEL_NAME(ns::add<int, 1>), 1, 3, 0, 0, sum, sum, 1);
  printf("%d %d\n", *sum, cudaGetLastError());
}
"""


@pytest.mark.slow
def test_launches_from_host_code_run_the_grid(tmp_path):
    compiler = need(shutil.which("c++"), "a C++ compiler")
    source, program = tmp_path / "main.cpp", tmp_path / "main.exe"
    source.write_text(translate(PROGRAM), encoding="utf-8")
    subprocess.run(
        [compiler, "-std=c++17", f"-I{NATIVE_DIR}", source, NATIVE_DIR / "scheduler.cpp", "-o", program], check=True
    )
    assert subprocess.run([program], capture_output=True, text=True, check=True).stdout.splitlines() == [
        "k<<<1, 1>>>() 1134 1 line 21",
        "invalid configuration argument",
        "the threads of a block wait for one another for ever, at different barriers",
        "1137 0",
    ]


PIECES = ["k", "<<<", ">>>", "<", ">", "(", ")", "{", "}", "[", "]", ";", ",", "\n", " ", "\\\n", "::", '"', "'", "//"]
PIECES += ["__shared__ ", "extern ", "alignas(8)", "float s", "0", "namespace ", "__device__ ", "asm", "main", "cub::"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_keeps_its_lines(code):
    translated = translate(code)
    pruned = apply_edits(translated, prune(translated, without_text(translated), "k", ()).edits)
    assert code.count("\n") == translated.count("\n") == pruned.count("\n")


KERNEL = "__global__ void k(float* y) { *y = twice(*y); } __device__ float twice(float x) { return 2 * x; }"


@pytest.mark.parametrize(
    ("code", "left_out"),
    [
        ("cublasHandle_t handle; void a() { use(handle); } void b() { a(); } void c() {}", ["a", "b", "handle"]),
        ("typedef void (*Hook)(cudaGraph_t); Hook hooks[2] = {0, 0}; int n = f(1), m;", ["Hook", "hooks"]),
        ("struct Timer final : Base { cudaGraph_t g; }; Timer::Timer() : a{1}, b{2} {} int n;", ["Timer"]),
        ("enum Kind { kOne = CUDA_R_32F, kTwo }; int kind() { return kTwo; }", ["Kind", "kOne", "kTwo", "kind"]),
        ('namespace a { extern "C" { void f() { thrust::sort(); } } void g() {} }', ["f"]),
        ("template <class T = int> auto f(T t) -> decltype(t) { cudaGraphLaunch(); }", ["f"]),
        ("__device__ int1 twice(int1 x) { return x; } void f() { twice(1); }", ["twice"]),
        ("void cudaCheck(int) {} void f() { cudaCheck(0); int cuda = 1, texture = 2; }", []),
    ],
)
def test_what_is_left_out(code, left_out):
    pruning = prune(KERNEL + code, without_text(KERNEL + code), "k", ())
    assert (pruning.left_out, pruning.limits) == (left_out, {})


def test_a_specialization_that_the_kernel_may_choose_is_never_left_out():
    code = KERNEL + "template <> __device__ int twice<int>(int x) { return __dp4a(x, 2, 0); }"
    pruning = prune(code, code, "k", ())
    assert (pruning.left_out, pruning.limits) == ([], {"__dp4a": "__dp4a"})


def test_what_a_macro_may_make_device_code_is_no_host_function():
    macros = "#define INNER __device__\n#define OUTER \\\n INNER inline\n#define BIND(f) void f() {}"
    code = "OUTER int kept(int) {} int declared(); BIND(a) BIND(b) MODULE(m) {} __global__ void k() {} int n = f(1);"
    lean, _ = without_host_functions(code, device_marks(macros))
    assert lean == "OUTER int kept(int) {}   __global__ void k() {} int n = f(1);"


@pytest.mark.parametrize(
    ("name", "is_lacking"),
    [
        *((name, True) for name in ("cudaMemcpy2DAsync", "hipGraphLaunch", "__reduce_add_sync", "__hfma2", "tex2D<")),
        *((name, False) for name in ("cudaMemcpyAsync", "cudaMemcpyAsyn", "__shfl_dwn_sync")),
        *((name, False) for name in ("atomicAd", "__ldgg", "current", "cube", "hips")),
    ],
)
def test_only_a_vendors_name_is_a_limit(name, is_lacking):
    assert bool(lacking_feature(name, {"cudaMemcpyAsync"})) == is_lacking


@pytest.mark.parametrize(("arch", "lanes"), [("", 32), ("sm_90", 32), ("gfx1151", 32), ("gfx90a", 64), ("gfx950", 64)])
def test_the_lanes_of_an_architecture(arch, lanes):
    assert backend_of(arch).archs.lanes(arch) == lanes
