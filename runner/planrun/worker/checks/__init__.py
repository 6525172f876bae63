"""Runs the code under test, and judges what it computed.

`torch`, `kernel`, `extension`, `function` and `sanitize` are the tasks of their namesakes in steps/checks/. The middle
three each hand a callable to `harness`, which runs an `experiment` for each set of inputs.
"""
