x-said: &said {outputs: {said: {pattern: (.+)}}}
secrets: [token]
vars:
  sizes: [1, 2]
  version: 3.10
  answer: yes
  token: hunter2-hunter2
  cc: {cases: [{when: {backend: rocm}, value: hipcc}, {when: {backend: [cpu, xpu]}, value: c++}, {value: nvcc}]}
setup:
  - set_env: {set: {HANDED: on}}
checks:
  - id: scalars
    env: {NORWAY: NO, SMALL: 1e-3, OCTAL: 010}
    timeout: 10m
    run: echo ${{ vars.version }} ${{ vars.answer }} $NORWAY $SMALL $OCTAL ${{ env.HANDED }}
    <<: *said
  - {id: facts, run: "echo ${{ os }} ${{ backend }} ${{ gpu.count }} ${{ vars.cc }}", <<: *said}
  - {id: splice, run: [echo, "${{ vars.sizes }}", "$${{ kept }}"], <<: *said}
  - {id: one-word, matrix: {text: [{name: odd, value: "a;  $b"}]}, run: "printf '<%s>' ${{ matrix.text.value }}", <<: *said}
  - {id: size, matrix: {n: "${{ vars.sizes }}"}, python: "print('${{ matrix.n }}${{ matrix.n }}')", <<: *said}
  - {id: same-row, needs: size, matrix: {n: "${{ vars.sizes }}"}, run: "echo ${{ steps.size.said }}", <<: *said}
  - {id: named-row, needs: "size[n=2]", run: "echo ${{ steps.size[n=2].said }}", <<: *said}
  - {id: greet, include: parts/greet.yaml, with: {word: hello}, matrix: {who: [you]}}
  - id: metric
    run: printf 'e 0.0005\ne 0.0009\n'; exit 3
    expect: {exit_code: 3, metrics: {last: {pattern: 'e (\S+)', max: 1e-3}, least: {pattern: 'e (\S+)', pick: min}}}
  - {id: secret, run: "echo is ${{ vars.token }}"}
  - {id: in-range, when: {vars.version: ">=3.9,<4", vars.cc: "c*"}, run: "true"}
  - {id: when, when: {backend: rocm}, run: "true"}
  - {id: unless, unless: [{os: windows}, {backend: cpu}], run: "true"}
  - {id: after-skipped, needs: when, run: "true"}
  - {id: optional, probe: {tool: no-such-tool, optional: yes}}
  - {id: require, require: {gpu.count: ">=2"}, run: "true"}
  - {id: after-failed, needs: require, run: "true"}
  - {id: first-fault, run: "false; true"}
  - run: "true"
teardown:
  - {id: bye, run: "true"}
