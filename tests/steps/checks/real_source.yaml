# Kernels in the manner of real projects. test_real_source.py says how each must end.
checks:
  - id: torch-half
    unless: {backend: rocm}
    kernel: &activate
      file: sources/for_torch/activations.cu
      name: "ops::activate<at::Half, ops::twice<at::Half>>"
      dtype: float16
      args: [{name: x, shape: [64], fill: randn}, {name: y, shape: [64]}, {name: shift, value: 0.5}]
      block: [32]
      grid: [1]
      equals: {y: 2 * x + shift}
      sanitize: true
  - id: torch-bfloat16
    unless: {backend: rocm}
    kernel: {<<: *activate, name: "ops::activate<c10::BFloat16, ops::twice<c10::BFloat16>>", dtype: bfloat16}
  - id: torch-wrong
    unless: {backend: rocm}
    kernel: {<<: *activate, block: [31], sanitize: false}
  - id: torch-misfit
    unless: {backend: rocm}
    kernel: {<<: *activate, dtype: bfloat16}
  - id: torch-cub
    unless: {backend: rocm}
    kernel:
      <<: *activate
      name: "ops::row_sums<at::Half>"
      args: [{name: x, shape: [3, 51], fill: randn}, {name: sums, shape: [3], dtype: float32}, {name: n, value: 51}]
      block: [64]
      grid: [3]
      equals: {sums: x.sum(1)}

  - id: pairs-half
    kernel: &pairs
      code: |
        #ifdef __HIPCC__
        #include <hip/hip_fp16.h>
        #else
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        #endif
        template <class Pair>
        __global__ void pairs(const Pair* x, Pair* y, Pair* less, float2* swapped) {
          const int i = threadIdx.x;
          const Pair a = x[i], other = __lowhigh2highlow(a);
          y[i] = __hfma2(a, a, h2exp(__hneg2(__habs2(other))));
          less[i] = __hlt2(a, other);
          swapped[i] = make_float2(__low2float(other), __high2float(other));
        }
      name: "pairs<__half2>"
      dtype: float16
      args:
        - {name: x, shape: [32, 2], fill: randn}
        - {name: y, shape: [32, 2]}
        - {name: less, shape: [32, 2]}
        - {name: swapped, shape: [32, 2], dtype: float32}
      block: [32]
      grid: [1]
      equals: {y: "x * x + (-x.flip(1).abs()).exp()", less: "1.0 * (x < x.flip(1))", swapped: x.flip(1)}
      sanitize: true
  - id: pairs-bfloat16
    unless: {backend: rocm}
    kernel: {<<: *pairs, name: "pairs<__nv_bfloat162>", dtype: bfloat16}
  - id: pairs-of-the-other-type
    kernel: {<<: *pairs, dtype: bfloat16, sanitize: false}

  - id: by-value
    kernel: &by-value
      code: |
        namespace ns {
        constexpr int kOne = 1;
        struct Line { float slope, offset, unused[3]; };
        template <class T>
        __global__ void line(T* x, const T* bias, uint2 size, Line by, float4 more = {0, 0, 0, 7},  // as a default
                             T last = T(kOne) / 2, const T* none = nullptr) {
          const unsigned i = threadIdx.x;
          if (i < size.x * size.y && !none) x[i] = x[i] * by.slope + by.offset + (bias ? bias[i] : more.w) + last;
        }
        }
      name: "ns::line<float>"
      args:
        - &x {name: x, shape: [64], fill: randn}
        - &null {name: bias, value: 0}
        - &size {name: size, shape: [2], dtype: int32, fill: "[4, 16]"}
        - &by {name: by, shape: [5], fill: randn}
      block: [96]
      grid: [1]
      equals: {x: "x * by[0] + by[1] + 7.5"}
      sanitize: true
  - id: some-defaults
    kernel:
      <<: *by-value
      args: [*x, *null, *size, *by, {name: more, shape: [4], fill: randn}]
      equals: {x: "x * by[0] + by[1] + more[3] + 0.5"}
  - id: default-is-not-zero
    kernel: {<<: *by-value, equals: {x: "x * by[0] + by[1]"}, sanitize: false}
  - id: too-few
    kernel: {<<: *by-value, args: [*x, *null, *size], equals: {x: 2 * x}}
  - id: struct-too-small
    kernel: {<<: *by-value, args: [*x, *null, *size, {name: by, shape: [2], fill: randn}]}
  - id: not-null
    kernel: {<<: *by-value, args: [*x, {name: bias, value: 1}, *size, *by]}

  - id: launcher-of-the-same-name
    kernel:
      code: |
        __global__ void scale(float* x, float by = 3) { x[threadIdx.x] *= by; }
        void scale(float* x, int threads, int blocks) { scale<<<blocks, threads>>>(x); }
        int main() { scale(nullptr, 64, 1); }
      name: scale
      args: [*x]
      block: [64]
      grid: [1]
      equals: {x: 3 * x}
