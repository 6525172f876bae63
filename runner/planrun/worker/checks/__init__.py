"""The tasks of steps/checks/: calling the code under test, and judging what it computed."""
