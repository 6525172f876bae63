# Kernels and extensions that use what the kinds offer. On any backend, every check must pass.
checks:
  - id: scalars-arrive-in-their-own-types
    kernel:
      code: |
        enum Mode { kOff, kOn };
        typedef float real;
        __global__ void echo(double* out, real f, double d, long long l, size_t s, unsigned u, bool b, signed char c,
                             short h, const float whole, Mode mode, float tenth) {
          double values[] = {f, d, double(l + (1LL << 62)), double(s - (1ULL << 63)), double(u), double(b), double(c),
                             double(h), whole, double(mode), tenth};
          for (int i = 0; i < 11; ++i) out[i] = values[i];
        }
      name: echo
      args:
        - {name: out, shape: [11], dtype: float64}
        - {name: f, value: 2.5}
        - {name: d, value: 0.1}
        - {name: l, value: -4611686018427387907}
        - {name: s, value: 9223372036854775813}
        - {name: u, value: 4000000000}
        - {name: b, value: true}
        - {name: c, value: -7}
        - {name: h, value: -300}
        - {name: whole, value: 3}
        - {name: mode, value: 1}
        - {name: tenth, value: 0.1}
      block: [1]
      grid: [1]
      rtol: 0
      atol: 0
      equals: {out: "[2.5, 0.1, -3, 5, 4e9, 1, -7, -300, 3, 1, 0.10000000149011612]"}

  - id: tiled-matmul-from-a-file
    kernel:
      file: sources/tiled_matmul.cu
      name: "tiled::matmul<float>"
      defines: {TILE: 16}
      args:
        - {name: a, shape: [67, 450], fill: randn}
        - {name: b, shape: [450, 33], fill: randn}
        - {name: c, shape: [67, 33]}
        - {name: m, value: 67}
        - {name: n, value: 450}
        - {name: k, value: 33}
      block: [16, 16]
      threads: [33, 67]
      seed: 7
      equals: {c: "a @ b", a: a}

  - id: dynamic-shared-memory-and-atomics
    matrix: {bytes: [1024, 60000]}
    kernel:
      code: |
        __global__ void sum(const float* __restrict__ x, float* total, int n) {
          extern __shared__ float partial[];
          int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
          partial[t] = i < n ? x[i] : 0;
          for (int half = blockDim.x / 2; half > 0; half /= 2) {
            __syncthreads();
            if (t < half) partial[t] += partial[t + half];
          }
          if (t == 0) atomicAdd(total, partial[0]);
        }
      name: sum
      args: [{name: x, shape: [5000], fill: rand}, {name: total, shape: [], fill: zeros}, {name: n, value: 5000}]
      block: [256]
      threads: [5000]
      shared_mem: ${{ matrix.bytes }}
      equals: {total: "x.sum()"}

  - id: warp-operations
    unless: {backend: rocm}   # it counts on 32 lanes
    kernel:
      code: |
        __global__ void warps(const int* x, int* sums, int* scans, int* votes, int* firsts) {
          int i = threadIdx.x, lane = i % 32, down = x[i], across = x[i], scan = x[i];
          for (int by = 16; by; by /= 2) down += __shfl_down_sync(~0u, down, by);
          for (int by = 16; by; by /= 2) across += __shfl_xor_sync(~0u, across, by);
          for (int by = 1; by < 32; by *= 2) {
            int before = __shfl_up_sync(~0u, scan, by);
            if (lane >= by) scan += before;
          }
          sums[i] = lane ? across : down;
          scans[i] = scan;
          votes[i] = __popc(__ballot_sync(~0u, x[i] > 0)) + 100 * __syncthreads_count(x[i] > 0);
          firsts[i] = __shfl_sync(~0u, x[i], 0, 8);
        }
      name: warps
      args:
        - {name: x, shape: [3, 32], dtype: int32, fill: randn}
        - {name: sums, shape: [3, 32], dtype: int32}
        - {name: scans, shape: [3, 32], dtype: int32}
        - {name: votes, shape: [3, 32], dtype: int32}
        - {name: firsts, shape: [3, 32], dtype: int32}
      block: [96]
      grid: [1]
      equals:
        sums: "x.sum(1, keepdim=True).expand(3, 32)"
        scans: "x.cumsum(1)"
        votes: "((x > 0).sum(1, keepdim=True) + 100 * (x > 0).sum()).expand(3, 32)"
        firsts: "x[:, ::8].repeat_interleave(8, 1)"

  - id: integers-booleans-and-three-dimensions
    kernel:
      code: |
        __global__ void histogram(const long long* bin, unsigned* counts, bool* odd, unsigned char* bytes) {
          int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
          int i = block * 24 + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
          atomicAdd(&counts[bin[i]], 1);
          odd[i] = bin[i] % 2;
          bytes[i] += 200;
        }
      name: histogram
      args:
        - {name: bin, shape: [720], dtype: int64, fill: "torch.randint(0, 16, [720])"}
        - {name: counts, shape: [16], dtype: int32, fill: 0}
        - {name: odd, shape: [720], dtype: bool}
        - {name: bytes, shape: [720], dtype: uint8, fill: rand}
      block: [2, 3, 4]
      grid: [5, 2, 3]
      equals: {counts: "torch.bincount(bin, minlength=16)", odd: "bin % 2 == 1", bytes: "bytes + 200"}

  - id: sixteen-bit-floats
    unless: {backend: rocm}   # the headers have other names there
    kernel:
      code: |
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        __global__ void convert(const float* x, __half* h, __nv_bfloat16* b, float* back, __half scalar) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          h[i] = __float2half(x[i]);
          b[i] = __float2bfloat16(x[i]);
          back[i] = __half2float(__hmul(h[i], scalar));
        }
      name: convert
      args:
        - {name: x, shape: [4096], fill: "torch.randn(4096) * torch.logspace(-9, 3, 4096)"}
        - {name: h, shape: [4096], dtype: float16}
        - {name: b, shape: [4096], dtype: bfloat16}
        - {name: back, shape: [4096]}
        - {name: scalar, value: 2}
      block: [256]
      grid: [16]
      rtol: 0
      atol: 0
      equals: {h: "x.float().half()", b: "x.float().bfloat16()", back: "x.float().half().float() * 2"}

  - id: vectors-and-mathematics
    kernel:
      code: |
        #define T float
        #define N 4
        __global__ void k(const float4* x, float2* y) {
          float4 v = x[threadIdx.x];
          y[threadIdx.x] = make_float2(max(v.x, v.y) + rsqrtf(v.z + 1), __expf(v.w));
        }
      name: k
      args: [{name: x, shape: [50, 4], fill: rand}, {name: y, shape: [50, 2]}]
      block: [50]
      grid: [1]
      equals: {y: "torch.stack([x[:, :2].amax(1) + (x[:, 2] + 1).rsqrt(), x[:, 3].exp()], 1)"}

  - id: reference-that-a-gpu-lacks
    kernel:
      code: "__global__ void k(const int* a, int* c) { c[0] = a[0] * a[0]; }"
      name: k
      args: [{name: a, shape: [1, 1], dtype: int32, fill: 7}, {name: c, shape: [1, 1], dtype: int32}]
      block: [1]
      grid: [1]
      equals: {c: "a @ a"}

  - id: package-with-several-results
    extension:
      path: extensions/faulty
      call: faulty.several_results
      args:
        - {name: x, shape: [1000], fill: rand}
        - {name: label, value: mean}
        - {name: twice, value: true}
        - {name: factor, value: 2.5}
      equals: {result: "(x + 1, (x + 1).mean())"}

  - id: library-of-operators
    extension:
      path: extensions/operator
      call: torch.ops.operator_only.triple
      args: [{name: n, value: 14}]
      equals: {result: "n * 3"}
