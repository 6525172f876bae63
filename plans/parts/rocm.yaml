# yaml-language-server: $schema=../../schemas/plan.schema.json
# ROCm and torch from AMD's wheels. With --use-python, that interpreter's ROCm, or else the system's.
vars:
  channel: nightly
  torch_pin: ""       # such as ==2.12.0
  index: ""
  installer: auto
  rocm: ""
  rocm_layout: auto
  rocm_devices: ""

let:
  layout:
    cases:
      - {when: {vars.rocm_layout: auto, vars.index: ["*/v2/gfx*", "*/v2-staging/gfx*", "*/whl/gfx*"]}, value: per-family}
      - {when: {vars.rocm_layout: auto}, value: multi-arch}
      - {value: "${{ vars.rocm_layout }}"}
  family: ${{ gpu.family }}
  source: ${{ vars.index || vars.amd_index }}
  amd_index:
    cases:
      - {when: {vars.layout: multi-arch}, value: "https://${{ vars.channel }}.repo.amd.com/rocm/whl-next/"}
      - {when: {vars.family: {set: true}, vars.channel: stable}, value: "https://repo.amd.com/rocm/whl/${{ vars.family }}/"}
      - {when: {vars.family: {set: true}}, value: "https://rocm.nightlies.amd.com/v2/${{ vars.family }}/"}
  prereleases:
    cases: [{when: {vars.channel: stable}, value: false}, {value: true}]
  devices: ${{ vars.rocm_devices || gpu.extras }}
  unlike_cards:
    cases:
      - {when: {vars.devices: "*,*"}, value: "If ROCm has no code for one of the cards, name another's target in `gpu_arch`."}
      - {value: ""}
  rocm_pin:   # PyPI's `rocm` 0.1.0 is a placeholder
    cases: [{when: {vars.rocm: {set: true}}, value: "==${{ vars.rocm }}"}, {value: ">=6"}]
  torch_requirement:
    cases:
      - {when: {vars.layout: per-family}, value: "torch${{ vars.torch_pin }}"}
      - {value: "torch[${{ vars.devices }}]${{ vars.torch_pin }}"}
  rocm_requirement:
    cases:
      - {when: {vars.layout: per-family}, value: "rocm[libraries,devel]${{ vars.rocm_pin }}"}
      - {value: "rocm[libraries,devel,${{ vars.devices }}]${{ vars.rocm_pin }}"}

choices:
  channel: [nightly, rc, stable]
  rocm_layout: [auto, multi-arch, per-family]

steps:
  # Together, and torch first: each torch pins one build of ROCm, and the newest ROCm may have no torch yet.
  - id: install
    timeout: 90m
    pip:
      packages: ["${{ vars.torch_requirement }}", "${{ vars.rocm_requirement }}"]
      index_url: ${{ vars.source }}
      pre: ${{ vars.prereleases }}
      upgrade: true   # or a reused venv would keep its first nightly for good
      installer: ${{ vars.installer }}
    hint: ${{ vars.unlike_cards }}

  - id: sdk
    rocm_sdk: {}

  - id: hipcc
    needs: sdk
    probe:
      tool: ${{ steps.sdk.bin }}/hipcc   # not one that another ROCm has left on PATH
      args: [--version, "--offload-arch=${{ gpu.arch || 'gfx942' }}"]   # with no target it asks the GPU, and can hang
      version_pattern: 'HIP version: (\S+)'
      optional: true   # AMD means to drop it, and only extensions need it
    expect:
      stdout: {contains: clang version}   # hipcc prints its own version even if it cannot start the compiler

  - id: rocminfo
    when: {os: linux}
    probe:
      tool: rocminfo
      args: []
      version_pattern: 'Runtime Version: +(\S+)'
    expect:
      stdout: {matches: 'Device Type: +GPU'}   # it exits 0 when it finds only CPUs
    hint: >-
      The ROCm runtime finds no GPU. This ROCm may not support the card, or the driver may be too old for it.
      In WSL, a ROCm whose wheels lack librocdxg needs that library on the system.

  - id: hipinfo
    when: {os: windows}
    probe: {tool: hipInfo, args: []}
    expect:
      stdout: {matches: 'gcnArchName: +gfx'}
    hint: The HIP runtime finds no GPU. This ROCm may not support the card, or AMD's driver may be too old for it.

  - id: hiprtc-alias
    when: {os: windows}
    hiprtc_alias: {}
