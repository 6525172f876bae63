# yaml-language-server: $schema=../../../schemas/plan.schema.json
# torch.compile, forward and backward. It makes Triton kernels for a GPU, and C++ for the CPU.
let:
  library:
    cases: [{when: {backend: cpu}, value: Inductor}, {value: Inductor and Triton}]
  prelude:
    cases: [{when: {backend: cpu}, value: ""}, {value: require_triton.py}]

steps:
  - id: compile-vcvars
    when: {os: windows, backend: cpu}
    vcvars: {}

  - id: compile
    name: ${{ vars.library }}
    hint: It needs a C++ compiler and Python's headers. TORCH_COMPILE_DISABLE=1 runs compiled code as it was written.
    needs: compile-vcvars
    unless: {matrix.dtype.name: bfloat16, gpu.arch: ["sm_5?", "sm_6?", "sm_7?"]}   # which Inductor leaves uncompiled
    matrix: {dtype: [{name: float32, rtol: 1.0e-4}, {name: bfloat16, rtol: 3.0e-2}]}
    function:
      file: ${{ vars.prelude }}
      code: |
        def gated_norm(x, weight):
            return torch.nn.functional.silu(x * weight) * torch.rsqrt(x.square().mean(-1, keepdim=True))
      call: torch.compile(gated_norm, fullgraph=True)(x, weight)
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: x, shape: [33, 1001], fill: randn}
        - {name: weight, shape: [1001], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      backward: true
      vary: false
      sanitize: false
