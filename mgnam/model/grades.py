"""A master scale: predictions cut into numbered grades."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

import numpy as np

from mgnam.errors import InputError
from mgnam.model.losses import Loss

_RANGES = {"logit": (0, 1), "log": (0, inf), "identity": (-inf, inf)}


def grade(predictions: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """Grade 1 has the lowest predictions, and each cut starts the next grade."""
    return 1 + np.searchsorted(cuts, predictions, side="right")


def check_cuts(cuts: Sequence[float], loss: Loss) -> None:
    for cut in cuts:
        require_prediction(cut, loss, "Each of `grades`")
    for lower, upper in pairwise(cuts):
        if upper <= lower:
            raise InputError(f"`grades` must rise, but {upper:g} follows {lower:g}. Sort them.")


def require_prediction(value: float, loss: Loss, subject: str) -> None:
    """Refuse a value that no model with this loss could predict."""
    low, high = _RANGES[loss.link]
    if not low < value < high:
        wanted = {
            "logit": "a probability between 0 and 1, such as 0.05 for 5%",
            "log": "a mean above 0",
            "identity": "a finite number",
        }
        raise InputError(f"{subject} is {wanted[loss.link]}, and {value:g} is not.")
