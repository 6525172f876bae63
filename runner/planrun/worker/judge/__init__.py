"""Decides whether a result is right, from a float64 reference and the error that honest arithmetic makes.

`verdict.Judge` is the entry. It knows nothing of plans, or of how the result was computed.
"""
