name: right-kernels
description: Right kernels, each with the one check that its author would write

checks:
  - id: bias-gelu-cuda
    kernel:
      file: bias_gelu.cu
      name: bias_gelu
      dtype: float16
      args:
        - {name: x, shape: [13, 333], fill: randn}
        - {name: bias, shape: [333], fill: randn}
        - {name: out, shape: [13, 333]}
        - {name: rows, value: 13}
        - {name: cols, value: 333}
      block: [256]
      grid: [17]
      equals: {out: "torch.nn.functional.gelu(x + bias, approximate='tanh')"}

  - id: softmax-cuda
    kernel:
      file: softmax.cu
      name: softmax
      args:
        - {name: x, shape: [13, 333], fill: randn}
        - {name: out, shape: [13, 333]}
        - {name: cols, value: 333}
      block: [128]
      grid: [13]
      equals: {out: "torch.softmax(x, -1)"}

  - id: layer-norm-cuda
    kernel:
      file: layer_norm.cu
      name: layer_norm
      args:
        - {name: x, shape: [13, 333], fill: randn}
        - {name: weight, shape: [333], fill: randn}
        - {name: bias, shape: [333], fill: randn}
        - {name: out, shape: [13, 333]}
        - {name: rows, value: 13}
        - {name: cols, value: 333}
        - {name: eps, value: 1.0e-5}
      block: [32, 4]
      grid: [4]
      equals: {out: "torch.nn.functional.layer_norm(x, [cols], weight, bias, eps)"}

  - id: rms-norm-cuda
    kernel:
      file: rms_norm.cu
      name: rms_norm
      dtype: bfloat16
      args:
        - {name: x, shape: [13, 777], fill: randn}
        - {name: weight, shape: [777], fill: randn}
        - {name: out, shape: [13, 777]}
        - {name: cols, value: 777}
        - {name: eps, value: 1.0e-6}
      block: [128]
      grid: [13]
      equals: {out: "torch.nn.functional.rms_norm(x, [cols], weight, eps)"}

  - id: dot-cuda
    kernel:
      file: dot.cu
      name: dot
      args:
        - {name: a, shape: [5003], fill: randn}
        - {name: b, shape: [5003], fill: randn}
        - {name: total, shape: [1], fill: zeros}
        - {name: n, value: 5003}
      block: [128]
      grid: [6]
      equals: {total: "total + a @ b"}

  - id: histogram-cuda
    kernel:
      file: histogram.cu
      name: histogram
      dtype: int32
      args:
        - {name: values, shape: [5003], fill: "torch.randint(0, 100, [5003])"}
        - {name: counts, shape: [100], fill: zeros}
        - {name: n, value: 5003}
      block: [128]
      grid: [6]
      equals: {counts: "counts + torch.bincount(values, minlength=100).int()"}

  - id: scan-cuda
    kernel:
      file: scan.cu
      name: scan
      args:
        - {name: x, shape: [7, 333], fill: randn}
        - {name: out, shape: [7, 333]}
        - {name: cols, value: 333}
      block: [128]
      grid: [7]
      equals: {out: "x.cumsum(-1)"}

  - id: matmul-cuda
    kernel:
      file: matmul.cu
      name: matmul
      args:
        - {name: a, shape: [35, 45], fill: randn}
        - {name: b, shape: [45, 21], fill: randn}
        - {name: c, shape: [35, 21]}
        - {name: m, value: 35}
        - {name: n, value: 21}
        - {name: k, value: 45}
      block: [16, 16]
      grid: [2, 3]
      equals: {c: "a @ b"}

  - id: transpose-cuda
    kernel:
      file: transpose.cu
      name: transpose
      dtype: float16
      args:
        - {name: x, shape: [67, 45], fill: randn}
        - {name: out, shape: [45, 67]}
        - {name: rows, value: 67}
        - {name: cols, value: 45}
      block: [32, 8]
      grid: [2, 3]
      equals: {out: "x.T"}

  - id: conv2d-cuda
    kernel:
      file: conv2d.cu
      name: conv2d
      args:
        - {name: x, shape: [3, 19, 27], fill: randn}
        - {name: weight, shape: [3, 1, 3, 3], fill: randn}
        - {name: out, shape: [3, 19, 27]}
        - {name: height, value: 19}
        - {name: width, value: 27}
      block: [16, 8]
      grid: [2, 3, 3]
      equals: {out: "torch.nn.functional.conv2d(x, weight, padding=1, groups=3)"}

  - id: max-pool-cuda
    kernel:
      file: max_pool.cu
      name: max_pool
      dtype: bfloat16
      args:
        - {name: x, shape: [3, 19, 27], fill: randn}
        - {name: out, shape: [3, 10, 14]}
        - {name: channels, value: 3}
        - {name: height, value: 19}
        - {name: width, value: 27}
      block: [128]
      grid: [4]
      equals: {out: "torch.nn.functional.max_pool2d(x, 3, stride=2, padding=1)"}

  - id: adamw-cuda
    kernel:
      file: adamw.cu
      name: adamw
      args:
        - {name: p, shape: [1003], fill: randn}
        - {name: g, shape: [1003], fill: randn}
        - {name: m, shape: [1003], fill: randn}
        - {name: v, shape: [1003], fill: "torch.rand(1003)"}  # a mean of squares is never negative
        - {name: n, value: 1003}
        - {name: step, value: 100}
        - {name: lr, value: 0.01}
        - {name: beta1, value: 0.9}
        - {name: beta2, value: 0.99}
        - {name: eps, value: 1.0e-8}
        - {name: decay, value: 0.1}
      block: [256]
      grid: [4]
      equals:
        m: beta1 * m + (1 - beta1) * g
        v: beta2 * v + (1 - beta2) * g * g
        p: >-
          p * (1 - lr * decay) - lr / (1 - beta1**step) * (beta1 * m + (1 - beta1) * g)
          / ((beta2 * v + (1 - beta2) * g * g).sqrt() / math.sqrt(1 - beta2**step) + eps)

  - id: quantize-cuda
    kernel:
      file: quantize.cu
      name: quantize
      args:
        - {name: x, shape: [1003], dtype: bfloat16, fill: randn}
        - {name: out, shape: [1003], dtype: int8}
        - {name: n, value: 1003}
        - {name: scale, value: 0.03125}
        - {name: zero_point, value: 3}
      block: [256]
      grid: [4]
      equals: {out: "((x / scale).round() + zero_point).clamp(-128, 127).to(torch.int8)"}

  - id: swiglu-triton
    function:
      file: swiglu.py
      call: SwiGlu.apply(gate, up)
      args:
        - {name: gate, shape: [13, 333], fill: randn}
        - {name: up, shape: [13, 333], fill: randn}
      equals: {result: "torch.nn.functional.silu(gate) * up"}
      backward: true

  - id: softmax-triton
    function:
      file: softmax.py
      call: Softmax.apply(x)
      args: [{name: x, shape: [13, 333], fill: randn}]
      equals: {result: "torch.softmax(x, -1)"}
      backward: true

  - id: logsumexp-triton
    function:
      file: logsumexp.py
      call: logsumexp(x)
      args: [{name: x, shape: [7, 777], fill: randn}]
      equals: {result: "torch.logsumexp(x, -1)"}

  - id: cross-entropy-triton
    function:
      file: cross_entropy.py
      call: CrossEntropy.apply(logits, target)
      args:
        - {name: logits, shape: [13, 333], fill: randn}
        - {name: target, shape: [13], dtype: int64, fill: "torch.randint(0, 333, [13])"}
      equals: {result: "torch.nn.functional.cross_entropy(logits, target, reduction='none')"}
      backward: true

  - id: layer-norm-triton
    function:
      file: layer_norm.py
      call: LayerNorm.apply(x, weight, bias, 1e-5)
      dtype: float16
      args:
        - {name: x, shape: [13, 333], fill: randn}
        - {name: weight, shape: [333], fill: randn}
        - {name: bias, shape: [333], fill: randn}
      equals: {result: "torch.nn.functional.layer_norm(x, [333], weight, bias, 1e-5)"}
      backward: true

  - id: rms-norm-triton
    function:
      file: rms_norm.py
      call: torch.ops.kernels.rms_norm(x, weight, 1e-6)
      dtype: float16
      args:
        - {name: x, shape: [13, 777], fill: randn}
        - {name: weight, shape: [777], fill: randn}
      equals: {result: "torch.nn.functional.rms_norm(x, [777], weight, 1e-6)"}

  - id: matmul-triton
    function:
      file: matmul.py
      call: matmul(a, b)
      dtype: float16
      args:
        - {name: a, shape: [67, 83], fill: randn}
        - {name: b, shape: [83, 45], fill: randn}
      equals: {result: "a @ b"}

  - id: attention-triton
    function:
      file: attention.py
      call: attention(q, k, v)
      dtype: float16
      args:
        - {name: q, shape: [2, 77, 32], fill: randn}
        - {name: k, shape: [2, 77, 32], fill: randn}
        - {name: v, shape: [2, 77, 32], fill: randn}
      equals: {result: "torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)"}

  - id: rope-triton
    function:
      file: rope.py
      call: rope(x, cos, sin)
      args:
        - {name: x, shape: [13, 3, 40], fill: randn}
        - {name: cos, shape: [13, 1, 20], fill: "torch.outer(torch.arange(13), 0.63 ** torch.arange(20)).cos()[:, None]"}
        - {name: sin, shape: [13, 1, 20], fill: "torch.outer(torch.arange(13), 0.63 ** torch.arange(20)).sin()[:, None]"}
      equals:
        result: torch.cat([x[..., :20] * cos - x[..., 20:] * sin, x[..., 20:] * cos + x[..., :20] * sin], -1)

  - id: column-mean-triton
    function:
      file: column_mean.py
      call: column_mean(x)
      dtype: float16
      args: [{name: x, shape: [333, 45], fill: randn}]
      equals: {result: "x.mean(0)"}

  - id: dequantize-triton
    function:
      file: dequantize.py
      call: dequantize(packed, scales)
      args:
        - {name: packed, shape: [37, 16], dtype: uint8, fill: "torch.randint(0, 256, [37, 16])"}
        - {name: scales, shape: [37, 1], dtype: float16, fill: rand}
      equals: {result: "(torch.stack([packed & 15, packed >> 4], -1).flatten(1).int() - 8) * scales"}
