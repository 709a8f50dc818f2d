"""Checking what comes beside the features: the target, weights, exposure, groups and times."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from mgnam.errors import InputError
from mgnam.model.losses import Link, Loss
from mgnam.model.offsets import offsets
from mgnam.schema.features import LARGEST
from mgnam.training.labels import positive_position, sorted_classes

MOST_REPEATS = 1e8  # of larger multiples, rounding could not tell whether they are whole


@dataclass(frozen=True)
class Target:
    y: np.ndarray  # 0 or 1 for two classes, and a rate where there is exposure
    weights: np.ndarray | None = None  # above zero and on any scale, times any exposure
    repeats: np.ndarray | None = None  # the observations that each row stands for
    classes: np.ndarray | None = None  # a classifier's two labels, sorted
    positive: int = 1  # the position of the label that is 1 in `y`
    exposure: np.ndarray | None = None  # `y` times this is the row's total
    offset: np.ndarray | None = None  # of a classifier's score; `y` and `weights` absorb any other
    sample_weights: np.ndarray | None = None  # a regression's, without exposure or offset


def checked(
    y: Any, sample_weight: Any, exposure: Any, positive: Any, loss: Loss, rows: int
) -> Target:
    """With exposure, the target becomes a rate, and the exposure multiplies its weight."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != rows or not rows:
        raise InputError(f"X has {rows} rows and y has {len(y)}: they need as many, and some.")
    if pd.isna(y).any():
        raise InputError("The target y contains NaN or missing values. Drop those rows.")
    weights = repeats = None
    if sample_weight is not None:
        weights = amounts(sample_weight, "sample_weight", "Sample weights", rows)
        repeats = _repeats(weights)
        weights = weights / weights.max() if repeats is None else repeats
    if loss.classifies:
        classes = sorted_classes(y if weights is None else y[weights > 0])
        at = positive_position(classes, positive)
        return Target((y == classes[at]).astype(np.float64), weights, repeats, classes, at)
    y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    sample_weights = weights
    if exposure is not None:
        exposure = amounts(exposure, "exposure", "Exposures", rows)
        weights = np.ones(rows) if weights is None else weights
        _require_exposure(y[weights > 0], exposure[weights > 0])
        weights = weights * (exposure / exposure.max())
    loss.check(y if weights is None else y[weights > 0])
    if exposure is not None:
        y = y / np.where(exposure > 0, exposure, 1)
    if (np.abs(y) > LARGEST).any():
        raise InputError(f"The target y holds a value beyond {LARGEST:g}.")
    return Target(y, weights, repeats, None, exposure=exposure, sample_weights=sample_weights)


def beside_offset(target: Target, offset: Any, loss: Loss) -> Target:
    """The target that is left to explain. Only a classifier's still has an offset."""
    offset = offsets(offset, loss, len(target.y))
    y, weights, left = loss.absorbing(target.y, target.weights, offset)
    exposure = target.exposure
    if loss.link == Link.LOG:  # the rate times the exposure stays the row's total
        exposure = loss.mean(offset) * (1 if exposure is None else exposure)
    return replace(target, y=y, weights=weights, exposure=exposure, offset=left)


def marks(values: Any, name: str, rows: int) -> np.ndarray | None:
    """Each row's group or time as a number, in the values' own order."""
    if values is None:
        return None
    if np.shape(values) != (rows,):
        raise InputError(f"{name} has shape {np.shape(values)}, but X has {rows} rows.")
    ranks = pd.factorize(pd.Series(values), sort=True)[0]
    if (ranks < 0).any():
        raise InputError(f"{name} has missing values. Every row needs one.")
    return ranks


def amounts(values: Any, name: str, noun: str, rows: int) -> np.ndarray:
    try:
        amounts = check_array(values, dtype=np.float64, ensure_2d=False, input_name=name)
    except ValueError as error:
        raise InputError(f"{name} needs a finite number for each row. {error}") from None
    if amounts.shape != (rows,):
        raise InputError(f"{name} has shape {amounts.shape}, but X has {rows} rows.")
    if (amounts < 0).any() or not amounts.any():
        raise InputError(f"{noun} must not be negative, and must not all be zero: check {name}.")
    return amounts


def _repeats(weights: np.ndarray) -> np.ndarray | None:
    """Weights that are whole multiples of the least one count rows. Others only share them out."""
    least = weights[weights > 0].min()
    if weights.max() / MOST_REPEATS > least:
        return None
    multiples = weights / least
    whole = np.rint(multiples)
    return whole if np.abs(multiples - whole).max() < 1e-6 else None


def _require_exposure(y: np.ndarray, exposure: np.ndarray) -> None:
    if impossible := np.count_nonzero((exposure == 0) & (y != 0)):
        raise InputError(
            f"The exposure is zero in {impossible:,} rows whose target is not, which gives no "
            "rate. Drop those rows, or correct their exposure."
        )
    if not exposure.any():
        raise InputError("No row has both a weight and an exposure above zero.")
