# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Matrix products, through one of torch's BLAS libraries.
vars: {blas: standard, effort: 1, seed: 0, accept: none}

choices:
  blas: [standard, lt]

let:
  library:
    cases:
      - {when: {backend: rocm, vars.blas: lt}, value: hipBLASLt}
      - {when: {backend: rocm}, value: rocBLAS}
      - {when: {backend: cuda, vars.blas: lt}, value: cuBLASLt}
      - {when: {backend: cuda}, value: cuBLAS}
      - {when: {backend: xpu}, value: oneDNN}
      - {value: the CPU's BLAS}
  other_library:
    cases: [{when: {vars.blas: lt}, value: [rocblas, cublas]}, {value: [hipblaslt, cublaslt, no-onednn]}]
  lt:
    cases: [{when: {vars.blas: lt}, value: 1}, {value: 0}]
  env:   # on Windows torch takes the choice only as it is imported; elsewhere that would cost another import
    cases: [{when: {os: windows}, value: {TORCH_BLAS_PREFER_CUBLASLT: "${{ vars.lt }}"}}, {value: {}}]
  wide:   # many Arc cards have no float64, and on cpu it is the reference
    cases: [{when: {backend: [rocm, cuda]}, value: [float64]}, {value: []}]
  fp8:
    cases: [{when: {gpu.arch: "gfx94?"}, value: float8_e4m3fnuz}, {value: float8_e4m3fn}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-product: &product
  sizes:
    k: {max: 2**17}
    m: {max: 2**22, repeats: true}
    n: {max: 2**20, repeats: true}
  cost: m * n + m * n * k // 256

x-addmm: &addmm
  <<: *product
  name: addmm
  call: torch.addmm(c, a, b, beta=beta, alpha=alpha)
  choices: {alpha: [1, -0.5], beta: [1, 0, 2]}
  args: {a: [m, k], b: [k, n], c: [m, n]}

x-tf32: &tf32
  dtypes: float32
  tf32: true
  workarounds: ["${{ vars.other_library }}", no-tf32]

steps:
  - id: matmul-products
    env: ${{ vars.env }}
    library:
      <<: *search
      name: ${{ vars.library }}
      file: matmul.py
      code: choose_blas("${{ vars.blas }}", "${{ backend }}", "${{ vars.library }}")
      workarounds: ${{ vars.other_library }}
      backward: true
      operators:
        - <<: *product
          name: mm
          call: a @ b
          args: {a: [m, k], b: [k, n]}
          dtypes: [float32, "${{ vars.wide }}", float16, bfloat16]
          shapes: 72

        - *addmm

        - <<: *product
          name: linear
          call: torch.nn.functional.linear(x, weight, bias)
          args: {x: [m, k], weight: [n, k], bias: [n]}
          shapes: 72

        - name: linear   # as the layers of large models have it
          call: torch.nn.functional.linear(x, weight, bias)
          sizes: {outputs: {min: 9216, max: 9216, repeats: true}}
          choices: {tokens: [1, 2, 16, 130, 600], inputs: [320, 1024, 2560]}
          args: {x: [tokens, inputs], weight: [outputs, inputs], bias: [outputs]}
          shapes: 20
          backward: false
          vary: false
          repeat: 1
          huge: 0

        - &batched
          name: bmm
          call: a @ b
          sizes: {batch: {max: 2**18, repeats: true}, k: {max: 4096}, m: {max: 2048}, n: {max: 2048}}
          args: {a: [batch, m, k], b: [batch, k, n]}
          cost: batch * m * n * (1 + k // 256)

        - &baddbmm
          <<: *batched
          name: baddbmm
          call: torch.baddbmm(c, a, b, beta=beta, alpha=alpha)
          choices: {alpha: [1, -0.5], beta: [1, 0, 2]}
          args: {a: [batch, m, k], b: [batch, k, n], c: [batch, m, n]}
          shapes: 12
          huge: 0

        - name: mv
          call: a @ x
          sizes: {k: {max: 2**17}, m: {max: 2**22, repeats: true}}
          args: {a: [m, k], x: [k]}

        - {<<: [*tf32, *addmm], shapes: 36}
        - {<<: [*tf32, *baddbmm]}

        - name: scaled_mm
          call: torch._scaled_mm(a, b.T, scale_a, scale_b, out_dtype=torch.bfloat16)
          equals: (a @ b.T * scale_a * scale_b).bfloat16()
          sizes:
            k: {max: 2**14, multiple_of: 16}
            m: {max: 2**20, repeats: true}
            n: {max: 2**14, multiple_of: 16, repeats: true}
          args:
            a: [m, k]
            b: [n, k]
            scale_a: {shape: [], dtype: float32, fill: torch.rand(()) + 0.5}
            scale_b: {shape: [], dtype: float32, fill: torch.rand(()) + 0.5}
          cost: m * n + m * n * k // 32
          dtypes: ${{ vars.fp8 }}
          backward: false
          vary: false
          workarounds: []
