# yaml-language-server: $schema=../../schemas/plan.schema.json
# torch's XPU build, which brings Intel's SYCL runtime.
vars:
  torch_pin: default    # see torch.yaml
  index: ""
  installer: auto

let:
  source: ${{ vars.index || 'https://download.pytorch.org/whl/xpu' }}

steps:
  - include: torch.yaml
    vars: inherit
    with:
      index: ${{ vars.source }}
      default_index: ""
      hint: ""

  # It comes with oneAPI, not with the wheels. It exits 0 when it finds only a CPU.
  - id: sycl-ls
    probe: {tool: sycl-ls, args: [], optional: true}
    expect:
      stdout: {contains: "level_zero:gpu"}
    hint: Install Intel's Level Zero driver for GPUs (libze1 and libze-intel-gpu1 on Ubuntu).
