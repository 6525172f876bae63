# yaml-language-server: $schema=../../schemas/plan.schema.json
# What passes between the cards. On a faulty host it can hang more than its own processes.
vars:
  deadline: 3m

timeout: ${{ vars.deadline }}

x-hint: &hint >-
  An IOMMU, or ACS on a PCIe switch, can block or corrupt what passes between cards: try `iommu=pt`, and turn ACS off.
  NCCL_P2P_DISABLE=1 makes NCCL and RCCL go through the host.

steps:
  - id: peer-copies
    when: {gpu.count: {min: 2}}
    gpus: all
    health: {test: peer}
    hint: *hint

  - id: collective-all-reduce
    unless: {backend: cpu}
    gpus: all
    health: {test: collective}
    hint: *hint

  - id: collective-on-cpu
    when: {backend: cpu}
    health: {test: collective}
