"""A classifier's two labels, and which of them the constraints describe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from mgnam.errors import InputError
from mgnam.model.losses import moments
from mgnam.schema.features import Columns

# In these, which include False and True, the greater label is positive by convention.
CONVENTIONAL = ([0, 1], [-1, 1])
PLAIN_EVIDENCE = 2.0  # standard errors


def sorted_classes(y: np.ndarray) -> np.ndarray:
    """In the order that scikit-learn's metrics assume."""
    labels = pd.unique(y)
    if len(labels) == 1:
        raise InputError(f"The target holds only one class, {labels.tolist()[0]!r}. It needs two.")
    if len(labels) > 2:
        check_classification_targets(y)
        raise InputError(
            f"Only binary classification is supported, and the target has {len(labels)} classes. "
            "Monotonicity orders one score: merge them into two, or fit a regressor to their rank."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("The target y contains infinity.")
    return labels[np.argsort(labels.astype(str) if len(set(map(type, labels))) > 1 else labels)]


def positive_position(classes: np.ndarray, positive: Any) -> int:
    """Where the positive label stands among the classes. Unless it is stated, it is the last."""
    if positive is None:
        return 1
    labels = classes.tolist()
    if np.ndim(positive) or positive not in labels:
        raise InputError(
            f"`positive` is {positive!r}, and the target holds {labels[0]!r} and {labels[1]!r}. "
            "Set it to the one whose risk the constraints describe."
        )
    return labels.index(positive)


def refuse_reversed_labels(
    classes: np.ndarray,
    y: np.ndarray,
    columns: Columns,
    shares: np.ndarray,
    signs: Mapping[str, int],
) -> None:
    """Refuse to take the last label for positive where the rows plainly say it is the first.

    Every constraint would then oppose the data, and the model that obeys them is flat.
    """
    first, last = labels = classes.tolist()
    if labels in CONVENTIONAL:
        return
    support = np.array([sign * _trend(columns[name], y, shares) for name, sign in signs.items()])
    balance = (support * np.abs(support)).sum()  # chi-square for the constraints, less that against
    if balance < -(PLAIN_EVIDENCE**2) * np.sqrt(len(support)):
        raise InputError(
            f"The constraints would describe {last!r}, the label that sorts last, but in these "
            f"rows they describe {first!r}. Say which you mean: positive={first!r}, or "
            f"positive={last!r} to hold the model against the data."
        )


def _trend(x: np.ndarray, y: np.ndarray, shares: np.ndarray) -> float:
    """The rank correlation of a feature with the target, in standard errors."""
    seen = ~np.isnan(x)
    if not (seen.any() and np.ptp(x[seen]) and np.ptp(y[seen])):
        return 0.0
    ranks, y, shares = pd.Series(x[seen]).rank().to_numpy(), y[seen], shares[seen]
    shares = shares / shares.sum()
    (rank_mean, rank_spread), (mean, spread) = moments(ranks, shares), moments(y, shares)
    correlation = shares @ ((ranks - rank_mean) * (y - mean)) / (rank_spread * spread)
    return float(correlation / np.sqrt(shares @ shares))
