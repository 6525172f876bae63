# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Reading and writing by index. Each row is named many times, so that the sums need atomic additions.
steps:
  - id: index
    name: torch's own kernels
    hint: Report it against torch. `torch.use_deterministic_algorithms(True)` takes other kernels for the sums.
    matrix:
      of:
        - {name: embedding, call: "torch.nn.functional.embedding(rows, x)"}
        - {name: gather, call: "x.gather(0, rows[:, None].expand(-1, 65))"}
        - {name: add, call: "x.index_add(0, rows, x[rows.flip(0)])"}
        - {name: put, call: "x.index_put([rows], x[rows.flip(0)], accumulate=True)"}
        - {name: mask, call: "x[x > 0.5]"}
    function:
      call: ${{ matrix.of.call }}
      args:
        - {name: x, shape: [1000, 65], fill: randn}
        - {name: rows, shape: [5003], dtype: int64, fill: "torch.randint(1000, [5003])"}
      rtol: 1.0e-4
      backward: true
      vary: false
      sanitize: false
