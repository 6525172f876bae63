# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Sums, scans and sorts, at sizes that take several blocks.
vars:
  types: [{name: float32, rtol: 1.0e-4}]

let:
  library:
    cases:
      - {when: {backend: rocm}, value: rocPRIM}
      - {when: {backend: cuda}, value: CUB}
      - {value: torch's own kernels}

x-torch: &torch
  name: torch's own kernels
  hint: Report it against torch. Try another release of it.

steps:
  - id: reduce-plain
    <<: *torch
    matrix:
      of:
        - {name: sum, call: "x.sum(), x.sum(0), x.sum(1)"}
        - {name: variance, call: "torch.var_mean(x, 1)"}
        - {name: extremes, call: "x.amax(0), x.amin(1)"}
    function:
      call: ${{ matrix.of.call }}
      args: [{name: x, shape: [1021, 2053], fill: rand}]
      rtol: 1.0e-4
      vary: false
      sanitize: false

  - id: reduce-softmax
    <<: *torch
    matrix: {dtype: "${{ vars.types }}"}
    function:
      call: torch.log_softmax(x, -1)
      args: [{name: x, shape: [17, 32003], dtype: "${{ matrix.dtype.name }}", fill: randn}]
      rtol: ${{ matrix.dtype.rtol }}
      backward: true
      vary: false
      sanitize: false

  - id: reduce-ordered
    name: ${{ vars.library }}
    hint: Report it against ${{ vars.library }}. Try another release of torch.
    matrix:
      of:
        - {name: cumsum, call: "x.cumsum(0)"}
        - {name: sort, call: "torch.sort(x, stable=True)"}
        - {name: topk, call: "x.topk(1000).values"}
    function:
      call: ${{ matrix.of.call }}
      args: [{name: x, shape: [300007], fill: rand}]
      rtol: 1.0e-4
      vary: false
      sanitize: false
