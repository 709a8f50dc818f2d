"""Validation rows, drawn from the training rows, for early stopping and tuning."""

import warnings

from mgnam.folds import ENOUGH_VALIDATION_ROWS, Fold, Splitter
from mgnam_adapters.contract import Training


def splitter_of(training: Training) -> Splitter:
    return Splitter.of(
        (column for _, column in training.X.items()),
        training.y,
        training.objective.classifies,
        groups=training.groups,
        times=training.times,
        weights=training.weights,
    )


def validation_folds(training: Training, enough_rows: float = ENOUGH_VALIDATION_ROWS) -> list[Fold]:
    splitter = splitter_of(training)
    folds = splitter.folds(training.seed, enough_rows)
    if splitter.is_blocked and not folds:
        warn_of_no_folds(training)
    return folds


def warn_of_no_folds(training: Training) -> None:
    blocks = "groups" if training.times is None else "times"
    warnings.warn(
        f"The training rows have too few {blocks} to validate on, so nothing is tuned or stopped "
        "early.",
        stacklevel=2,
    )
