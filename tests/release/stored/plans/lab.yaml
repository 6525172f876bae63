# The plan of most lab-* reports. With broken=true it raises an exception.
vars: {broken: false}
checks:
  - id: bandwidth
    run: echo 900 GB/s
    expect: {metrics: {gbps: {pattern: '{number} GB/s', min: 100}}}
  - id: train
    python: |
      if ${{ vars.broken }} == "true": raise RuntimeError("loss is nan")
  - {id: last, run: "true"}
