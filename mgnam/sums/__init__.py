"""Sums that turn dominance into plain monotonicity.

For a over b over c, take (a, a + b, a + b + c). A step in a raises every sum that the same step in
b raises, and more. So a model that increases in each sum is strongly pairwise monotone everywhere.
"""
