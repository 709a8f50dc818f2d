"""A model's scores, checked before anything relies on them."""

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.fairness.decisions import Cutoffs
from mgnam_adapters.contract import Model, Training

CUTOFF_ROWS = 30_000


def finite_scores(model: Model, X: pd.DataFrame, offset: np.ndarray | None = None) -> np.ndarray:
    """The model's scores, plus any offset."""
    scores = np.asarray(model.score(X.copy(deep=False)), dtype=float)
    if scores.shape not in ((len(X),), (len(X), 1)):
        raise InputError(f"The model gave scores of shape {scores.shape} for {len(X)} rows.")
    if unusable := np.count_nonzero(~np.isfinite(scores)):
        raise InputError(f"The model gave NaN or infinite scores for {unusable} of {len(X)} rows.")
    return scores.ravel() if offset is None else scores.ravel() + offset


def training_cutoffs(model: Model, training: Training) -> Cutoffs | None:
    """The share of training rows that each cutoff would flag. None for a regression."""
    if not (loss := training.objective).classifies:
        return None
    rows = np.random.default_rng(training.seed).permutation(len(training.y))[:CUTOFF_ROWS]
    sample = training.take(rows)
    return Cutoffs.of(loss.mean(finite_scores(model, sample.X, sample.offset)), sample.weights)
