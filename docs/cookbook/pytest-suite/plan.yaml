# yaml-language-server: $schema=../../../schemas/plan.schema.json
name: pytest-suite

vars:
  selection:    # for pytest's -k
    cases:
      - {when: {gpu.arch: ["gfx103*", "sm_7*"]}, value: not fp8 and not bfloat16}
      - {value: not fp8}

let:
  device:
    cases: [{when: {backend: [rocm, cuda]}, value: cuda}, {value: "${{ backend }}"}]

env: {DEVICE: "${{ vars.device }}"}

setup:
  - id: sanity
    include: planrun:parts/setup.yaml
  - pip: {packages: [pytest, pytest-xdist]}

checks:
  - id: suite
    # With -n 1 the tests run in a worker, which is replaced if one of them crashes it.
    run: [python, -m, pytest, test_ops.py, -k, "${{ vars.selection }}", -n, 1, --max-worker-restart, 50,
          --junitxml, "${{ work_dir }}/suite.xml"]
    junit: {path: "${{ work_dir }}/suite.xml", min_tests: 2, xfail_files: known-failures.yaml}

  - id: fp8
    when: {gpu.arch: [gfx950, "gfx12*", sm_89, sm_90]}
    run: [python, -m, pytest, test_ops.py, -k, fp8, --junitxml, "${{ work_dir }}/fp8.xml"]
    junit: {path: "${{ work_dir }}/fp8.xml"}
