# yaml-language-server: $schema=../../schemas/plan.schema.json
# Each check makes one call on the device, and again on the CPU in float64. Its `name` is the library behind the call.
let:
  types:
    - {name: float32, rtol: 1.0e-4}
    - {name: float16, rtol: 4.0e-3}
    - {name: bfloat16, rtol: 3.0e-2}

steps:
  - include: libraries/compile.yaml   # first, since it takes longest

  - include: libraries/matmul.yaml
    matrix: {blas: [standard, lt]}
    unless: {matrix.blas: lt, backend: [xpu, cpu]}
    vars: inherit
    with: {blas: "${{ matrix.blas }}"}

  - include: libraries/attention.yaml
    matrix: {kernel: [flash, efficient, cudnn, onednn, math]}
    with: {kernel: "${{ matrix.kernel }}"}
    unless:
      - {matrix.kernel: efficient, backend: [xpu, cpu]}
      - {matrix.kernel: cudnn, backend: [rocm, xpu, cpu]}
      - {matrix.kernel: onednn, backend: [rocm, cuda, cpu]}

  - include: libraries/composable-kernel.yaml
    when: {backend: rocm}

  - include: libraries/conv.yaml
  - include: libraries/norm.yaml
    vars: inherit
  - include: libraries/linalg.yaml
  - include: libraries/fft.yaml
  - include: libraries/reduce.yaml
    vars: inherit
  - include: libraries/index.yaml
  - include: libraries/random.yaml
  - include: libraries/train.yaml
