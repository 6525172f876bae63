# yaml-language-server: $schema=../../schemas/plan.schema.json
# The install that the cpu, cuda and xpu parts share, and the one place that says which torch it is.
vars:
  torch_pin: default    # such as ==2.12.0; empty for the newest
  index: ""
  default_index: ""     # used if neither `index` nor pip's configuration names one
  installer: auto
  hint: ""

let:
  torch_package:
    cases:
      - {when: {vars.torch_pin: default}, value: torch==2.13.0}
      - {value: "torch${{ vars.torch_pin }}"}

steps:
  - id: install
    pip:
      packages: ["${{ vars.torch_package }}"]
      index_url: ${{ vars.index }}
      default_index_url: ${{ vars.default_index }}
      installer: ${{ vars.installer }}
    hint: ${{ vars.hint }}
