# Kernels and extensions that are wrong on purpose. On any backend, every check but the last two must go red.
#   planrun run tests/steps/checks/wrong.yaml --use-python python
vars:
  patience: 8s   # for the kernel that hangs, enough to reach it on a GPU

checks:
  - id: missed-last-element
    kernel:
      code: &add |
        __global__ void add_one(float* x, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          BODY;
        }
      <<: &add-one
        name: add_one
        sanitize: false   # these show what is caught without
        args: [{name: x, shape: [1000], fill: ones}, {name: n, value: 1000}]
        block: [256]
        threads: [1000]
        equals: {x: "x + 1"}
      defines: {BODY: "if (i < n - 1) x[i] += 1"}
  - id: write-past-the-end
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i <= n) x[i] += 1"}}
  - id: write-before-the-start
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i <= n) x[i - 1] += 1"}}
  - id: nothing-written
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i < 0) x[i] += 1"}}
  - id: slightly-off
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i < n) x[i] += 1.001f"}}
  - id: nan
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i < n) x[i] += i == 7 ? sqrtf(-x[i]) : 1"}}
  - id: infinity-with-a-wide-tolerance
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i < n) x[i] = 2 / (x[i] - 1)"}, atol: 0.9}
  - id: crash
    kernel: {<<: *add-one, code: *add, defines: {BODY: "*(volatile float*)(unsigned long long)(n / 125) = i"}}
  - id: hang
    timeout: ${{ vars.patience }}
    needs: [torch-is-imported]
    kernel: {<<: *add-one, code: *add, defines: {BODY: "while (*(volatile float*)x == 1) {}"}}
  - id: compile-error
    kernel:
      <<: *add-one
      code: |
        __global__ void add_one(float* x, int n) {
          x[threadIdx.x] += one;
        }
  - id: no-such-kernel
    kernel: {<<: *add-one, code: *add, defines: {BODY: ""}, name: add_two}

  - id: transposed
    kernel:
      code: &matmul |
        __global__ void matmul(const float* a, const float* b, float* c, int n) {
          int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
          if (row >= n || column >= n) return;
          float sum = 0;
          for (int i = 0; i < n; ++i) sum += a[row * n + i] * b[i * n + column];
          STORE;
        }
      <<: &square
        name: matmul
        args:
          - {name: a, shape: [35, 35], fill: randn}
          - {name: b, shape: [35, 35], fill: randn}
          - {name: c, shape: [35, 35]}
          - {name: n, value: 35}
        block: [16, 16]
        equals: {c: "torch.mm(a, b)"}
      threads: [35, 35]
      defines: {STORE: "c[column * n + row] = sum"}
  - id: grid-too-small
    kernel: {<<: *square, code: *matmul, grid: [3, 2], defines: {STORE: "c[row * n + column] = sum"}}
  - id: adds-to-its-output
    kernel: {<<: *square, code: *matmul, grid: [3, 3], defines: {STORE: "c[row * n + column] += sum"}}
  - id: wrong-shape
    kernel:
      {<<: *square, code: *matmul, grid: [3, 3], defines: {STORE: "c[row * n + column] = 1"}, equals: {c: "torch.ones(35)"}}

  - id: read-past-the-end
    kernel:
      <<: &pair
        name: k
        sanitize: false
        args: [{name: x, shape: [100], fill: randn}, {name: y, shape: [100]}]
        block: [100]
        grid: [1]
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x + 1]; }"
      equals: {y: "torch.cat([x[1:], torch.zeros(1)])"}
  - id: copy-past-the-end
    kernel:
      <<: *pair
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }"
      block: [128]
      equals: {y: x}
  - id: const-input-changed
    kernel:
      <<: *pair
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = ((float*)x)[threadIdx.x]++; }"
      equals: {y: x}
  - id: zeros-for-small-values
    kernel:
      <<: *pair
      code: "__global__ void k(const float* x, float* y) { y[threadIdx.x] = 0; }"
      equals: {y: "x * 1e-9"}
  - id: missing-barrier
    kernel:
      <<: *pair
      code: |
        __global__ void k(const float* x, float* y) {
          __shared__ volatile float tile[100];
          int i = threadIdx.x;
          tile[i] = 0;
          __syncthreads();
          if (i < 32) for (int delay = 0; delay < 100000; ++delay) tile[i] = 0;
          tile[i] = x[i];
          y[i] = tile[i / 2];
        }
      equals: {y: "x[torch.arange(100) // 2]"}
  - id: integer-never-written
    kernel:
      <<: *pair
      code: "__global__ void k(unsigned char* y) {}"
      args: [{name: y, shape: [100], dtype: uint8}]
      equals: {y: "torch.full_like(y, 0xA5)"}   # the poison's own byte
  - id: large-integer-off-by-one
    kernel:
      <<: *pair
      code: "__global__ void k(long long* y) { y[threadIdx.x] = (1LL << 60) + 1; }"
      args: [{name: y, shape: [100], dtype: int64}]
      equals: {y: "torch.full_like(y, 2**60)"}
  - id: empty
    kernel:
      <<: *pair
      code: "__global__ void k(float* y) {}"
      args: [{name: y, shape: [0]}]
      equals: {y: "torch.zeros(0)"}

  # A reference that is wrong in float32 alone stands for a broken BLAS.
  - id: torch-is-wrong-on-the-device
    kernel:
      <<: *add-one
      code: *add
      defines: {BODY: "if (i < n) x[i] += 1"}
      equals: {x: "x + 1 + (x.dtype == torch.float32)"}
  - id: both-are-wrong
    kernel:
      <<: *add-one
      code: *add
      defines: {BODY: "if (i < n) x[i] += 2"}
      equals: {x: "x + 1 + (x.dtype == torch.float32)"}
  - id: proves-nothing
    kernel: {<<: *add-one, code: *add, defines: {BODY: ""}, atol: 10}
  - id: reference-is-not-finite
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i < n) x[i] /= x[i] - 1"}, equals: {x: "x / 0"}}
  - id: argument-misfit
    kernel:
      <<: *add-one
      code: *add
      defines: {BODY: "if (i < n) x[i] += 1"}
      args: [{name: x, shape: [1000], fill: ones, dtype: float64}, {name: n, value: 1000}]

  - id: extension-write-past-the-end
    extension:
      <<: &faulty
        path: extensions/faulty
        args: [{name: x, shape: [1000], fill: ones}]
        equals: {result: "x + 1"}
      call: faulty.past_the_end
      equals: {x: "x + 1"}
  - id: extension-missed-last-element
    extension: {<<: *faulty, call: faulty.misses_the_last}
  - id: extension-returns-nothing
    extension: {<<: *faulty, call: faulty.in_place}
  - id: extension-crash
    extension: {<<: *faulty, call: faulty.wild_pointer}
  - id: extension-exits-with-0
    extension: {<<: *faulty, call: faulty.exits}
  - id: extension-never-used
    extension: {<<: *faulty, call: faulty.falls_back_to_torch}
  - id: extension-compile-error
    env: {FAULT: COMPILE_ERROR}
    extension: {<<: *faulty, call: faulty.add_one}
  - id: extension-missing-symbol
    env: {FAULT: MISSING_SYMBOL}
    extension: {<<: *faulty, call: faulty._C.add_one}

  - id: torch-is-imported
    function: {call: x + 1, args: [{name: x, shape: [9], fill: randn}]}
  - id: right-after-the-faults
    kernel: {<<: *add-one, code: *add, defines: {BODY: "if (i < n) x[i] += 1"}}
