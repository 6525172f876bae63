"""Searches the operators of a library for wrong values, with many cases in one process."""
