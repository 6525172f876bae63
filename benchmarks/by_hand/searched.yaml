# The checks that benchmarks/search.py times, one at a time.
x-kernel: &kernel
  file: ../../docs/cookbook/own-kernel/row_sums.cu
  name: row_sums
  sizes: {columns: 1001}
  args:
    - {name: x, shape: [7, columns], fill: randn}
    - {name: sums, shape: [7]}
    - {name: columns, value: columns}
    - {name: scale, value: 0.5}
  block: [128]
  grid: [7]
  equals: {sums: scale * x.sum(1)}

x-triton: &triton
  file: ../../docs/cookbook/triton-kernel/softmax.py
  call: softmax(x)
  args: [{name: x, shape: [33, 1001], fill: randn}]
  equals: {result: x.softmax(1)}
  backward: true

checks:
  - {id: plain, kernel: {<<: *kernel, vary: false, sanitize: false}}
  - {id: defaults, kernel: *kernel}
  - {id: sizes, kernel: {<<: *kernel, sizes: {columns: {max: 5000}}}}
  - {id: triton-plain, function: {<<: *triton, vary: false, sanitize: false}}
  - {id: triton-defaults, function: *triton}
