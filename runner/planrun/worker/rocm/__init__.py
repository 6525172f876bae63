"""The tasks of steps/rocm/."""
