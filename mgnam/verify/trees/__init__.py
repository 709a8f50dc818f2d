"""The exact search for the worst gap of a sum of trees or tables."""
