"""Undoing a rising function of floats, to the last bit."""

from collections.abc import Callable

import numpy as np

LARGEST = np.array(np.finfo(np.float64).max).view(np.int64)


def last_at_most(rising: Callable[[np.ndarray], np.ndarray], thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the largest finite float at which the function does not exceed it."""
    low = np.full(len(thresholds), -LARGEST)
    high = np.full(len(thresholds), LARGEST + 1)
    with np.errstate(over="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # their sum would overflow
            fits = rising(_numbered(middle)) <= thresholds
            low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    return _numbered(low)


def _numbered(ranks: np.ndarray) -> np.ndarray:
    """Positive floats are in the order of their bits, read as integers."""
    return np.sign(ranks) * np.abs(ranks).view(np.float64)
