"""A user's table as columns of float64, read the same way in fitting and in prediction."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.model.inputs import Distribution
from mgnam.schema.features import LARGEST, UNSEEN, Columns, Feature, absent, label_of, ordinary
from mgnam.schema.frames import as_pandas

NUMBERS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")


def labels_of(X: Any) -> list[str] | None:
    """A table's column labels as text. An array has none."""
    return [label_of(label) for label in X.columns] if hasattr(X, "columns") else None


def has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def as_frame(X: Any) -> pd.DataFrame:
    """`X` with text for column names. Where it has other labels or none: x0, x1 and so on."""
    X = _frame(X)
    if X.columns.empty:
        raise InputError("X has no columns.")
    _require_distinct(pd.Index(labels_of(X)))
    return X if has_names(X) else X.set_axis([f"x{at}" for at in range(X.shape[1])], axis=1)


def matched(X: Any, features: Sequence[Feature], labels: Sequence[str] | None, owner: str) -> Any:
    """The columns of `X` under the features' names. `labels` are those seen in fitting.

    They are found by label, unless either table has none that say anything: an array, or a frame
    whose labels are just 0, 1, 2 and so on. Then they are taken by position.
    """
    X = _frame(X)
    present = pd.Index(labels_of(X))
    _require_distinct(present)
    if labels is not None:
        positions = present.get_indexer(labels)
        if (positions >= 0).all():
            in_place = len(present) == len(labels) and (np.diff(positions) > 0).all()
            X = X if in_place else X.iloc[:, positions]
        elif not (_is_numbering(present) or _is_numbering(labels)):
            raise absent(labels[int(positions.argmin())], present.difference(labels))
    if X.shape[1] != len(features):
        raise InputError(
            f"X has {X.shape[1]} features, but {owner} "
            f"is expecting {len(features)} features as input."
        )
    return X.set_axis([feature.name for feature in features], axis=1)


def describe(
    column: pd.Series, constrained: bool, codes: tuple[float, ...], weights: np.ndarray | None
) -> tuple[Feature, np.ndarray, Distribution]:
    """A training column's feature, its values, and the distribution of the ordinary ones."""
    name, content = str(column.name), pd.api.types.infer_dtype(column)
    if content in ("string", "categorical", "empty"):
        feature = _category(column, constrained)
        positions = _positions(column, feature)
        return feature, positions, Distribution.of(positions, weights)
    if content not in NUMBERS:
        raise InputError(
            f"{name!r} holds {content} values. Make them all numbers, all text or a Categorical."
        )
    values = _numbers(column, codes)
    seen = Distribution.of(ordinary(values, codes), weights)
    low, high = seen.values[[0, -1]].tolist()
    whole = bool((seen.values == np.rint(seen.values)).all())
    return Feature(name, seen.quantile(0.5), low, high, whole, special=codes), values, seen


def read(X: pd.DataFrame, features: Collection[Feature]) -> Columns:
    for feature in features:
        if feature.name not in X.columns:
            raise absent(feature.name, set(X.columns) - {known.name for known in features})
    return {
        feature.name: (
            _numbers(X[feature.name], feature.special)
            if feature.levels is None
            else _positions(X[feature.name], feature)
        )
        for feature in features
    }


def _frame(X: Any) -> pd.DataFrame:
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame):
        return X
    array = np.asarray(X) if isinstance(X, list) else X
    if not (
        type(array) is np.ndarray and array.ndim == 2 and array.size and array.dtype.kind in "biuf"
    ):
        from sklearn.utils import check_array  # slow to import, and words the refusals

        array = check_array(X, dtype=np.float64, ensure_all_finite=False)
    return pd.DataFrame(array, columns=getattr(X, "columns", None), copy=False)


def _require_distinct(labels: pd.Index) -> None:
    if not labels.is_unique:
        raise InputError(f"Two columns are called {labels[labels.duplicated()][0]!r}.")


def _is_numbering(labels: Sequence[str]) -> bool:
    return all(label == str(at) for at, label in enumerate(labels))


def _category(column: pd.Series, constrained: bool) -> Feature:
    name = str(column.name)
    if constrained and getattr(column.dtype, "ordered", False):
        levels = tuple(map(label_of, column.cat.categories))
        return Feature(name, len(levels) // 2, 0, len(levels) - 1, True, levels, ranked=True)
    if constrained:
        raise InputError(
            f"A constraint names {name!r}, whose values have no order. "
            "Give it numbers or an ordered pandas Categorical, or remove the constraint."
        )
    counts = column.value_counts(sort=False).rename(label_of).groupby(level=0, observed=True).sum()
    counts = counts[counts > 0]
    levels = tuple(sorted(counts.index))
    typical = levels.index(counts.idxmax()) if levels else UNSEEN
    return Feature(name, typical, 0, len(levels) - 1, True, levels)


def _numbers(column: pd.Series, codes: tuple[float, ...]) -> np.ndarray:
    try:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name!r} must hold numbers: {error}.") from None
    if (np.abs(values) > LARGEST).any():
        raise InputError(f"{column.name!r} holds infinity or a value beyond {LARGEST:g}.")
    if codes and column.dtype.kind == "f" and column.dtype.itemsize == 4:
        for code in codes:  # float32 holds a code such as -99.9 only rounded
            values = np.where(values == np.float32(code), code, values)
    return values


def _positions(column: pd.Series, feature: Feature) -> np.ndarray:
    rows, distinct = pd.factorize(column)
    return np.array([*map(feature.position, distinct), np.nan])[rows]  # -1 is a missing value
