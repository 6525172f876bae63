"""Kinds that set up ROCm."""
