"""A user's table as columns of float64, read the same way in fitting and in prediction."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from mgnam.errors import InputError, did_you_mean

# By feature name. A category is its level's position, or UNSEEN; NaN is a missing value.
Columns = dict[str, np.ndarray]
UNSEEN = -1
MAX_LEVELS = 256  # rarer levels get no weight of their own
LARGEST = 1e100  # squares and sums of anything larger could overflow
NUMBERS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")


@dataclass(frozen=True)
class Feature:
    name: str
    typical: float  # the median or the commonest level, for showing one row
    low: float
    high: float
    whole: bool
    levels: tuple[str, ...] | None = None  # None for a number
    ranked: bool = False  # ordered levels, modelled as the numbers 0, 1, 2, ...

    @property
    def is_category(self) -> bool:
        return self.levels is not None and not self.ranked

    def shown(self, value: float) -> float | str | None:
        """A value as the user would write it."""
        if self.levels is None:
            return float(value)
        return None if value == UNSEEN else self.levels[round(value)]


def has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def as_frame(X: Any) -> pd.DataFrame:
    """`X` with text for column names. An array's columns are x0, x1 and so on."""
    if not isinstance(X, pd.DataFrame):
        names = getattr(X, "columns", None)
        X = pd.DataFrame(check_array(X, dtype=np.float64, ensure_all_finite=False), columns=names)
    if not has_names(X):
        X = X.set_axis([f"x{position}" for position in range(X.shape[1])], axis=1)
    if X.columns.empty:
        raise InputError("X has no columns.")
    if not X.columns.is_unique:
        raise InputError(f"Two columns are called {X.columns[X.columns.duplicated()][0]!r}.")
    return X


def describe(X: pd.DataFrame, constrained: Collection[str]) -> tuple[Feature, ...]:
    return tuple(_describe(X[name], name in constrained) for name in X.columns)


def read(X: pd.DataFrame, features: Collection[Feature]) -> Columns:
    for feature in features:
        if feature.name not in X.columns:
            hint = did_you_mean(feature.name, set(X.columns) - {known.name for known in features})
            raise InputError(f"The model needs a column called {feature.name!r}.{hint}")
    return {
        feature.name: (
            _numbers(X[feature.name])
            if feature.levels is None
            else _codes(X[feature.name], feature)
        )
        for feature in features
    }


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _describe(column: pd.Series, constrained: bool) -> Feature:
    name = str(column.name)
    content = pd.api.types.infer_dtype(column)
    if content not in (*NUMBERS, "string", "categorical", "empty"):
        raise InputError(
            f"{name!r} holds {content} values. Make them all numbers, all text or a Categorical."
        )
    if content in NUMBERS:
        values = np.sort(_numbers(column))  # missing values last
        values = (
            values[: np.searchsorted(values, np.nan)] if np.isfinite(values[0]) else np.zeros(1)
        )
        median, low, high = values[[(len(values) - 1) // 2, 0, -1]].tolist()
        return Feature(name, median, low, high, whole=bool((values == np.rint(values)).all()))
    if constrained and getattr(column.dtype, "ordered", False):
        levels = tuple(map(_label, column.cat.categories))
        return Feature(name, len(levels) // 2, 0, len(levels) - 1, True, levels, ranked=True)
    if constrained:
        raise InputError(
            f"A constraint names {name!r}, whose values have no order. "
            "Give it numbers or an ordered pandas Categorical, or remove the constraint."
        )
    counts = column.value_counts(sort=False).rename(_label).groupby(level=0, observed=True).sum()
    counts = counts[counts > 0].nlargest(MAX_LEVELS)
    levels = tuple(sorted(counts.index))
    typical = levels.index(counts.index[0]) if levels else UNSEEN
    return Feature(name, typical, 0, len(levels) - 1, True, levels)


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name!r} must hold numbers: {error}.") from None
    if (np.abs(values) > LARGEST).any():
        raise InputError(f"{column.name!r} holds infinity or a value beyond {LARGEST:g}.")
    return values


def _codes(column: pd.Series, feature: Feature) -> np.ndarray:
    rows, distinct = pd.factorize(column)
    position = {level: code for code, level in enumerate(feature.levels or ())}
    codes = [position.get(_label(value), UNSEEN) for value in distinct]
    if feature.ranked and UNSEEN in codes:
        raise InputError(
            f"{feature.name!r} holds {distinct[codes.index(UNSEEN)]!r}, "
            f"which has no place among its ordered levels {feature.levels}."
        )
    return np.array([*codes, np.nan])[rows]  # factorize gives a missing value -1


def _label(level: object) -> str:
    """Levels are compared as text. One missing value turns a column's 3 into 3.0."""
    is_whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return str(int(level)) if is_whole else str(level)  # type: ignore[call-overload]
