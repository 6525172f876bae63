"""The limits of the emulator, and the choice of its compiler."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.steps.checks.running import HERE, assert_ended, need_host_compiler
from tests.support import Project, need

pytestmark = pytest.mark.slow


def check(body, *, before="", env=None, **settings):
    kernel = {
        "code": f"{before}\n__global__ void k(float* y) {{ int i = threadIdx.x; {body} }}",
        "name": "k",
        "args": [{"name": "y", "shape": [64]}],
        "block": [64],
        "grid": [1],
        "equals": {"y": "torch.ones(64)"},
        "sanitize": False,
        **settings,
    }
    return {"kernel": kernel, "env": env or {}}


SHARED = "extern __shared__ float s[]; "
GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;"
SAMPLE = {"file": str(HERE / "sources/samples/rowStatistics.cu"), "include_dirs": str(HERE / "sources/samples/common")}
FOR_A_GPU = "#if __CUDA_ARCH__ >= 700\nconstexpr float one = 1;\n#endif"
CUB, TORCH = "#include <cub/cub.cuh>", "#include <torch/extension.h>"
HALF = "#include <cuda_fp16.h>\n__device__ half2 f(half2 a, half b) { return a * a - half2(b * b, 1.0f) / -a; }"
INTRINSICS = """
    __shared__ half2 sum;
    if (!i) sum = __floats2half2_rn(0, -64);
    __syncthreads();
    atomicAdd(&sum, __halves2half2(hrsqrt(__int2half_rn(4)), __hmax(__float2half(NAN), __float2half(2))));
    __syncthreads();
    const half fp8 = __nv_cvt_fp8_to_halfraw(__nv_cvt_float_to_fp8(1000, __NV_SATFINITE, __NV_E4M3), __NV_E4M3);
    y[i] = __hbeq2(sum, __float22half2_rn({32, 64})) && __half2int_rz(fp8) == 448;
    half2 two = __nv_cvt_fp8x2_to_halfraw2(__nv_cvt_float2_to_fp8x2({2, 3}, __NV_SATFINITE, __NV_E5M2), __NV_E5M2);
    y[i] *= __high2float(two) - __low2float(two);
    y[i] *= __byte_perm(0x33221100, 0x77665544, 0x0527) == 0x00552277;
