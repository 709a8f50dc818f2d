"""Steering any classifier toward like rates of approval, with no change to what it guarantees."""

from dataclasses import replace

import numpy as np

from mgnam.fairness.steering import steering_offset
from mgnam_adapters.contract import Training


def steered(training: Training, pull: np.ndarray, takes_offset: bool) -> Training:
    """With the offset that steers, or else with weights that shift each row's odds as much."""
    X, y, weights, offset = training.X, training.y, training.weights, training.offset
    shift = steering_offset(X, y, pull, training.flagged_share, weights, offset)
    if takes_offset:
        return replace(training, steering=None, offset=shift if offset is None else shift + offset)
    tilt = 1 + np.tanh(shift * (0.5 - y)) * (1 - 1e-6)  # above 0, so that no row drops out
    return replace(training, steering=None, weights=tilt if weights is None else tilt * weights)
