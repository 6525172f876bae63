# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Convolutions, with their gradients. Each value is a sum of about 20, and Winograd's algorithms lose some of its digits.
let:
  types:
    - {name: float32, rtol: 1.0e-3, atol: 0.02}
    - {name: float16, rtol: 1.0e-2, atol: 0.5}
    - {name: bfloat16, rtol: 3.0e-2, atol: 1.5}
  library:
    cases: [{when: {backend: rocm}, value: MIOpen}, {when: {backend: cuda}, value: cuDNN}, {value: oneDNN}]
  workaround:
    cases:
      - {when: {backend: [rocm, cuda]}, value: "`torch.backends.cudnn.enabled = False` goes round it, at a cost in time."}
      - {value: Try another release of torch.}

x-library: &library
  name: ${{ vars.library }}
  hint: Report it against ${{ vars.library }}. ${{ vars.workaround }}

x-float32: &float32 {rtol: 1.0e-3, atol: 0.02, backward: true}

steps:
  - id: conv-2d
    <<: *library
    matrix: {dtype: "${{ vars.types }}", layout: [contiguous_format, channels_last]}
    function:
      call: torch.nn.functional.conv2d(x.to(memory_format=torch.${{ matrix.layout }}), weight, bias, padding=1)
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: x, shape: [2, 16, 17, 19], fill: randn}
        - {name: weight, shape: [32, 16, 3, 3], fill: randn}
        - {name: bias, shape: [32], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      atol: ${{ matrix.dtype.atol }}
      backward: true
      vary: false
      sanitize: false

  - id: conv-3d
    <<: *library
    matrix: {dtype: "${{ vars.types }}"}
    function:
      call: torch.nn.functional.conv3d(x, weight, padding=1)
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: x, shape: [1, 8, 5, 9, 11], fill: randn}
        - {name: weight, shape: [16, 8, 3, 3, 3], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      atol: ${{ matrix.dtype.atol }}
      backward: true
      vary: false
      sanitize: false

  - id: conv-1d
    <<: *library
    function:
      <<: *float32
      call: torch.nn.functional.conv1d(x, weight, dilation=2)
      args:
        - {name: x, shape: [2, 32, 301], fill: randn}
        - {name: weight, shape: [48, 32, 5], fill: randn}
      vary: false
      sanitize: false

  - id: conv-grouped
    <<: *library
    function:
      <<: *float32
      call: torch.nn.functional.conv2d(x, weight, stride=2, groups=4)
      args:
        - {name: x, shape: [2, 32, 33, 35], fill: randn}
        - {name: weight, shape: [32, 8, 3, 3], fill: randn}
      vary: false
      sanitize: false

  - id: conv-transposed
    <<: *library
    function:
      <<: *float32
      call: torch.nn.functional.conv_transpose2d(x, weight, stride=2, padding=1)
      args:
        - {name: x, shape: [2, 32, 15, 17], fill: randn}
        - {name: weight, shape: [32, 16, 4, 4], fill: randn}
      vary: false
      sanitize: false
