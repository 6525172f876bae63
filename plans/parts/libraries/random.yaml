# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Random numbers. The CPU draws others, so their statistics are compared, to seven standard errors or more.
let:
  library:
    cases:
      - {when: {backend: rocm}, value: rocRAND}
      - {when: {backend: cuda}, value: cuRAND}
      - {value: torch's own generator}

x-library: &library
  name: ${{ vars.library }}
  hint: Report it against ${{ vars.library }}. Numbers that are drawn on the CPU and then moved go round it.

steps:
  - id: random-draws
    <<: *library
    matrix:
      of:
        - {name: uniform, draw: "torch.rand_like(x)"}
        - {name: normal, draw: "torch.randn_like(x)"}
        - {name: dropout, draw: "torch.nn.functional.dropout(x, 0.25)"}
        - {name: permutation, draw: "x * torch.randperm(len(x)) / len(x)"}
    function:
      code: |
        def statistics(one, two):
            """The mean, the spread, and how far each value follows its neighbour and its like in the next draw."""
            a, b = one - one.mean(), two - two.mean()
            return torch.stack([one.mean(), one.std(), (a[1:] * a[:-1]).mean(), (a * b).mean()])
      call: statistics(${{ matrix.of.draw }}, ${{ matrix.of.draw }})
      args: [{name: x, shape: [2**20], fill: ones}]
      atol: 0.01
      vary: false
      sanitize: false

  - id: random-seed
    <<: *library
    function:
      code: |
        def draw(x, seed):
            torch.manual_seed(seed)
            return torch.rand_like(x)
      call: (draw(x, 1) - draw(x, 1)).abs().sum(), (draw(x, 1) - draw(x, 2)).abs().mean()
      args: [{name: x, shape: [2**20], fill: ones}]
      atol: 0.01
      vary: false
      sanitize: false
