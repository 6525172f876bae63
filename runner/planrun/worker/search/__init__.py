"""Makes the other cases of a check: other data, layouts and sizes. It shrinks one that fails.

Nothing here imports torch, or runs a case: a case is data, and the runner reads these modules too.
"""
