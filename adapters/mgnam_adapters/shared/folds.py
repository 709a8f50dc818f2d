"""Validation rows, drawn from the training rows, for early stopping and tuning."""

from itertools import islice

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from mgnam_adapters.contract import Training

Fold = tuple[np.ndarray, np.ndarray]  # the rows to fit on, and those to validate on

FOLDS = 5
ENOUGH_VALIDATION_ROWS = 2_000


def validation_folds(training: Training) -> list[Fold]:
    """Fifths of the rows: one for a large table, up to all five for a small and noisy one.

    There are none if a class has a single row, since no fold could both learn and test it.
    """
    y = training.y
    classifies = training.task == "classification"
    count = min(FOLDS, np.bincount(y.astype(int), minlength=2).min() if classifies else len(y))
    if count < 2:
        return []
    splitter = StratifiedKFold if classifies else KFold
    folds = splitter(count, shuffle=True, random_state=training.seed % 2**32).split(y, y)
    return list(islice(folds, -(-ENOUGH_VALIDATION_ROWS * count // len(y))))
