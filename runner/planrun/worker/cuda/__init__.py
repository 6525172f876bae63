"""The tasks of steps/cuda/."""
