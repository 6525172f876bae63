# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Sorting and selecting, from a few elements up. Where ties may fall either way, only the values are compared.
vars: {effort: 1, seed: 0, accept: none}

let:
  library:
    cases: [{when: {backend: rocm}, value: rocPRIM}, {when: {backend: cuda}, value: CUB}, {value: torch's own kernels}]

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-rows: &rows
  sizes: {width: {max: 2**19}, rows: {max: 2**17, repeats: true}}
  args: {x: [rows, width]}
  cost: 2 * rows * width

steps:
  - id: sort
    library:
      <<: *search
      name: ${{ vars.library }}
      code: |
        def checked(x, values, indices):
            return values, x.gather(1, indices)
      operators:
        - <<: *rows
          name: sort
          call: x.sort(dim=1, descending=descending, stable=True)
          choices: {descending: [false, true]}
          shapes: 64

        - <<: *rows
          name: topk
          call: checked(x, *x.topk(min(k, width), largest=largest))
          choices: {k: [1, 2, 8, 1000], largest: [true, false]}
          shapes: 160

        - {<<: *rows, name: kthvalue, call: "checked(x, *x.kthvalue(width // 3 + 1, keepdim=True))", shapes: 16}
