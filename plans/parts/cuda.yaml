# yaml-language-server: $schema=../../schemas/plan.schema.json
# The CUDA build of torch that suits the driver and the card, and a compiler for it. The machine needs only a driver.
vars:
  torch_pin: default    # see torch.yaml
  index: ""
  installer: auto
  nvcc: ""              # by default the machine's, if one fits torch, and else that in NVIDIA's wheels

let:
  source:
    cases:
      - {when: {vars.index: {set: true}}, value: "${{ vars.index }}"}
      - {when: {gpu.build: "cu12?"}, value: "https://download.pytorch.org/whl/${{ gpu.build }}"}
      # On Windows, PyPI's torch has no CUDA.
      - {when: {os: windows}, value: "https://download.pytorch.org/whl/cu130"}
      - {value: ""}

steps:
  - id: torch-build-fits
    cuda_build: {index: "${{ vars.source }}", nvcc: "${{ vars.nvcc }}"}

  - include: torch.yaml
    needs: torch-build-fits
    vars: inherit
    with:
      index: ${{ vars.source }}
      default_index: ""
      hint: If the index lacks that torch, pass --var index=URL. On Linux, PyPI's torch up to 2.10 is of CUDA 12.

  - id: toolkit-for-torch
    needs: install
    cuda_toolkit: {nvcc: "${{ vars.nvcc }}", installer: "${{ vars.installer }}"}

  # For the tools that the wheels lack, such as cuobjdump.
  - id: toolkit-path
    when: {os: linux}
    set_env:
      append: {PATH: /usr/local/cuda/bin}

  - id: nvcc
    needs: toolkit-for-torch
    when: {steps.toolkit-for-torch.nvcc: {set: true}}
    probe:
      tool: ${{ steps.toolkit-for-torch.nvcc }}
      args: [--version]
      version_pattern: ', V(\d[\d.]*)'
