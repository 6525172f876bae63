"""`library`, which searches the operators of one of torch's libraries for wrong values."""
