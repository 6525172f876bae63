"""The key `crosscheck`: checking the operators of a command while it runs."""
