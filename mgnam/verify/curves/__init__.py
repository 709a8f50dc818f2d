"""The search for the worst gap of a weighted sum of curves."""
