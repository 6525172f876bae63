# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Attention, through one of torch's kernels.
vars:
  kernel: flash

let:
  library:
    cases:
      - {when: {vars.kernel: math}, value: attention from torch's own operators}
      - {when: {vars.kernel: cudnn}, value: cuDNN}
      - {when: {vars.kernel: onednn}, value: oneDNN}
      - {when: {backend: rocm}, value: AOTriton}
      - {value: "torch's ${{ vars.kernel }} attention"}
  workaround:
    cases:
      - {when: {vars.kernel: math}, value: "It is made of products and a softmax, so look at `matmul` and `reduce` first."}
      - {value: "`with torch.nn.attention.sdpa_kernel(SDPBackend.MATH):` goes round it, at a cost in time and memory."}

choices:
  kernel: [flash, efficient, cudnn, onednn, math]

x-library: &library
  name: ${{ vars.library }}
  hint: Report it against ${{ vars.library }}. ${{ vars.workaround }}

x-source: &source
  file: attention.py
  code: choose_kernel("${{ vars.kernel }}", "${{ backend }}")

steps:
  - id: attention-causal
    <<: *library
    matrix: {dtype: [{name: float16, rtol: 4.0e-3}, {name: bfloat16, rtol: 3.0e-2}]}
    function:
      <<: *source
      call: attention(q, k, v, is_causal=True)
      dtype: ${{ matrix.dtype.name }}
      args:
        - {name: q, shape: [2, 4, 257, 64], fill: randn}
        - {name: k, shape: [2, 4, 257, 64], fill: randn}
        - {name: v, shape: [2, 4, 257, 64], fill: randn}
      rtol: ${{ matrix.dtype.rtol }}
      backward: true
      vary: false
      sanitize: false

  - id: attention-head-size
    <<: *library
    matrix: {head: [59, 128, 512]}
    function:
      <<: *source
      call: attention(q, k, v)
      dtype: float16
      args:
        - {name: q, shape: [1, 2, 192, "${{ matrix.head }}"], fill: randn}
        - {name: k, shape: [1, 2, 192, "${{ matrix.head }}"], fill: randn}
        - {name: v, shape: [1, 2, 192, "${{ matrix.head }}"], fill: randn}
      rtol: 4.0e-3
      atol: 4.0e-3
      backward: true
      vary: false
      sanitize: false

  - id: attention-mask
    <<: *library
    function:
      <<: *source
      call: attention(q, k, v, attn_mask=mask)
      dtype: float16
      args:
        - {name: q, shape: [2, 4, 128, 64], fill: randn}
        - {name: k, shape: [2, 4, 200, 64], fill: randn}
        - {name: v, shape: [2, 4, 200, 64], fill: randn}
        - {name: mask, shape: [2, 1, 128, 200], dtype: bool, fill: rand}
      rtol: 4.0e-3
      atol: 4.0e-3
      backward: true
      vary: false
      sanitize: false

  - id: attention-grouped
    <<: *library
    function:
      <<: *source
      call: attention(q, k, v, enable_gqa=True)
      dtype: bfloat16
      args:
        - {name: q, shape: [1, 8, 64, 128], fill: randn}
        - {name: k, shape: [1, 2, 1024, 128], fill: randn}
        - {name: v, shape: [1, 2, 1024, 128], fill: randn}
      rtol: 3.0e-2
      atol: 5.0e-3
      vary: false
      sanitize: false

  # A NaN in what the forward pass keeps for the backward one has shown in only half of the calls.
  - id: attention-float32
    <<: *library
    function:
      <<: *source
      call: attention(q, k, v, is_causal=True)
      args:
        - {name: q, shape: [1, 4, 130, 80], fill: randn}
        - {name: k, shape: [1, 4, 130, 80], fill: randn}
        - {name: v, shape: [1, 4, 130, 80], fill: randn}
      rtol: 1.0e-3
      atol: 1.0e-3
      backward: true
      repeat: 8
      vary: false
      sanitize: false
