# yaml-language-server: $schema=../schemas/plan.schema.json
name: health
description: Check that each GPU is sound, and as fast as its peers

vars:                 # change one here, or with --var NAME=VALUE; parts/setup.yaml and parts/health.yaml have more
  channel: nightly    # of AMD's index: nightly, rc or stable
  torch: ""           # a version, or latest; by default that in parts/torch.yaml, and on ROCm the channel's newest
  burn: 0.5s          # how long each card repeats one product, such as 10m
  collectives: false  # true adds copies between the cards and an all-reduce, which can hang a faulty host

setup:
  # The cards are tested side by side, and each worker would start a thread on every core.
  - id: one-thread
    set_env: {set: {OMP_NUM_THREADS: 1}}

  - {id: sanity, include: parts/setup.yaml, vars: inherit}

checks:
  - {include: parts/health.yaml, vars: inherit}
  - {include: parts/collectives.yaml, vars: inherit, when: {vars.collectives: true}}
