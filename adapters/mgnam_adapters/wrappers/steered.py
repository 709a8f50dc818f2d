"""Steering a classifier toward like rates of approval, with no change to what it guarantees.

A penalty on the gap in smoothed approval rates has a gradient only for rows near the cutoff. An
offset on those rows pushes any method's fit in the same way, and is dropped when the model scores.
Which rows are near depends on the fit, so the method is fitted a few times.
"""

from dataclasses import replace

import numpy as np

from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.shared.scores import finite_scores

REFITS = 3
BANDWIDTH = 0.2  # of the scores' standard deviation


def fit_steered(adapter: Adapter, training: Training, pull: np.ndarray) -> Model:
    """`pull` is each row's offset at the cutoff. Where it is high, like rows come to score lower."""
    training = replace(training, steering=None)
    weights = np.ones(len(pull)) if training.weights is None else training.weights
    model, offset = adapter.fit(training), np.zeros(len(pull))
    for refit in range(1, REFITS + 1):
        scores = finite_scores(model, training.X, training.offset)
        nearness = _nearness(scores, weights, training.flagged_share)
        # Centred, so that it moves rows across the cutoff and not the cutoff itself.
        wanted = nearness * (pull - np.average(pull, weights=weights * nearness))
        offset = offset + (wanted - offset) / refit  # a running mean, or rows would swing
        model = adapter.fit(_shifted(training, offset, adapter.takes_offset))
    return model


def _nearness(scores: np.ndarray, weights: np.ndarray, flagged_share: float) -> np.ndarray:
    cutoff = np.quantile(scores, 1 - flagged_share, weights=weights, method="inverted_cdf")
    variance = np.average((scores - np.average(scores, weights=weights)) ** 2, weights=weights)
    return np.exp(-0.5 * (scores - cutoff) ** 2 / (BANDWIDTH**2 * variance + 1e-12))


def _shifted(training: Training, offset: np.ndarray, takes_offset: bool) -> Training:
    """With the offset, or else with weights that shift each row's odds as much."""
    if takes_offset:
        return replace(
            training, offset=offset + (0 if training.offset is None else training.offset)
        )
    shift = 1 + np.tanh(offset * (0.5 - training.y)) * (1 - 1e-6)  # above 0, so no row drops out
    return replace(training, weights=shift * (1 if training.weights is None else training.weights))
