"""Training rows, checked."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mgnam.constraints import Constraints
from mgnam.errors import InputError, did_you_mean
from mgnam.model.inputs import Distribution
from mgnam.model.schema import LARGEST, Columns, Feature, as_frame, describe, read, take


@dataclass(frozen=True)
class Rows:
    features: tuple[Feature, ...]
    columns: Columns
    y: np.ndarray
    weights: np.ndarray | None
    classes: np.ndarray | None  # a classifier's two labels, the positive one last

    @classmethod
    def of(
        cls, X: Any, y: Any, sample_weight: Any, constraints: Constraints, classify: bool
    ) -> Rows:
        frame = as_frame(X)
        y, weights, classes = _target(y, sample_weight, len(frame), classify)
        if weights is not None and not weights.all():
            frame, y, weights = frame[weights > 0], y[weights > 0], weights[weights > 0]
        features = describe(frame, constraints.signs)
        return cls(features, read(frame, features), y, weights, classes)

    @property
    def classify(self) -> bool:
        return self.classes is not None

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.columns:
                raise InputError(f"{name!r} is not a feature.{did_you_mean(name, self.columns)}")

    def subset(self, rows: np.ndarray) -> Rows:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, columns=take(self.columns, rows), y=self.y[rows], weights=weights)

    def bounding(self, constraints: Constraints) -> Constraints:
        """Check the constraints, and take each unstated bound from a range or from all levels."""
        ranks = {f.name: (f.low, f.high) for f in self.features if f.ranked}
        stated = Constraints(**constraints.to_dict() | {"bounds": ranks | constraints.bounds})
        return stated.bounded_by(pd.DataFrame(self.columns, copy=False))

    @cached_property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @cached_property
    def shares(self) -> np.ndarray:
        return (np.ones(len(self.y)) if self.weights is None else self.weights) / self.total_weight

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        return {name: Distribution.of(x, self.weights) for name, x in self.columns.items()}


def _target(
    y: Any, sample_weight: Any, rows: int, classify: bool
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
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
