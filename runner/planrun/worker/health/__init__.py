"""The tasks of steps/health/, one for each test."""
