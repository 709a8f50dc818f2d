"""A model's scores, checked before anything relies on them."""

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.model.losses import loss_named
from mgnam_adapters.contract import Model, Training

CUTOFF_ROWS = 30_000


def finite_scores(model: Model, X: pd.DataFrame) -> np.ndarray:
    scores = np.asarray(model.score(X.copy(deep=False)), dtype=float)
    if scores.shape not in ((len(X),), (len(X), 1)):
        raise InputError(f"The model gave scores of shape {scores.shape} for {len(X)} rows.")
    if unusable := np.count_nonzero(~np.isfinite(scores)):
        raise InputError(f"The model gave NaN or infinite scores for {unusable} of {len(X)} rows.")
    return scores.ravel()


def base_rate_cutoff(model: Model, training: Training) -> float | None:
    """The probability that flags the same share of training rows as are positive, ties allowing."""
    if not (loss := loss_named(training.loss)).classifies:
        return None
    rows = np.random.default_rng(training.seed).permutation(len(training.y))[:CUTOFF_ROWS]
    scores = finite_scores(model, training.X.take(rows).reset_index(drop=True))
    weights = np.ones(len(training.y)) if training.weights is None else training.weights
    levels, level_of_row = np.unique(scores, return_inverse=True)
    flagged = np.cumsum(np.bincount(level_of_row, weights[rows])[::-1])[::-1] / weights[rows].sum()
    cutoff = levels[np.abs(flagged - np.average(training.y, weights=weights)).argmin()]
    # Just under its probability, so that rounding cannot spare the rows with this very score.
    return float(loss.mean(cutoff) * (1 - 1e-13))
