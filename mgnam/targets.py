"""Checking a target and its weights."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mgnam.errors import InputError
from mgnam.schema import LARGEST


def read(
    y: Any, sample_weight: Any, rows: int, classify: bool
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The target as float64, the weights, and a classifier's two classes, the positive one last."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != rows or not rows:
        raise InputError(f"X has {rows} rows and y has {len(y)}: they need as many, and some.")
    if pd.isna(y).any():
        raise InputError("The target y contains NaN or missing values. Drop those rows.")
    weights = None if sample_weight is None else _weights(sample_weight, rows)
    if not classify:
        y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        if (np.abs(y) > LARGEST).any():
            raise InputError(f"The target y holds a value beyond {LARGEST:g}.")
        return y, weights, None
    classes = _classes(y if weights is None else y[weights > 0])
    return (y == classes[1]).astype(np.float64), weights, classes


def _classes(y: np.ndarray) -> np.ndarray:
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


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if (weights < 0).any() or not weights.any():
        raise InputError("Sample weights must not be negative, and must not all be zero.")
    return weights
