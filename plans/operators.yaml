# yaml-language-server: $schema=../schemas/plan.schema.json
name: operators
description: Check every operator in torch's own table against float64 on the CPU

vars:                 # change one here, or with --var NAME=VALUE; parts/setup.yaml has more
  channel: nightly    # of AMD's index: nightly, rc or stable
  torch: ""           # a version, or latest; by default that in parts/torch.yaml, and on ROCm the channel's newest
  only: ["*"]         # globs for the operators' names
  samples: 4          # of each operator, in each type
  seed: 0

setup:
  - {id: sanity, include: parts/setup.yaml, vars: inherit}

  - id: table
    needs: sanity
    pip: {packages: [expecttest]}   # torch's table imports it

checks:
  - id: operators
    gpus: each-shared
    operators:
      only: ${{ vars.only }}
      samples: ${{ vars.samples }}
      seed: ${{ vars.seed }}
      xfail:   # real faults of torch's CPU kernels, which only some samples meet
        - &on-cpu {pattern: matrix_exp, when: {backend: cpu}, flaky: true, reason: torch gives NaN in 16 bits}
        - {<<: *on-cpu, pattern: [fmod, remainder, __rmod__], reason: torch gives NaN for a tiny divisor}
        - <<: *on-cpu
          pattern: ["*.soft_margin_loss", "*.binary_cross_entropy", "*polygamma_n_0"]
          reason: torch takes each step in float16
