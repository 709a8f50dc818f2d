"""Validation rows, drawn from the training rows, for early stopping and tuning."""

import warnings
from itertools import islice

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from mgnam.folds import Fold, blocked_fold
from mgnam.model.losses import loss_named
from mgnam_adapters.contract import Training

FOLDS = 5
FOLDS_IN_TIME = 3  # an earlier one would learn from under two fifths of the rows
ENOUGH_VALIDATION_ROWS = 2_000


def validation_folds(training: Training) -> list[Fold]:
    """Fifths of the rows: one for a large table, up to all five for a small and noisy one.

    They keep groups whole and times in order. There are none if no fold could both learn and test,
    as where a class has a single row.
    """
    y = training.y
    if is_blocked(training):
        count = FOLDS if training.times is None else FOLDS_IN_TIME
        drawn = (held_out(training, 1 / FOLDS, training.seed, index) for index in range(count))
        blocked = list(islice(filter(None, drawn), _enough(FOLDS, len(y))))
        if not blocked:
            warn_of_no_folds(training)
        return blocked
    classifies = loss_named(training.loss).classifies
    count = min(FOLDS, np.bincount(y.astype(int), minlength=2).min() if classifies else len(y))
    if count < 2:
        return []
    splitter = StratifiedKFold if classifies else KFold
    folds = splitter(count, shuffle=True, random_state=training.seed % 2**32).split(y, y)
    return list(islice(folds, _enough(count, len(y))))


def is_blocked(training: Training) -> bool:
    return training.groups is not None or training.times is not None


def held_out(training: Training, share: float, seed: int, index: int = 0) -> Fold | None:
    """A fold by group or time, unless it leaves nothing to learn from or to judge by."""
    fold = blocked_fold(training.groups, training.times, share, seed, index)
    if fold is None:
        return None
    counts = np.ones(len(training.y), bool) if training.weights is None else training.weights > 0
    learned, judged = (training.y[rows[counts[rows]]] for rows in fold)
    return fold if len(np.unique(learned)) > 1 and len(judged) else None


def warn_of_no_folds(training: Training) -> None:
    blocks = "groups" if training.times is None else "times"
    warnings.warn(
        f"The training rows have too few {blocks} to validate on, so nothing is tuned or stopped "
        "early.",
        stacklevel=2,
    )


def _enough(folds: int, rows: int) -> int:
    return -(-ENOUGH_VALIDATION_ROWS * folds // rows)
