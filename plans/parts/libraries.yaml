# yaml-language-server: $schema=../../schemas/plan.schema.json
# Each step searches the operators of one library for a case that differs from float64 on the CPU.
vars:
  effort: 1       # multiplies the number of cases
  seed: 0         # the same seed gives the same cases
  accept: none    # with `known`, a fault that is known upstream is an expected failure

steps:   # the slowest first
  - {include: libraries/compile.yaml, vars: inherit}

  - include: libraries/attention.yaml
    matrix: {kernel: [cudnn, flash, efficient, onednn, math]}
    vars: inherit
    with: {kernel: "${{ matrix.kernel }}"}
    unless:
      - {matrix.kernel: efficient, backend: [xpu, cpu]}
      - {matrix.kernel: cudnn, backend: [rocm, xpu, cpu]}
      - {matrix.kernel: onednn, backend: [rocm, cuda, cpu]}

  - include: libraries/matmul.yaml
    matrix: {blas: [standard, lt]}
    vars: inherit
    with: {blas: "${{ matrix.blas }}"}
    unless: {matrix.blas: lt, backend: [xpu, cpu]}

  - {include: libraries/composable-kernel.yaml, vars: inherit, when: {backend: rocm}}
  - {include: libraries/conv.yaml, vars: inherit}
  - {include: libraries/norm.yaml, vars: inherit}
  - {include: libraries/copy.yaml, vars: inherit}
  - {include: libraries/rnn.yaml, vars: inherit}
  - {include: libraries/reduce.yaml, vars: inherit}
  - {include: libraries/softmax.yaml, vars: inherit}
  - {include: libraries/sort.yaml, vars: inherit}
  - {include: libraries/pool.yaml, vars: inherit}
  - {include: libraries/index.yaml, vars: inherit}
  - {include: libraries/linalg.yaml, vars: inherit}
  - {include: libraries/fft.yaml, vars: inherit}
  - {include: libraries/random.yaml, vars: inherit}
  - {include: libraries/train.yaml, vars: inherit}
