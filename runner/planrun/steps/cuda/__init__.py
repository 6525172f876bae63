"""Kinds that set up CUDA."""
