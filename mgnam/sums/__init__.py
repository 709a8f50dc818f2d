"""Sums that turn dominance into plain monotonicity.

For a over b over c, take (a, a + b, a + b + c). A step in a raises every sum that the same step in
b raises, and more. So a model that increases in each sum is strongly pairwise monotone everywhere.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
