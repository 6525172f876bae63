# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Matrix products, through one of torch's BLAS libraries.
vars:
  blas: standard
  types: [{name: float32, rtol: 1.0e-4}]

let:
  library:
    cases:
      - {when: {backend: rocm, vars.blas: lt}, value: hipBLASLt}
      - {when: {backend: rocm}, value: rocBLAS}
      - {when: {backend: cuda, vars.blas: lt}, value: cuBLASLt}
      - {when: {backend: cuda}, value: cuBLAS}
      - {when: {backend: xpu}, value: oneDNN}
      - {value: the CPU's BLAS}
  workaround:
    cases:
      - {when: {backend: rocm}, value: "TORCH_BLAS_PREFER_HIPBLASLT=1 takes hipBLASLt; 0 with DISABLE_ADDMM_CUDA_LT=1, rocBLAS."}
      - {when: {backend: cuda}, value: "TORCH_BLAS_PREFER_CUBLASLT=1 takes cuBLASLt; 0 with DISABLE_ADDMM_CUDA_LT=1, cuBLAS."}
      - {value: Try another release of torch.}
  lt:
    cases: [{when: {vars.blas: lt}, value: 1}, {value: 0}]
  env:   # on Windows torch takes the choice only as it is imported; elsewhere that would cost another import
    cases: [{when: {os: windows}, value: {TORCH_BLAS_PREFER_CUBLASLT: "${{ vars.lt }}"}}, {value: {}}]
  # Launch grids have overflowed above 2**19 rows in float32, and 2**21 in float64.
  tall:
    cases: [{when: {backend: cpu}, value: 600001}, {value: 2400001}]

choices:
  blas: [standard, lt]

x-library: &library
  name: ${{ vars.library }}
  env: ${{ vars.env }}
  hint: Report it against ${{ vars.library }}. ${{ vars.workaround }}

x-tall: &tall
  <<: *library
  hint: Report it against ${{ vars.library }}. Products of at most 524,288 rows have stayed right, so split the rows.

x-source: &source
  file: matmul.py
  code: choose_blas("${{ vars.blas }}", "${{ backend }}", "${{ vars.library }}")

steps:
  - id: matmul-odd-sizes
    <<: *library
    matrix: {dtype: "${{ vars.types }}"}
    function:
      <<: *source
      call: a @ b
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: a, shape: [257, 129], fill: randn}
        - {name: b, shape: [129, 67], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      backward: true
      vary: false
      sanitize: false

  - id: matmul-linear
    <<: *library
    matrix: {dtype: "${{ vars.types }}"}
    function:
      <<: *source
      call: torch.nn.functional.linear(x, weight, bias)
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: x, shape: [4, 128, 256], fill: randn}
        - {name: weight, shape: [384, 256], fill: "torch.randn(384, 256) / 16"}
        - {name: bias, shape: [384], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      backward: true
      vary: false
      sanitize: false

  - id: matmul-large-batch
    <<: *library
    hint: Report it against ${{ vars.library }}. Split the batch into parts of at most 65,535.
    matrix: {dtype: "${{ vars.types }}"}
    function:
      <<: *source
      call: a @ b
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: a, shape: [70001, 4, 3], fill: randn}
        - {name: b, shape: [70001, 3, 5], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      vary: false
      sanitize: false

  - id: matmul-tall
    <<: *tall
    function:
      <<: *source
      call: a @ b
      args:
        - {name: a, shape: ["${{ vars.tall }}", 4], fill: randn}
        - {name: b, shape: [4, 4], fill: randn}
      vary: false
      sanitize: false

  - id: matmul-tall-bias
    <<: *tall
    function:
      <<: *source
      call: torch.addmm(bias, a, b)
      args:
        - {name: a, shape: [600001, 8], fill: randn}
        - {name: b, shape: [8, 6], fill: randn}
        - {name: bias, shape: [6], fill: randn}
      vary: false
      sanitize: false

  - id: matmul-tall-float64
    <<: *tall
    when: {backend: [rocm, cuda]}   # many Arc cards have no float64, and on cpu it is the reference
    function:
      <<: *source
      call: a @ b
      dtype: float64
      args:
        - {name: a, shape: ["${{ vars.tall }}", 3], fill: randn}
        - {name: b, shape: [3, 3], fill: randn}
      vary: false
      sanitize: false
