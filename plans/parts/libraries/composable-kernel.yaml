# yaml-language-server: $schema=../../../schemas/plan.schema.json
# ROCm's other backend for products and attention. torch uses it only when asked, and only on Instinct cards.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

steps:
  - id: matmul-ck
    library:
      <<: *search
      name: Composable Kernel
      code: |
        from contextlib import suppress
        from unittest import SkipTest
        with suppress(RuntimeError):
            torch.backends.cuda.preferred_blas_library("ck")
        if torch.backends.cuda.preferred_blas_library().name != "Ck":
            raise SkipTest("this torch has no Composable Kernel products for this GPU")
      workarounds: [hipblaslt, rocblas]
      operators:
        - name: mm
          call: a @ b.T
          sizes: {k: {max: 2**14, multiple_of: 8}, m: {max: 2**16, repeats: true}, n: {max: 2**14, multiple_of: 8}}
          args: {a: [m, k], b: [n, k]}
          cost: m * n + m * n * k // 256
          dtypes: [float16, bfloat16]

  - id: attention-ck
    when: {gpu.arch: "gfx9*"}
    library:
      <<: *search
      name: Composable Kernel
      file: attention.py
      code: |
        from contextlib import suppress
        with suppress(RuntimeError):
            torch.backends.cuda.preferred_rocm_fa_library("ck")
        if torch.backends.cuda.preferred_rocm_fa_library().name != "Ck":
            raise SkipTest("this torch has no Composable Kernel attention for this GPU")
        choose_kernel("flash", "rocm")
      workarounds: math-attention
      operators:
        - name: scaled_dot_product_attention
          call: attention(q, k, v, mask, None)
          sizes: {length: {max: 1024}, head: {max: 256, multiple_of: 8}, batch: {max: 2**12, repeats: true}}
          choices: {mask: [none, causal]}
          args: {q: [batch, 2, length, head], k: [batch, 2, length, head], v: [batch, 2, length, head]}
          cost: 2 * batch * length * length
          dtypes: [float16, bfloat16]
          vary: all
          layouts: heads-last
          backward: true
