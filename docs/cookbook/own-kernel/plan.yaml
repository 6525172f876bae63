# yaml-language-server: $schema=../../../schemas/plan.schema.json
name: own-kernel

setup:
  - id: sanity
    include: planrun:parts/setup.yaml

checks:
  - id: row-sums
    kernel:
      file: row_sums.cu
      name: row_sums
      sizes: {columns: {max: 5000}}
      args:
        - {name: x, shape: [7, columns], fill: randn}
        - {name: sums, shape: [7]}    # no fill: an output
        - {name: columns, value: columns}
        - {name: scale, value: 0.5}
      block: [128]
      grid: [7]
      equals: {sums: "scale * x.sum(dim=1)"}
