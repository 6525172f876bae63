# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Reading and writing by index. A row is named several times, so that the sums need atomic additions.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-table: &table
  sizes: {rows: {max: 2**16}, width: {max: 2**14}}
  choices: {times: [1, 3, 8]}
  args:
    x: [rows, width]
    picks: {shape: [rows * times], dtype: int64, fill: "torch.randint(rows, [rows * times])"}
    terms: [rows * times, width]

x-along: &along
  sizes: {width: {max: 2**16}, rows: {max: 2**20, repeats: true}}
  args:
    x: [rows, width]
    picks: {shape: [rows, width], dtype: int64, fill: "torch.randint(width, [rows, width])"}

steps:
  - id: index
    library:
      <<: *search
      name: torch's own kernels
      workarounds: deterministic
      backward: true
      operators:
        - name: embedding
          call: torch.nn.functional.embedding(picks, table)
          sizes: {width: {max: 2**13}, length: {max: 2**20, repeats: true}, spare: {max: 1024}}
          args:
            table: [1024 + spare, width]
            picks: {shape: [length], dtype: int64, fill: "torch.randint(1024 + spare, [length])"}
          cost: length * width
          backward: false
        - {<<: *table, name: embedding, call: "torch.nn.functional.embedding(picks, x)"}
        - {<<: *table, name: index_select, call: "x.index_select(0, picks)"}
        - {<<: *table, name: index_add, call: "x.index_add(0, picks, terms)"}
        - {<<: *table, name: index_put, call: "x.index_put([picks], terms, accumulate=True)"}
        - {<<: *along, name: gather, call: "x.gather(1, picks)"}
        - {<<: *along, name: scatter_add, call: "x.scatter_add(1, picks, x)"}
        - name: masked_select
          call: x[mask]
          sizes: {length: {min: 32, max: 2**18}}
          args: {x: [length], mask: {shape: [length], dtype: bool}}
