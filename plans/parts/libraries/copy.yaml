# yaml-language-server: $schema=../../../schemas/plan.schema.json
# Factories, copies, casts and the plainest arithmetic.
vars: {effort: 1, seed: 0, accept: none}

x-search: &search {effort: "${{ vars.effort }}", seed: "${{ vars.seed }}", accept: "${{ vars.accept }}"}

x-rows: &rows
  sizes: {width: {max: 2**16}, rows: {max: 2**20, repeats: true}}
  args: {x: [rows, width]}

x-two: &two
  <<: *rows
  args: {x: [rows, width], y: [rows, width]}

steps:
  - id: copy
    library:
      <<: *search
      name: torch's own kernels
      shapes: 16
      operators:
        - <<: *rows
          name: arange
          call: torch.arange(rows * width).remainder_(7 * width).view(rows, width)   # so that it repeats
          args: {}
          cost: rows * width
          dtypes: float32
        - {<<: *rows, name: full, call: "torch.full_like(x, 2.5)", vary: false}
        - name: linspace
          call: torch.linspace(-3, 5, length, dtype=like.dtype)
          sizes: {length: {max: 2**18}}
          args: {like: []}
          cost: length
          dtypes: float32
          vary: false
        - {<<: *rows, name: clone, call: "x.clone(), x.T.contiguous()"}
        - {<<: *rows, name: to, call: "x.to(getattr(torch, kind))", choices: {kind: [float32, float16, bfloat16]}, shapes: 36}
        - {<<: *rows, name: copies to the host, call: x.cpu().to(x.device), huge: 0}
        - {<<: *two, name: cat, call: "torch.cat([x, y] * pairs, 1)", choices: {pairs: [1, 2, 70]}, cost: 2 * pairs * rows * width}
        - {<<: *two, name: stack, call: "torch.stack([x, y], dim)", choices: {dim: [0, 1, 2]}}
        - {<<: *rows, name: flip, call: "x.flip(1), x.roll(1, 1)"}
        - {<<: *two, name: where, call: "torch.where(x > y, x, 0)"}
        - {<<: *two, name: addcmul, call: "torch.addcmul(bias, x, y)", args: {x: [rows, width], y: [rows, 1], bias: [width]}, backward: true}
        - {<<: *rows, name: gelu, call: torch.nn.functional.gelu(x), backward: true}
