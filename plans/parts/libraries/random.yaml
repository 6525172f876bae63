# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Random numbers. The CPU draws others, so their statistics are compared, to seven standard errors or more.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases: [{when: {backend: rocm}, value: rocRAND}, {when: {backend: cuda}, value: cuRAND}, {value: torch's own generator}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-draws: &draws
  sizes: {length: {min: 2**20, max: 2**20 + 2**10}}
  args: {x: {shape: [length], fill: ones}}

steps:
  - id: random
    library:
      <<: *search
      name: ${{ vars.library }}
      code: |
        def statistics(one, two):
            """The mean, the spread, and how far each value follows its neighbour and its like in the next draw."""
            one, two = one.float(), two.float()
            a, b = one - one.mean(), two - two.mean()
            return torch.stack([one.mean(), one.std(), (a[1:] * a[:-1]).mean(), (a * b).mean()])
        def seeded(x, seed):
            torch.manual_seed(seed)
            return torch.rand_like(x).float()
      rtol: 0
      atol: 0.01
      vary: false
      shapes: 2
      repeat: 1
      operators:
        - {<<: *draws, name: rand, call: "statistics(torch.rand_like(x), torch.rand_like(x))"}
        - {<<: *draws, name: randn, call: "statistics(torch.randn_like(x), torch.randn_like(x))"}
        - {<<: *draws, name: dropout, call: "statistics(*(torch.dropout(x, 0.25, True) for _ in range(2)))"}
        - {<<: *draws, name: randperm, call: "statistics(*(torch.randperm(length) / length for _ in range(2)))", dtypes: float32}
        - <<: *draws
          name: manual_seed
          call: (seeded(x, 1) - seeded(x, 1)).abs().sum(), (seeded(x, 1) - seeded(x, 2)).abs().mean()
          dtypes: float32
