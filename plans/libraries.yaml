# yaml-language-server: $schema=../schemas/plan.schema.json
name: libraries
description: Check that torch's libraries give the right values on each GPU

vars:                 # change one here, or with --var NAME=VALUE; parts/setup.yaml has more
  channel: nightly    # of AMD's index: nightly, rc or stable
  torch: ""           # a version, or latest; by default that in parts/torch.yaml, and on ROCm the channel's newest

setup:
  # The checks run side by side, and each would start a thread on every core for its reference.
  - id: one-thread
    set_env: {set: {OMP_NUM_THREADS: 1}}

  - {id: sanity, include: parts/setup.yaml, vars: inherit}

checks:
  - {include: parts/libraries.yaml, gpus: each-shared}
