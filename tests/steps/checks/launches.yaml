# Strides, fp8, the default tolerance, `repeat` and `time`. On any backend, the checks named wrong-* must go red, and
# the others must pass.
checks:
  - id: strides-and-arithmetic
    matrix: {n: [33]}
    kernel:
      code: &strided |
        __global__ void add_one(float* x, int n, int stride) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) x[i * stride] += 1;
        }
      name: add_one
      args:
        - {name: x, shape: ["${{ matrix.n }} * 2 + 1"], fill: "torch.randn(201)[::3]", contiguous: false}
        - {name: n, value: "${{ matrix.n }} * 2 + 1"}
        - {name: stride, value: 3}
      block: [2 ** 5]
      threads: ["${{ matrix.n }} * 2 + 1"]
      equals: {x: x + 1}
      repeat: 3
      time: {max_ms: 100}
  - id: wrong-stride
    kernel:
      <<: &unit-stride
        code: *strided
        name: add_one
        block: [256]
        grid: [1]
        equals: {x: x + 1}
      args:
        - {name: x, shape: [67], fill: "torch.randn(201)[::3]", contiguous: false}
        - {name: n, value: 67}
        - {name: stride, value: 1}
  - id: a-pointer-gets-a-contiguous-copy
    kernel:
      <<: *unit-stride
      args: [{name: x, shape: [67], fill: "torch.randn(201)[::3]"}, {name: n, value: 67}, {name: stride, value: 1}]

  - id: fp8-as-bytes
    kernel:
      code: "__global__ void negate(const unsigned char* x, unsigned char* y) { y[threadIdx.x] = x[threadIdx.x] ^ 128; }"
      name: negate
      args: [{name: x, shape: [500], dtype: float8_e4m3fn, fill: randn}, {name: y, shape: [500], dtype: float8_e4m3fn}]
      block: [500]
      grid: [1]
      equals: {y: -x}

  - id: fp8-from-its-header
    unless: {backend: rocm}   # the header has another name there
    kernel:
      code: |
        #include <cuda_fp8.h>
        __global__ void k(const __nv_fp8_e4m3* x, __nv_fp8_e5m2* y) { y[threadIdx.x] = __nv_fp8_e5m2(float(x[threadIdx.x]) * 1.7f); }
      name: k
      args: [{name: x, shape: 999, dtype: float8_e4m3fn, fill: randn}, {name: y, shape: 999, dtype: float8_e5m2}]
      block: 999
      grid: 1
      equals: {y: x * 1.7}

  - id: wrong-last-block-skipped
    kernel:
      <<: *unit-stride
      args: [{name: x, shape: [200000], fill: arange}, {name: n, value: 200000 - 64}, {name: stride, value: 1}]
      grid: [782]
  - id: wrong-tail-of-a-sum
    unless: {backend: rocm}   # the header has another name there
    kernel:
      code: |
        #include <cuda_bf16.h>
        __global__ void k(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c) {
          int i = blockIdx.x, j = threadIdx.x;
          float sum = 0;
          for (int q = 0; q < 992; q++) sum += __bfloat162float(a[i * 1000 + q]) * __bfloat162float(b[q * 8 + j]);
          c[i * 8 + j] = __float2bfloat16(sum);
        }
      name: k
      args:
        - {name: a, shape: [8, 1000], fill: rand, dtype: bfloat16}
        - {name: b, shape: [1000, 8], fill: rand, dtype: bfloat16}
        - {name: c, shape: [8, 8], dtype: bfloat16}
      block: [8]
      grid: [8]
      equals: {c: a @ b}

  - id: wrong-for-rare-values
    kernel:
      <<: &copy
        name: k
        args: [{name: x, shape: [100], fill: randn}, {name: y, shape: [100]}]
        block: [100]
        grid: [1]
        equals: {y: x}
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = fminf(x[threadIdx.x], 3); }"
      seed: 1
      repeat: 50
  - id: wrong-after-the-first-launch
    kernel:
      <<: *copy
      code: |
        __device__ int launches[100];
        __global__ void k(const float* x, float* y) { if (!launches[threadIdx.x]++) y[threadIdx.x] = x[threadIdx.x]; }
      vary: false
      time: {}

  - id: function-with-strides-and-gradients
    matrix: {fill: [{name: transposed, of: "torch.randn(50, 30).T"}, {name: broadcast, of: "torch.randn(50)"}]}
    function:
      call: torch.tanh(x)
      args: [{name: x, shape: [30, 50], fill: "${{ matrix.fill.of }}", contiguous: false}]
      equals: {result: 2 * torch.sigmoid(2 * x) - 1}
      backward: true
      repeat: 2
      time: {}
  - id: function-of-fp8
    function:
      call: (x.float() * 1.7).to(torch.float8_e5m2)
      args: [{name: x, shape: [1000], dtype: float8_e4m3fn, fill: randn}]
      equals: {result: x * 1.7}
      time: {}
  - id: wrong-for-rare-gradients
    function:
      code: |
        import torch
        class Twice(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x * 2)
            backward = staticmethod(lambda context, gradient: gradient.clamp(max=3.5) * 2)
      call: Twice.apply(x)
      args: [{name: x, shape: [100], fill: randn}]
      equals: {result: x * 2}
      backward: true
      repeat: 500
