# Whole programs, in the manner of three public collections. On any backend, every check that runs must pass.
checks:
  - id: sample-template-in-a-namespace
    unless: {backend: rocm}
    kernel:
      file: sources/samples/rowStatistics.cu
      include_dirs: sources/samples/common
      name: "rows::sum<float, 16>"
      args: [{name: x, shape: [5, 333], fill: randn}, {name: sums, shape: [5]}, {name: width, value: 333}]
      block: [128]
      grid: [5]
      shared_mem: 32
      equals: {sums: "x.sum(1)"}

  - id: sample-static-kernel-with-tiles
    unless: {backend: rocm}
    kernel:
      file: sources/samples/rowStatistics.cu
      include_dirs: sources/samples/common
      name: tileStatistics
      args: [{name: x, shape: [16, 8], dtype: int32, fill: randn}, {name: out, shape: [16, 8, 4], dtype: int32}]
      block: [64]
      grid: [2]
      equals:
        out: >-
          torch.stack(torch.broadcast_tensors((x.amax(1) - x.amin(1))[:, None], torch.full_like(x, 8), x.cumsum(1) - x,
          ((x > 0) * 2 ** torch.arange(8, device=x.device)).sum(1, keepdim=True)), 2)

  - id: example-shuffles
    unless: {backend: cuda}
    kernel:
      file: sources/examples/main.hip
      include_dirs: sources/examples/common
      name: "block_sum_kernel<256>"
      args:
        - {name: x, shape: [3, 256], fill: randn}
        - {name: sums, shape: [3]}
        - {name: positives, shape: [3], dtype: int32}
      block: [256]
      grid: [3]
      equals: {sums: "x.sum(1)", positives: "(x > 0).sum(1)"}

  - id: example-groups
    unless: {backend: cuda}
    kernel:
      file: sources/examples/main.hip
      include_dirs: sources/examples/common
      name: reverse_kernel
      args: [{name: x, shape: [8, 16], fill: randn}]
      block: [128]
      grid: [1]
      shared_mem: 512
      equals: {x: "x.flip(0)"}

  - id: training-bfloat16
    unless: {backend: rocm}
    kernel:
      file: sources/training/rmsnorm_forward.cu
      flags: [-O3, --use_fast_math, -DUSE_BF16, -lcublas]
      name: rmsnorm_forward_kernel
      args:
        - {name: out, shape: [8, 768], dtype: bfloat16}
        - {name: x, shape: [8, 768], dtype: bfloat16, fill: randn}
        - {name: weight, shape: [768], dtype: bfloat16, fill: randn}
        - {name: channels, value: 768}
      block: [32, 4]
      grid: [2]
      equals: {out: "x * (x.square().mean(1, keepdim=True) + 1e-5).rsqrt() * weight"}

  - id: training-8-bit-floats
    unless: {backend: rocm}
    kernel:
      file: sources/training/quantize.cu
      name: quantize_kernel
      args:
        - {name: x, shape: [4096], fill: "torch.randn(4096) * torch.logspace(-7, 5, 4096)"}
        - {name: e4m3, shape: [4096]}
        - {name: e5m2, shape: [4096]}
      block: [256]
      grid: [16]
      rtol: 0
      atol: 0
      equals:
        e4m3: "x.float().clamp(-448, 448).to(torch.float8_e4m3fn).float()"
        e5m2: "x.float().clamp(-57344, 57344).to(torch.float8_e5m2).float()"
