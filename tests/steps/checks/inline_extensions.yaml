# Functions that call torch's `load_inline` or `load`. test_inline_extensions.py says how each must end.
checks:
  - id: with-bindings
    function: &bound
      code: |
        from torch.utils.cpp_extension import load_inline
        KERNEL = """
        __global__ void k(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
        torch::Tensor twice(torch::Tensor x, int n) {
          TORCH_CHECK(x.is_cuda());
          x = x.to(torch::kFloat);
          auto y = torch::empty_like(x);
          k<<<1, n>>>(x.data_ptr<float>(), y.data_ptr<float>());
          return y;
        }"""
        m = load_inline("m", "torch::Tensor twice(torch::Tensor x, int n);", KERNEL, functions=["twice"])
      call: m.twice(x, 64)
      args: &x [{name: x, shape: [64], fill: randn}]
      equals: {result: 2 * x}
  - id: misses-the-last
    function: {<<: *bound, call: "(m.twice(x, 64).sum(), m.twice(x, 63))[1]"}
  - id: its-own-reference
    function: {<<: *bound, equals: {result: "m.twice(x, 64)"}}

  - id: lazily
    function: &small {file: sources/for_torch/inline.py, call: lazily(x), args: *x, equals: {x: 2 * x}}
  - id: same-source
    needs: [lazily]
    function: *small
  - id: same-name
    function: {<<: *small, call: "lazily(x, 'x[threadIdx.x] *= 3')"}
  - id: typo
    function: {<<: *small, call: "lazily(x, 'x[threadIdx.x] *= twoo')"}
  - id: typo-at-import
    function: {<<: *small, code: "build('x[threadIdx.x] *= twoo')"}
  - id: typo-and-a-fallback
    function: {<<: *small, call: "or_by_torch(x, 'x[threadIdx.x] *= twoo')"}

  - id: operator
    unless: {backend: rocm}
    function: &operator
      code: |
        import os, sys
        from torch.utils.cpp_extension import load
        load("loaded", [os.path.join(sys.path[0], "sources/for_torch/operator.cu")], is_python_module=False)
      call: x * torch.ops.loaded.add_up(5)
      args: *x
      equals: {result: x * 10}

  - id: operator-as-its-own-reference
    when: {backend: cpu}
    function: {<<: *operator, equals: {result: x * torch.ops.loaded.add_up(5)}}
  - id: no-launch
    when: {backend: cpu}
    function: {<<: *small, call: "x.mul_(2)"}
  - id: intrinsic
    when: {backend: cpu}
    function: {<<: *small, call: "lazily(x, '*x = __match_any_sync(1, 1)')"}
  - id: assembly
    when: {backend: cpu}
    function: {<<: *small, call: "lazily(x, 'asm(\"exit;\")')"}
