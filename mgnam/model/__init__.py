"""A fitted model as plain data, and its scores in NumPy."""
