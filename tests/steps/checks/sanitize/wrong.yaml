# Kernels whose faults a right result hides. On any backend, every check must fail.
x-fault: &fault
  file: faults.cu
  args: [{name: x, shape: [128], fill: rand}, {name: y, shape: [128]}]
  block: [64]
  grid: [2]
  equals: {y: x}
  vary: false

checks:
  - {id: read_past_the_end, kernel: {<<: *fault, name: read_past_the_end}}
  - {id: read_before_the_start, kernel: {<<: *fault, name: read_before_the_start}}
  - {id: vector_read_in_a_function, kernel: {<<: *fault, name: vector_read_in_a_function}}
  - {id: write_past_static_shared, kernel: {<<: *fault, name: write_past_static_shared}}
  - {id: read_past_dynamic_shared, kernel: {<<: *fault, name: read_past_dynamic_shared, shared_mem: 252}}
  - {id: race_within_a_warp, kernel: {<<: *fault, name: race_within_a_warp}}
  - {id: shuffle_for_a_barrier, kernel: {<<: *fault, name: shuffle_for_a_barrier}}
  - {id: vote_before_an_overwrite, kernel: {<<: *fault, name: vote_before_an_overwrite}}
  - {id: shuffle_after_a_store, kernel: {<<: *fault, name: shuffle_after_a_store}}
  - {id: warp_barrier_for_a_block, kernel: {<<: *fault, name: warp_barrier_for_a_block}}
  - {id: tile_reused_too_soon, kernel: {<<: *fault, name: tile_reused_too_soon}}
  - {id: count_read_too_soon, kernel: {<<: *fault, name: count_read_too_soon}}
  - {id: two_threads_store, kernel: {<<: *fault, name: two_threads_store}}
  - {id: two_blocks_store, kernel: {<<: *fault, name: two_blocks_store}}
  - {id: sum_that_is_not_atomic, kernel: {<<: *fault, name: sum_that_is_not_atomic}}
  - {id: last_block_without_a_fence, kernel: {<<: *fault, name: last_block_without_a_fence}}
  - {id: unwritten_static_shared, kernel: {<<: *fault, name: unwritten_static_shared}}
  - {id: unwritten_dynamic_shared, kernel: {<<: *fault, name: unwritten_dynamic_shared, shared_mem: 252}}
  - {id: bins_never_cleared, kernel: {<<: *fault, name: bins_never_cleared}}
  - {id: row_index_too_large, kernel: {<<: *fault, name: row_index_too_large}}
  - {id: misaligned_vector, kernel: {<<: *fault, name: misaligned_vector}}
  - {id: write_past_the_end, kernel: {<<: *fault, name: write_past_the_end}}
