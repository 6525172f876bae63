def cube(x):
    return x * x * x  # line 2
