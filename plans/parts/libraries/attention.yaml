# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Attention, through one of torch's kernels.
vars: {kernel: flash, effort: 1, seed: 0, accept: none}

choices:
  kernel: [flash, efficient, cudnn, onednn, math]

let:
  library:
    cases:
      - {when: {vars.kernel: math}, value: attention from torch's own operators}
      - {when: {vars.kernel: cudnn}, value: cuDNN}
      - {when: {vars.kernel: onednn}, value: oneDNN}
      - {when: {backend: rocm}, value: AOTriton}
      - {value: "torch's ${{ vars.kernel }} attention"}
  workarounds:
    cases:
      - {when: {vars.kernel: math}, value: []}
      - {when: {vars.kernel: cudnn}, value: [no-cudnn-attention, math-attention]}
      - {value: [math-attention]}
  # Of a case that a kernel does not take, it says only that. So each gets few such cases.
  dtypes:
    cases:
      - {when: {vars.kernel: [flash, cudnn], backend: [cuda, xpu]}, value: [float16, bfloat16]}
      - {value: [float32, float16, bfloat16]}
  masks:
    cases:
      - {when: {vars.kernel: flash, backend: [cuda, rocm, xpu]}, value: [none, causal]}
      - {value: [none, causal, boolean, additive]}
  groups:
    cases: [{when: {vars.kernel: efficient}, value: [1]}, {value: [1, 3]}]
  head:
    cases:
      - {when: {vars.kernel: cudnn}, value: {max: 128, multiple_of: 8}}
      - {when: {vars.kernel: efficient}, value: {max: 512, multiple_of: 8}}
      - {when: {vars.kernel: flash, backend: cuda}, value: {max: 256}}
      - {value: {max: 512}}
  shapes:
    cases:
      - {when: {vars.kernel: math}, value: 8}
      - {when: {vars.kernel: efficient}, value: 16}
      - {when: {vars.kernel: flash}, value: 32}
      - {value: 24}
  # cuDNN compiles a kernel for each new shape.
  huge:
    cases: [{when: {vars.kernel: cudnn}, value: 0}, {value: 2}]
  processes:
    cases: [{when: {vars.kernel: cudnn}, value: 3}, {value: 1}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

steps:
  - id: attention-sdpa
    library:
      <<: *search
      name: ${{ vars.library }}
      file: attention.py
      code: choose_kernel("${{ vars.kernel }}", "${{ backend }}")
      workarounds: ${{ vars.workarounds }}
      processes: ${{ vars.processes }}
      operators:
        - &attention
          name: scaled_dot_product_attention
          call: attention(q, k, v, mask, bias)
          sizes:
            keys: {max: 8192}
            queries: {max: 4096}
            head: ${{ vars.head }}
            batch: {max: 65535, repeats: true}   # the most that the fused kernels launch
            heads: {max: 8}
          choices: {mask: "${{ vars.masks }}", group: "${{ vars.groups }}"}
          args:
            q: [batch, heads * group, queries, head]
            k: [batch, heads, keys, head]
            v: [batch, heads, keys, head]
            bias: {shape: [1, 1, queries, keys], fill: "torch.randn(queries, keys)"}
          cost: batch * heads * group * queries * keys * (1 + head // 64)
          dtypes: ${{ vars.dtypes }}
          shapes: ${{ vars.shapes }}
          huge: ${{ vars.huge }}
          vary: all
          layouts: heads-last
          slack: 2
          backward: true

        - <<: *attention   # as models have it
          sizes: {keys: 1100, queries: 1100, batch: 1, heads: 1}
          choices: {mask: [none, causal], head: [64, 128], group: [1]}
          shapes: 2
          repeat: 1
