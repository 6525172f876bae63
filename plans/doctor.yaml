# yaml-language-server: $schema=../schemas/plan.schema.json
name: doctor
description: Examine an existing Python environment, and change nothing

vars:
  gpu_arch: ""      # such as gfx1151; by default, that of the GPU under test
  pythonpath: ""    # `planrun doctor` passes PYTHONPATH on, which a run would drop

setup:
  - id: pythonpath
    when: {vars.pythonpath: {set: true}}
    set_env:
      set: {PYTHONPATH: "${{ vars.pythonpath }}"}

checks:
  - {id: torch-build, tags: [packages], examine: torch-build}
  - {id: requirements, tags: [packages], examine: requirements}
  - {id: files, tags: [packages], examine: files}
  - {id: shadowing, tags: [packages], examine: shadowing}
  - {id: companions, tags: [packages], examine: companions}
  - {id: imports, tags: [packages], examine: imports}

  - {id: libraries, tags: [native], examine: libraries}
  - {id: device-code, tags: [native], examine: device-code}

  - {id: gpu-access, tags: [machine], examine: gpu-access}
  - {id: gpu-settings, tags: [machine], examine: gpu-settings}
  - {id: compute, tags: [machine], examine: compute, gpus: each-if-several}
  - {id: toolchain, tags: [machine], examine: toolchain}
  - {id: shared-memory, tags: [machine], examine: shared-memory}
  - {id: limits, tags: [machine], examine: limits}
  - {id: caches, tags: [machine], examine: caches}

teardown:
  - {id: report, examine: report}
