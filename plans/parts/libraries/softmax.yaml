# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Softmax, and the loss that is built on it, with their gradients.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-rows: &rows
  sizes: {width: {max: 2**17 + 1}, rows: {max: 2**20, repeats: true}}
  args: {x: [rows, width]}

steps:
  - id: softmax
    library:
      <<: *search
      name: torch's own kernels
      backward: true
      operators:
        - {<<: *rows, name: softmax, call: x.softmax(-1), shapes: 128}

        - {<<: *rows, name: log_softmax, call: x.log_softmax(-1), shapes: 64}

        - name: softmax   # across the rows
          call: x.softmax(1)
          sizes: {length: {max: 2**14}, width: {max: 2**14}, batch: {max: 2**17, repeats: true}}
          args: {x: [batch, length, width]}

        - <<: *rows
          name: cross_entropy
          call: torch.nn.functional.cross_entropy(x, labels, reduction="none")
          args: {x: [rows, width], labels: {shape: [rows], dtype: int64, fill: "torch.randint(width, [rows])"}}
