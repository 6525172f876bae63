# yaml-language-server: $schema=../../../schemas/plan.schema.json
# ROCm's other backend for products and attention. torch uses it only when asked, and only on Instinct cards.
x-library: &library
  name: Composable Kernel
  hint: Report it against Composable Kernel. torch's default backends do not use it.

steps:
  - id: matmul-ck
    <<: *library
    matrix: {dtype: [float16, bfloat16]}
    function:
      code: |
        from contextlib import suppress
        from unittest import SkipTest
        with suppress(RuntimeError):
            torch.backends.cuda.preferred_blas_library("ck")
        if torch.backends.cuda.preferred_blas_library().name != "Ck":
            raise SkipTest("this torch has no Composable Kernel products for this GPU")
      call: a @ b.T
      dtype: ${{ matrix.dtype }}
      args:
        - {name: a, shape: [512, 1024], fill: randn}
        - {name: b, shape: [256, 1024], fill: randn}
      rtol: 3.0e-2
      vary: false
      sanitize: false

  - id: attention-ck
    <<: *library
    when: {gpu.arch: "gfx9*"}
    matrix: {dtype: [float16, bfloat16]}
    function:
      code: |
        from contextlib import suppress
        from unittest import SkipTest
        from torch.nn.attention import SDPBackend, sdpa_kernel
        with suppress(RuntimeError):
            torch.backends.cuda.preferred_rocm_fa_library("ck")
        if torch.backends.cuda.preferred_rocm_fa_library().name != "Ck":
            raise SkipTest("this torch has no Composable Kernel attention for this GPU")
        def attention(q, k, v):
            with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
                return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
      call: attention(q, k, v)
      dtype: ${{ matrix.dtype }}
      args:
        - {name: q, shape: [2, 4, 256, 64], fill: randn}
        - {name: k, shape: [2, 4, 256, 64], fill: randn}
        - {name: v, shape: [2, 4, 256, 64], fill: randn}
      rtol: 3.0e-2
      backward: true
      vary: false
      sanitize: false
