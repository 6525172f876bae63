# Kernels that a sanitizer could take for wrong. On any backend, every check must pass.
x-sum: &sum
  file: sound.cu
  args: [{name: x, shape: [1024], fill: rand}, {name: total, shape: [], fill: zeros}]
  block: [128]
  grid: [8]
  shared_mem: 512
  equals: {total: "x.sum()"}
  sanitize: true

checks:
  - {id: warp_barriers_and_shuffles, kernel: {<<: *sum, name: warp_barriers_and_shuffles}}
  - {id: compacted_in_place, kernel: {<<: *sum, name: compacted_in_place}}
  - {id: tiles_bytes_and_structs, kernel: {<<: *sum, name: tiles_bytes_and_structs}}
  - {id: last_block_adds_up, kernel: {<<: *sum, name: last_block_adds_up}}
  - {id: lock_and_common_flag, kernel: {<<: *sum, name: lock_and_common_flag}}
  - {id: compare_and_swap_loop, kernel: {<<: *sum, name: compare_and_swap_loop}}
