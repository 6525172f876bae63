# One CUDAExtension folder, and one build of it. test_cuda_extensions.py knows which checks are meant to go red.
checks:
  - id: float
    extension: &squares
      path: extensions/unchanged
      call: norms.squares
      args: [{name: x, shape: [5, 333], fill: randn}]
      equals: {result: "x.square().sum(1)"}
  - id: half
    extension: {<<: *squares, args: [{name: x, shape: [5, 333], fill: randn, dtype: float16}]}
  - id: misses-the-last
    extension: {<<: *squares, call: norms.squares_but_the_last}
  - id: own-path-for-the-cpu
    extension: {<<: *squares, call: norms.squares_by_torch_on_the_cpu}

  - id: operator
    extension: &ones
      path: extensions/unchanged
      call: torch.ops.norms.ones
      args: [&x {name: x, shape: [9], fill: randn}, {name: threads, value: 32}, {name: by_assembly, value: false}]
      equals: {result: "torch.ones_like(x)"}
  - id: block-too-large
    extension: {<<: *ones, args: [*x, {name: threads, value: 2048}, {name: by_assembly, value: false}]}
  - id: assembly
    extension: {<<: *ones, args: [*x, {name: threads, value: 32}, {name: by_assembly, value: true}]}
