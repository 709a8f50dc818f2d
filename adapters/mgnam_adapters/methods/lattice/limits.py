"""What the adapters and the layout both need to know. It imports nothing heavy."""

from typing import Literal

# Where pairs are enforced: on raw values, after each feature's calibrator, or nowhere.
Dominance = Literal["raw", "calibrated", "none"]

MAX_RANK = 10  # a lattice doubles with each feature
