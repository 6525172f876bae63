# yaml-language-server: $schema=../schemas/plan.schema.json
name: crosscheck
description: Check each torch operator of a program against float64 on the CPU

vars:   # `planrun crosscheck -- COMMAND` sets the first three
  command: [python, train.py]
  folder: ..        # to run it in
  pythonpath: ""    # which a run would drop
  timeout: 365d

setup:
  - id: pythonpath
    when: {vars.pythonpath: {set: true}}
    set_env:
      set: {PYTHONPATH: "${{ vars.pythonpath }}"}

checks:
  - id: program
    run: ${{ vars.command }}
    cwd: ${{ vars.folder }}
    crosscheck: true
    timeout: ${{ vars.timeout }}
