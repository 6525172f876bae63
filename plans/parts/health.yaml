# yaml-language-server: $schema=../../schemas/plan.schema.json
# Each card's state, memory and rates. On cpu, each step runs once.
vars:
  burn: 0.5s
  # Bounds of your own. 0 sets none.
  min_link_width: 0
  min_bfloat16_tflops: 0
  min_float32_tflops: 0
  min_copy_gbps: 0
  min_host_gbps: 0

steps:
  - id: memory
    gpus: each-alone
    timeout: 10m
    health: {test: memory}

  - id: bandwidth-copies
    gpus: each-alone
    timeout: 10m
    health:
      test: bandwidth
      min:
        copy_gbps: ${{ vars.min_copy_gbps }}
        to_device_gbps: ${{ vars.min_host_gbps }}
        to_host_gbps: ${{ vars.min_host_gbps }}

  - id: bandwidth-siblings
    needs: bandwidth-copies
    siblings: {metrics: copy_gbps, noise: 15}
    hint: Compare that card's memory clock and its ECC mode with the others'.

  # A sound card on the far socket can lose a third. Half of the lanes, or the generation before, loses half.
  - id: bandwidth-host-siblings
    needs: bandwidth-copies
    siblings: {metrics: [to_device_gbps, to_host_gbps], noise: 45}
    hint: See `state` for that card's link.

  - id: compute-products
    gpus: each-alone
    timeout: 10m
    health:
      test: compute
      burn: ${{ vars.burn }}
      min:
        bfloat16_tflops: ${{ vars.min_bfloat16_tflops }}
        float32_tflops: ${{ vars.min_float32_tflops }}

  - id: compute-siblings
    needs: compute-products
    siblings: {noise: 15}
    hint: See `state` for that card's throttling, and compare its power limit and its cooling with the others'.

  # Last, so that it reads a warm card, and the errors that the tests above provoked.
  - id: state
    gpus: each-alone
    timeout: 5m
    health:
      test: state
      min: {link_width: "${{ vars.min_link_width }}"}
