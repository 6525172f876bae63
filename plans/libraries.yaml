# yaml-language-server: $schema=../schemas/plan.schema.json
name: libraries
description: Search torch's libraries for wrong values on each GPU

vars:                 # change one here, or with --var NAME=VALUE; parts/setup.yaml has more
  channel: nightly    # of AMD's index: nightly, rc or stable
  torch: ""           # a version, or latest; by default that in parts/torch.yaml, and on ROCm the channel's newest
  effort: 1           # multiplies the number of cases
  seed: 0             # the same seed gives the same cases
  accept: none        # with `known`, a fault that is known upstream is an expected failure

setup:
  # The checks run side by side, and each would start a thread on every core for its reference.
  - id: one-thread
    set_env: {set: {OMP_NUM_THREADS: 1}}

  - {id: sanity, include: parts/setup.yaml, vars: inherit}

checks:
  - {include: parts/libraries.yaml, gpus: each-shared, vars: inherit}
