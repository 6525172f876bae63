"""Makes Triton's interpreter compute as a GPU does, check each address, and name what it cannot do."""
