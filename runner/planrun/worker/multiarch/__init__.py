"""The tasks of steps/multiarch/."""
