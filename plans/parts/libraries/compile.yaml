# yaml-language-server: $schema=../../../schemas/plan.schema.json
# torch.compile, forward and backward. It makes Triton kernels for a GPU, and C++ for the CPU.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases: [{when: {backend: cpu}, value: Inductor}, {value: Inductor and Triton}]
  prelude:
    cases: [{when: {backend: cpu}, value: ""}, {value: require_triton.py}]
  dtypes:   # Inductor leaves bfloat16 uncompiled on older cards
    cases: [{when: {gpu.arch: ["sm_5?", "sm_6?", "sm_7?"]}, value: [float32, float16]}, {value: [float32, bfloat16]}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

steps:
  - id: compile-vcvars
    when: {os: windows, backend: cpu}
    vcvars: {}

  - id: compile
    needs: compile-vcvars
    library:
      <<: *search
      name: ${{ vars.library }}
      compiles: true
      file: ${{ vars.prelude }}
      code: |
        @torch.compile(fullgraph=True, dynamic=True)
        def gated_norm(x, weight):
            return torch.nn.functional.silu(x * weight) * torch.rsqrt(x.square().mean(-1, keepdim=True))
        @torch.compile(fullgraph=True, dynamic=True)
        def doubled(x):
            return 2 * x
      workarounds: no-compile
      dtypes: ${{ vars.dtypes }}
      vary: false   # each layout would be compiled anew
      shapes: 12
      operators:
        - name: compiled norm
          call: gated_norm(x, weight)
          sizes: {width: {min: 513, max: 2048}, rows: {min: 2, max: 128}}
          args: {x: [rows, width], weight: [width]}
          backward: true

        - name: compiled copy
          call: doubled(x)
          sizes: {length: {min: 2, max: 2**24, repeats: true}}
          args: {x: [length]}