"""
ASSEMBLY = 'asm("mov.f32 %0, 1.0;" : "=f"(y[i]));'

# A library's type among the parameters, in a file whose lines end as on the old Macintosh.
DRAW = "#include <curand_kernel.h>\r__global__ void draw(\r    curandState *state, float *y) {}\rint main() {}"
CUDA_11 = GROUPS + "\n__global__ void old() { __shared__ cg::experimental::block_tile_memory<4, 256> memory; }"


def from_a_file(**settings):
    step = check("", **settings)
    del step["kernel"]["code"]
    return step


def sample(name):
    """Another kernel of a file whose first ones the emulator can run."""
    return from_a_file(name=name, **SAMPLE)


def with_main(statements, before=""):
    step = check("y[i] = 1;", before=before)
    step["kernel"]["code"] += f"\nint main() {{ float* y; k<<<1, 64>>>(y); {statements} }}"
    return step


CASES = {
    "branch-for-a-gpu": (
        check("\n#if __CUDA_ARCH__ >= 700\ny[i] = 2;\n#else\ny[i] = 1;\n#endif\n"),
        "passed",
        "the code that needs it was not checked",
    ),
    "only-for-a-gpu": (check("y[i] = one;", before=FOR_A_GPU), "error", "does not define __CUDA_ARCH__"),
    "as-if-for-a-gpu": (check("y[i] = one;", before=FOR_A_GPU, flags=["-D__CUDA_ARCH__=800"]), "passed"),
    "typo-for-a-gpu": (check("y[i] = onne;", before=FOR_A_GPU), "failed", "onne"),
    "warp-reductions": (check("y[i] = __reduce_add_sync(~0u, 1) - __reduce_max_sync(~0u, i % 32);"), "passed"),
    "assembly": (check(ASSEMBLY), "error", "cannot emulate inline assembly"),
    "intrinsic": (check("y[i] = __match_any_sync(~0u, i);"), "error", "cannot emulate __match_any_sync"),
    "tensor-cores": (sample("onesFromTensorCores"), "error", "cannot emulate tensor cores (wmma)"),
    "cub": (check("cub::BlockScan<int, 64>::TempStorage s;", before=CUB), "error", "emulate CUB (cub::BlockScan)"),
    "cubs-sum-outside-thread-0": (
        check(
            "using R = cub::BlockReduce<float, 64>; __shared__ R::TempStorage s; y[i] = R(s).Sum(1) / 64;", before=CUB
        ),
        "failed",
        "y[1] is nan",
    ),
    "library-opened": (check("make_shape(1);", before="using namespace cute;"), "error", "tensor cores (cute)"),
    "torchs-accessor": (check("torch::PackedTensorAccessor32<float, 1>* a;", before=TORCH), "error", "torch's Packed"),
    "torchs-helper": (check("fastAtomicAdd(y, i, 64, 1, true);", before=TORCH), "error", "torch's fastAtomicAdd"),
    "typo-beside-torch": (check("y[i] = at::Half(onne);", before=TORCH), "failed", "k.cu:2:", "onne"),
    "typo-in-torchs-header": (check("", before="#include <torch/extention.h>"), "failed", "torch/extention.h"),
    "braces-in-a-launch": (with_main("f<<<1, 1>>>({3u, 'a'}, y);", "__global__ void f(uint2, float*) {}"), "passed"),
    "attribute": (check("int n; cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 0); y[i] = n / 32;"), "passed"),
    "half-operators": (with_main("", before=HALF), "passed"),
    "16-bit-intrinsics": (check(INTRINSICS, before="#include <cuda_fp8.h>"), "passed"),
    "grid-barrier": (check("cg::this_grid().sync();", before=GROUPS), "error", "emulate a barrier for the whole grid"),
    "wide-tile": (check("cg::tiled_partition<64>(cg::this_thread_block()).sync();", before=GROUPS), "error", "wider"),
    "launch-from-a-kernel": (check("k<<<1, 1>>>(y);"), "error", "cannot emulate a launch from a kernel"),
    "typo": (check("__syncthread();"), "failed", "k.cu:2:", "__syncthread"),
    "typo-beside-a-limit": (check("y[i] = one;\n" + ASSEMBLY + "__dp4a(1, 1, 1);"), "failed", "k.cu:2:", "one"),
    "typo-in-main": (with_main("cudaMaloc(&y, 4);"), "failed", "k.cu:3:", "cudaMaloc"),
    "typo-in-an-include": (check("", before="#include <cuda_runtim.h>"), "failed", "k.cu:1:", "cuda_runtim.h"),
    "main-needs-another-file": (with_main("elsewhere();", before="void elsewhere();"), "passed"),
    "neighbour-with-the-groups-of-cuda-11": (with_main("", before=CUDA_11), "passed"),
    "librarys-type": (from_a_file(name="draw", file="draw.cu"), "error", "emulate a vendor's library (curandState)"),
    "no-such-folder": (check("", include_dirs="nowhere"), "error", "nowhere, which is not a folder"),
    "flags": (
        check(
            "y[i] = A * B * std::numbers::pi_v<float> / 3.14159265f;",
            before='#include <numbers>\n#include "tiles.h"',
            flags=["-arch=sm_90", "-DA", "--define-macro", "B=1", "--std=c++20", f"-I{HERE / 'sources'}", "-DTILE=8"],
        ),
        "passed",
    ),
    "std-without-its-header": (check("y[i] = std::min(1.0, std::beta(1, 1) + 1);"), "passed"),
    "divergent-barrier": (
        check("y[i] = 1; if (i < 32) __syncthreads();\nelse __syncthreads();"),
        "failed",
        "a divergent barrier: thread 0 waits at the __syncthreads at k.cu:2, and thread 32 at another, at k.cu:3",
    ),
    "static-shared-too-large": (check("__shared__ float s[262144]; y[i] = s[i] = 1;"), "failed", "1048576 bytes"),
    "overrun-beside-static-shared": (
        check(SHARED + "__shared__ float t[64]; y[i] = t[i] = s[i] = 1;", shared_mem=252),
        "failed",
        "past the end of a static __shared__ array, or of `shared_mem`",
    ),
    "static-shared-unwritten": (check("__shared__ float s[64]; y[i] = s[i] + 1;"), "failed", "y[0] is nan"),
    "ways-to-declare-shared": (
        check(
            "switch (i) { case 99: __shared__ int skipped; default: break; }"
            "__shared__ alignas(256) volatile char a, b[2][3]; __shared__ struct { Pair<int, int> p; } c;"
            "extern __shared__ __align__(16) float rows[][8]; rows[i / 8][i % 8] = outer[i] = 1;"
            "y[i] = __half2float(__float2half(rows[0][i] * outer[i])) + size_t(b) % 256;",
            before="#include <cuda_fp16.h>\ntemplate <class, class> struct Pair {}; __shared__ T outer[64];",
            defines={"T": "float"},
            shared_mem=256,
        ),
        "passed",
    ),
    "deadlock": (check("if (i % 2) __syncwarp(); else __syncthreads();"), "failed", "at different barriers"),
    "shared-overrun": (check(SHARED + "y[i] = s[i] = 1;", shared_mem=252), "failed", "end of dynamic shared memory"),
    "shared-unwritten": (check(SHARED + "y[i] = s[i] + 1;", shared_mem=256), "failed", "y[0] is nan"),
    "grid-too-tall": (check("y[i] = 1;", grid=[1, 65536]), "failed", "beyond CUDA's limits"),
    "early-return": (check("y[i] = 1; if (i > 9) return; static __shared__ int s; __syncthreads();"), "passed", ""),
    "compiler-with-flags": (check("y[i] = ONE;", env={"CXX": "c++ -DONE=1"}), "passed", ""),
    "compiler-missing": (check("", env={"CXX": "no-such-c++"}), "error", "CXX names no-such-c++, which was not found"),
    "compiler-does-nothing": (check("", env={"CXX": "true"}), "failed", "exited with code 0 and built nothing"),
    "no-compiler": (check("", env={"CXX": "", "PATH": "/nowhere"}), "error", "there is no C++ compiler"),
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    need_host_compiler()
    plan = {"checks": [{"id": name, **step} for name, (step, *_) in CASES.items()]}
    project = Project(tmp_path_factory.mktemp("a földer (x86)"))
    (project.folder / "draw.cu").write_bytes(DRAW.encode())
    return project.run_with_torch(yaml.safe_dump(plan))


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(outcome, name):
    assert_ended(outcome, name, *CASES[name][1:])


@pytest.mark.skipif(sys.platform == "win32", reason="there each check compiles its own")
def test_checks_share_the_scheduler_only_if_their_compiler_and_its_flags_are_the_same(outcome):
    work_dir = Path(shlex.split(outcome.steps["typo"]["command"])[-1]).parents[2]
    assert len(list(work_dir.rglob("scheduler-*.o"))) == 3  # the usual, C++20 and `compiler-with-flags`


@pytest.mark.skipif(sys.platform == "win32", reason="Debian's clang")
def test_clang_compiles_the_emulator_too(project):
    clang = need(shutil.which("clang++-22") or shutil.which("clang++"), "clang++")
    body = SHARED + "s[i] = __half2float(__float2half(1)); __syncthreads(); y[i] = __shfl_xor_sync(~0u, s[63 - i], 1);"
    names = ("intrinsic", "cub", "wide-tile", "typo", "main-needs-another-file", "ways-to-declare-shared")
    checks = [
        {"id": "right", **check(body, before="#include <cuda_fp16.h>", shared_mem=256)},
        *({"id": name, **CASES[name][0]} for name in names),
    ]
    outcome = project.run_with_torch(yaml.safe_dump({"checks": checks}), env={"CXX": clang})
    assert_ended(outcome, "right", "passed")
    for name in names:
        assert_ended(outcome, name, *CASES[name][1:])


def test_a_named_architecture_gives_its_lanes_and_its_macros(project):
    need_host_compiler()
    total = "float v = 1; for (int by = 32; by; by /= 2) v += {}; y[i] = v / 64;"
    checks = {
        "wide": check(total.format("__shfl_xor(v, by)") + "static_assert(__AMDGCN_WAVEFRONT_SIZE + __GFX9__ == 65);"),
        "mask-of-32": check(total.format("__shfl_xor_sync(0xFFFFFFFF, v, by)")),
        "torchs": check(total.format("WARP_SHFL_XOR(v, by)"), before="#include <ATen/cuda/DeviceUtils.cuh>"),
        "vectors": check("float4 v = 2 * make_float4(1, 2, 3, 4) - 1; v /= v; y[i] = (v * v).w;"),
    }
    steps = [{"id": name, **step} for name, step in checks.items()]
    outcome = project.run_with_torch(yaml.safe_dump({"checks": steps}), "--var", "gpu_arch=gfx90a")
    assert_ended(outcome, "wide", "passed")
    assert_ended(outcome, "torchs", "passed")
    assert_ended(outcome, "vectors", "passed")
    assert_ended(outcome, "mask-of-32", "failed", "is nan")
