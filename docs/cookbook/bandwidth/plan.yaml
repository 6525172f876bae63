# yaml-language-server: $schema=../../../schemas/plan.schema.json
name: bandwidth

vars:
  gpu_floor:    # GB/s; set each to about 80% of what a healthy card of yours gives
    cases:
      - {when: {gpu.arch: [gfx942, sm_90]}, value: 1500}
      - {value: 50}
  host_floor: 0.1

let:
  device:
    cases: [{when: {backend: [rocm, cuda]}, value: cuda}, {value: "${{ backend }}"}]

setup:
  - id: sanity
    include: planrun:parts/setup.yaml

checks:
  - id: gpu-memory
    gpus: each    # one case for each card, which no other step uses meanwhile
    run: [python, bandwidth.py, "${{ vars.device }}", 256]
    expect:
      metrics:
        gbps: {pattern: &gbps '{number} GB/s', min: "${{ vars.gpu_floor }}"}
    hint: Look for a card that is throttled, or that another job is using.

  - id: host-memory
    run: [python, bandwidth.py, cpu, 64]
    expect:
      metrics:
        gbps: {pattern: *gbps, min: "${{ vars.host_floor }}"}
