# yaml-language-server: $schema=../../schemas/plan.schema.json
# torch's CPU build.
vars:
  torch_pin: default    # see torch.yaml
  index: ""
  installer: auto

steps:
  - include: torch.yaml
    vars: inherit
    with:
      # On Linux, PyPI's torch brings 3 GB of CUDA.
      default_index: https://download.pytorch.org/whl/cpu
      hint: To take torch from another index, pass --var index=URL. On Linux, PyPI's build brings 3 GB of CUDA.
