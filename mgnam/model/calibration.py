"""Moving a model's level by one constant in its score, which no constraint can notice."""

import numpy as np

from mgnam.model.losses import Loss


def shift_to(loss: Loss, scores: np.ndarray, rate: float, weights: np.ndarray | None) -> float:
    """What to add to every score, so that the weighted mean prediction is `rate`."""
    loss.link.require_mean(rate, "The portfolio's rate")
    if loss.classifies:  # the log loss is least where the means agree
        return loss.best_constant(np.full(len(scores), rate), weights, offset=scores)
    mean = np.average(loss.mean(scores), weights=weights)  # which moves as each prediction does
    return float(loss.score(np.array(rate))) - float(loss.score(mean))


def balancing_shift(
    loss: Loss, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> float:
    """What makes predictions add up to the outcomes.

    Under a log link the gamma and Tweedie losses do not see to that, nor do most penalties.
    """
    if loss.link != "log" or not y.any():
        return 0
    return shift_to(loss, scores, float(np.average(y, weights=weights)), weights)
