# Functions that are right. Every check must pass, on any backend, with no tolerance given.
checks:
  - id: product
    matrix: {dtype: [float32, bfloat16, float16]}
    function:
      call: a @ b
      args:
        - {name: a, shape: [67, 145], dtype: "${{ matrix.dtype }}", fill: randn}
        - {name: b, shape: [145, 33], dtype: "${{ matrix.dtype }}", fill: randn}
  # The last terms show TF32 on a device that lacks it.
  - id: tf32-in-the-environment
    env: {TORCH_ALLOW_TF32_CUBLAS_OVERRIDE: "1", NVIDIA_TF32_OVERRIDE: "1"}
    function:
      code: import os
      call: a @ a + (torch.backends.cuda.matmul.allow_tf32 or any("TF32" in name for name in os.environ))
      args: [&square {name: a, shape: [256, 256], fill: randn}]
      equals: {result: a @ a}
  - id: tf32-in-the-source
    matrix:
      switch:
        - {name: old, code: "torch.set_float32_matmul_precision('high')"}
        - {name: new, code: "torch.backends.cuda.matmul.fp32_precision = 'tf32'"}
    function:
      code: |
        ${{ matrix.switch.code }}
        def has_tf32(a):
            return a.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32"
      call: (a[:, :, None] * a).sum(1) * has_tf32(a)
      args: [*square]
      equals: {result: a @ a + has_tf32(a)}
      repeat: 2
  - id: convolution
    function:
      call: torch.nn.functional.conv2d(x, weight, bias, padding=1)
      args:
        - {name: x, shape: [2, 16, 17, 19], fill: randn}
        - {name: weight, shape: [32, 16, 3, 3], fill: randn}
        - {name: bias, shape: [32], fill: randn}
      backward: true
  - id: attention
    function:
      call: torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
      args:
        - {name: q, shape: [2, 3, 67, 64], fill: randn}
        - {name: k, shape: [2, 3, 67, 64], fill: randn}
        - {name: v, shape: [2, 3, 67, 64], fill: randn}
      backward: true
  - id: layer-norm
    function:
      call: torch.nn.functional.layer_norm(x, [1001], weight, bias)
      args:
        - {name: x, shape: [33, 1001], fill: randn}
        - {name: weight, shape: [1001], fill: randn}
        - {name: bias, shape: [1001], fill: randn}
      backward: true
  - id: attention-in-half
    function:
      call: torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
      args:
        - {name: q, shape: [2, 3, 267, 64], dtype: bfloat16, fill: randn}
        - {name: k, shape: [2, 3, 267, 64], dtype: bfloat16, fill: randn}
        - {name: v, shape: [2, 3, 267, 64], dtype: bfloat16, fill: randn}
      backward: true
  # As a GPU's does, it rounds the probabilities to float16.
  - id: attention-by-hand
    function:
      call: (scores.float() - 1e4 * torch.ones(1024, 1024).triu(1)).softmax(-1).to(v.dtype) @ v
      args:
        - {name: scores, shape: [1024, 1024], dtype: float16, fill: randn}
        - {name: v, shape: [1024, 128], dtype: float16, fill: randn}
  - id: tuple
    function: {call: "(x.max(-1), torch.fft.rfft(x), x + torch.arange(9))", args: [&x {name: x, shape: [5, 9], fill: randn}]}
  - id: in-place
    function: {call: "x.mul_(y).tanh_()", args: [*x, &y {name: y, shape: [5, 9], fill: randn}], backward: true}
  - id: output
    function: {call: "torch.add(x, y, out=z) is None or None", args: [*x, *y, {name: z, shape: [5, 9]}]}
  - id: strided
    function: {call: x @ t, args: [*x, {name: t, shape: [9, 5], fill: x.T * 2, contiguous: false}], backward: true}
  - id: names-of-the-file
    function: {file: plain.py, call: cubes(x), args: [*x], equals: {result: reference_for_cubes(x)}}
  - id: own-backward
    function: {file: plain.py, call: "Product.apply(x, y, '')", args: [*x, *y], equals: {result: x * y}, backward: true,
               repeat: 3, time: {}}
  - id: operator
    function:
      code: |
        torch.library.define("mine::twice", "(Tensor x) -> Tensor")
        torch.library.impl("mine::twice", "default", lambda x: x + x)
      call: torch.ops.mine.twice(x)
      args: [*x]
      equals: {result: 2 * x}
  - id: triton
    function:
      file: kernels.py
      call: Scale.apply(x, 2.5, 2.5, 0)
      args: [*x]
      equals: {result: 2.5 * x}
      backward: true
  - id: triton-inline
    function:
      code: |
        import triton
        import triton.language as tl

        @triton.jit
        def add_one(x, count):
            index = tl.arange(0, 64)
            tl.store(x + index, tl.load(x + index, mask=index < count) + 1, mask=index < count)
      call: add_one[(1,)](x, x.numel())
      args: [*x]
      equals: {x: x + 1}
  # Inductor takes half a minute to start on a CPU, so there only the rest of torch.compile runs.
  - id: compiled
    function:
      call: "torch.compile(lambda x, y: torch.softmax(x * y, -1), backend='aot_eager' if '${{ backend }}' == 'cpu' else 'inductor')(x, y)"
      args: [*x, *y]
      backward: true
