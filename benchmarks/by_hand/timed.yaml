# A product that takes about 1 ms on an H100. do_bench.py times the same launch.
checks:
  - id: matmul
    kernel:
      code: |
        __global__ void matmul(const float* a, const float* b, float* c, int n) {
          int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
          float sum = 0;
          for (int i = 0; i < n; ++i) sum += a[row * n + i] * b[i * n + column];
          c[row * n + column] = sum;
        }
      name: matmul
      args:
        - {name: a, shape: [1344, 1344], fill: randn}
        - {name: b, shape: [1344, 1344], fill: randn}
        - {name: c, shape: [1344, 1344]}
        - {name: n, value: 1344}
      block: [16, 16]
      grid: [84, 84]
      equals: {c: a @ b}
      vary: false
      sanitize: false
      time: {}
