"""A master scale: predictions cut into numbered grades."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mgnam.errors import InputError
from mgnam.model.losses import Loss


def grade(predictions: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """Grade 1 has the lowest predictions, and each cut starts the next grade."""
    return 1 + np.searchsorted(cuts, predictions, side="right")


def check_cuts(cuts: Sequence[float], loss: Loss) -> None:
    for cut in cuts:
        loss.link.require_mean(cut, "Each of `grades`")
    for lower, upper in pairwise(cuts):
        if upper <= lower:
            raise InputError(f"`grades` must rise, but {upper:g} follows {lower:g}. Sort them.")
