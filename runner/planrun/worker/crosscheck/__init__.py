"""Watches the operators of a user's program, and judges them in other processes.

In the program: site/ starts `program`, which has `interception` hand each call to the `watcher`. That writes records
into the `spool`. In workers: `judging` gives each record a `verdict`, and `confirm` repeats and shrinks a wrong one.
"""
