# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Normalisation, with its gradients. MIOpen compiles its kernels for batch and instance norm when they are first used.
vars:
  types: [{name: float32, rtol: 1.0e-4}]

let:
  library:
    cases:
      - {when: {backend: rocm}, value: MIOpen}
      - {when: {backend: cuda}, value: cuDNN}
      - {value: torch's own kernels}
  workaround:
    cases:
      - {when: {backend: [rocm, cuda]}, value: "`torch.backends.cudnn.enabled = False` takes torch's own kernels."}
      - {value: Try another release of torch.}

x-library: &library
  name: ${{ vars.library }}
  hint: Report it against ${{ vars.library }}. ${{ vars.workaround }}

x-torch: &torch
  name: torch's own kernels
  hint: Report it against torch. Try another release of it.

steps:
  # The weights stay in float32, as under autocast. Only so do the half types reach the library.
  - id: norm-batch
    <<: *library
    matrix: {dtype: [{name: float32, atol: 1.0e-3}, {name: float16, atol: 3.0e-2}, {name: bfloat16, atol: 0.2}]}
    function:
      call: torch.nn.functional.batch_norm(x, None, None, weight, bias, training=True)
      args:
        - {name: x, shape: [4, 16, 9, 11], dtype: "${{ matrix.dtype.name }}", fill: "3 * torch.randn(4, 16, 9, 11) + 1"}
        - {name: weight, shape: [16], fill: randn}
        - {name: bias, shape: [16], fill: randn}
      rtol: 1.0e-2
      atol: ${{ matrix.dtype.atol }}
      backward: true
      vary: false
      sanitize: false

  - id: norm-instance
    <<: *library
    function:
      call: torch.nn.functional.instance_norm(x, weight=weight, bias=bias)
      args:
        - {name: x, shape: [4, 16, 9, 11], fill: randn}
        - {name: weight, shape: [16], fill: randn}
        - {name: bias, shape: [16], fill: randn}
      atol: 1.0e-3
      backward: true
      vary: false
      sanitize: false

  - id: norm-layer
    <<: *torch
    matrix: {dtype: "${{ vars.types }}"}
    function:
      call: torch.nn.functional.layer_norm(x, [1001], weight, bias)
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: x, shape: [33, 1001], fill: randn}
        - {name: weight, shape: [1001], fill: randn}
        - {name: bias, shape: [1001], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      backward: true
      vary: false
      sanitize: false

  - id: norm-group
    <<: *torch
    function:
      call: torch.nn.functional.group_norm(x, 4, weight, bias)
      args:
        - {name: x, shape: [4, 16, 9, 11], fill: randn}
        - {name: weight, shape: [16], fill: randn}
        - {name: bias, shape: [16], fill: randn}
      atol: 1.0e-3
      backward: true
      vary: false
      sanitize: false
