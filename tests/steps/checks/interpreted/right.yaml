checks:
  - id: narrow-arithmetic
    matrix: {dtype: [bfloat16, float16]}
    function:
      file: arithmetic.py
      call: rows(narrow_arithmetic, 6, x, y)
      dtype: ${{ matrix.dtype }}
      args: [{name: x, shape: [64], fill: randn}, {name: y, shape: [64], fill: randn}]
      equals:
        result: >-
          torch.stack([x + y, -3 * x, x.where(x < y, 0.5), x * y + x, x.sum().expand(64), torch.arange(64) - 9])
          .to(torch.${{ matrix.dtype }})
      rtol: 0
      atol: 0
  - id: narrow-dot
    function:
      file: arithmetic.py
      call: rows(narrow_dot, 1, x, dtype=torch.float32).view(16, 16)
      args: [{name: x, shape: [16, 16], dtype: bfloat16, fill: randn}]
      equals: {result: x @ x}
  - id: casts
    function:
      file: arithmetic.py
      call: rows(casts, 5, x)
      args: [{name: x, shape: [4096], fill: randn}]
      equals: {result: cast_by_torch(x)}
      rtol: 0
      atol: 0
  - id: narrow-atomics
    function:
      file: arithmetic.py
      call: tally[(1,)](sums, x, 16)
      dtype: bfloat16
      args: [{name: sums, shape: [4], fill: ones}, {name: x, shape: [16], fill: arange}]
      equals: {sums: "sums + x[4:].view(3, 4).sum(0)"}
  - id: libdevice
    env: {PYTHONWARNINGS: "error::RuntimeWarning"}
    function:
      file: arithmetic.py
      call: rows(library, 6, x)
      args: [&x {name: x, shape: [64], fill: randn}]
      equals: {result: library_by_torch(x)}
  - id: scalars
    function:
      file: arithmetic.py
      call: rows(scalars, 6, x, 2.5, True, 2**21)
      args: [*x]
      equals: {result: "torch.stack([2.5 * x, x, 4 * x, x, x * ((x > 0) & (x <= 1)), x.clamp(max=0.5)])"}
  - id: addresses
    function:
      file: addresses.py
      call: every_right_way(x)
      args: [{name: x, shape: [45], fill: randn}]
      equals: {result: "2 * x.expand(7, 45)"}
  - id: far-apart
    function:
      file: addresses.py
      call: far_apart(x)
      args: [{name: x, shape: [2], dtype: int32, fill: arange}]
      equals: {result: 2 * x}
  - id: wrapper-for-cuda
    function:
      file: addresses.py
      call: as_for_cuda(x)
      args: [{name: x, shape: [45], fill: randn}]
      equals: {result: 2 * x}
  - id: under-torch-compile
    function:
      file: addresses.py
      code: import torch._inductor.codecache
      call: torch.compile(between_graphs, backend=probing_as_torch_does)(x)
      args: [{name: x, shape: [45], fill: randn}]
      equals: {result: 2 * x}
