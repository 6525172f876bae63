# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Sums, extremes and scans: of everything, along the rows and across them.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-along: &along
  sizes: {length: {min: 2, max: 2**18}, rows: {max: 2**20, repeats: true}}
  args: {x: [rows, length]}

x-across: &across
  sizes: {length: {min: 2, max: 2**17}, columns: {max: 2**20, repeats: true}}
  args: {x: [length, columns]}

steps:
  - id: reduce
    library:
      <<: *search
      name: torch's own kernels
      operators:
        - name: sum
          call: x.sum()
          sizes: {length: {max: 2**19}}
          args: {x: {shape: [length], fill: rand}}
          dtypes: [float32, bfloat16]
          repeat: 3000   # it has been wrong once in a thousand calls
        - {<<: *along, name: sum, call: x.sum(1), repeat: 500}
        - {<<: *across, name: sum, call: x.sum(0)}
        - {<<: *across, name: mean, call: x.mean(0), backward: true}
        - {<<: *along, name: var_mean, call: "torch.var_mean(x, 1)", backward: true}
        - {<<: *along, name: vector_norm, call: "torch.linalg.vector_norm(x, dim=1)", backward: true}
        - {<<: *along, name: max, call: x.max(1)}
        - {<<: *across, name: amin, call: x.amin(0)}
        # torch keeps the running sum in the tensor's own type.
        - {<<: *along, name: cumsum, call: x.cumsum(1), dtypes: float32, shapes: 64, backward: true}
        - {<<: *across, name: cumsum, call: x.cumsum(0), dtypes: float32}
