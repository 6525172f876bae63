"""What is wrong with an environment, found by looking at it. subjects/ has the modules that look."""
