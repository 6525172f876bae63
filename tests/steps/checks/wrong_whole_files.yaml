# Whole programs that are wrong on purpose, or wrongly called. On any backend, every check must go red.
checks:
  - id: misses-the-last
    kernel: &program
      code: |
        #include <cstdio>
        namespace {
        template <class T>
        __global__ void add(T* x, int n) { if (threadIdx.x < n) x[threadIdx.x] += ONE; }
        }
        int main() { add<float><<<1, 64>>>(nullptr, 0); std::puts("done"); }
      name: "add<float>"
      defines: {ONE: "T(max(0, 1))"}
      args: [{name: x, shape: [64], fill: randn}, {name: n, value: 63}]
      block: [64]
      grid: [1]
      equals: {x: "x + 1"}
  - id: misfit
    kernel: {<<: *program, name: "add<double>"}
  - id: typo
    kernel: {<<: *program, defines: {ONE: onne}}
  - id: no-such-kernel
    kernel: {<<: *program, name: subtract}
