"""Monotonicity for your own torch networks: a layer that obeys constraints, and a penalty.

`reference` holds the paper's h1, h2 and h3, by autograd. Tensors have a row for each case.
"""

from mgnam.nn.grove import MonotonicGrove
from mgnam.nn.penalty import monotonicity_penalty

__all__ = ["MonotonicGrove", "monotonicity_penalty"]
