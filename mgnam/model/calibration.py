"""Moving a model's level by one constant in its score, which no constraint can notice."""

import numpy as np

from mgnam.model.grades import require_prediction
from mgnam.model.losses import Loss


def shift_to(loss: Loss, scores: np.ndarray, rate: float, weights: np.ndarray | None) -> float:
    """What to add to every score, so that the weighted mean prediction is `rate`."""
    require_prediction(rate, loss, "The portfolio's rate")
    wanted = float(loss.score(np.array(rate)))
    if not loss.classifies:  # the mean of the predictions moves as each of them does
        return wanted - float(loss.score(np.average(loss.mean(scores), weights=weights)))
    from scipy.optimize import brentq

    def gap(shift: float) -> float:
        return np.average(loss.mean(scores + shift), weights=weights) - rate

    return brentq(gap, wanted - scores.max() - 1, wanted - scores.min() + 1)


def balancing_shift(
    loss: Loss, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> float:
    """What makes predictions add up to the outcomes.

    Under a log link the gamma and Tweedie losses do not see to that, nor do most penalties.
    """
    if loss.link != "log" or not y.any():
        return 0
    return shift_to(loss, scores, float(np.average(y, weights=weights)), weights)
