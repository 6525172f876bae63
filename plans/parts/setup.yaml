# yaml-language-server: $schema=../../schemas/plan.schema.json
# From a bare machine to a torch that computes on its GPU, for any backend and either system.
vars:
  channel: nightly    # of AMD's index: nightly, rc or stable
  torch: ""           # a version, or latest; by default that in torch.yaml, and on ROCm the channel's newest
  gpu_arch: ""        # such as gfx1151; by default, that of the GPU under test. planrun itself reads it
  index: ""           # a package index to take torch from, such as a mirror
  python: ""          # for the venv: a version, a range, a command or a path
  installer: auto     # uv or pip
  rocm: ""            # a version of ROCm; by default, the one that torch was built for
  rocm_layout: auto   # multi-arch, or per-family for AMD's older indexes; auto goes by the address of `index`
  rocm_devices: ""    # the extras to install, such as device-gfx1100,device-gfx1201; by default, the GPUs' own
  nvcc: ""            # by default the machine's, if one fits torch, and else that in NVIDIA's wheels
  require_compiler: true   # false if a later step brings the C++ compiler or its headers

let:
  torch_pin:
    cases:
      - {when: [{vars.torch: latest}, {vars.torch: "", backend: rocm}], value: ""}
      - {when: {vars.torch: ""}, value: default}
      - {value: "==${{ vars.torch }}"}

choices:
  channel: [nightly, rc, stable]
  installer: [auto, uv, pip, ""]
  rocm_layout: [auto, multi-arch, per-family]

steps:
  # First, so that a machine that cannot use its GPU downloads nothing.
  - id: gpu-access
    unless: {backend: cpu}
    gpu_access: {}

  - id: venv
    venv: {python: "${{ vars.python }}"}

  - id: machine-prerequisites
    prerequisites: {require_compiler: "${{ vars.require_compiler }}"}

  - {id: rocm, when: {backend: rocm}, include: rocm.yaml, vars: inherit}
  - {id: cuda, when: {backend: cuda}, include: cuda.yaml, vars: inherit}
  - {id: xpu, when: {backend: xpu}, include: xpu.yaml, vars: inherit}
  - {id: cpu, when: {backend: cpu}, include: cpu.yaml, vars: inherit}

  - id: build-tools
    pip:
      packages: [setuptools>=70.2, ninja, numpy]
      installer: ${{ vars.installer }}

  # Last, since any install can replace torch with another build.
  - id: torch
    torch: {}
