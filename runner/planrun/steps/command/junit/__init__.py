"""The JUnit reports that a step's command writes. Start at suite.py."""
