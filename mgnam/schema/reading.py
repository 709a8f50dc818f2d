"""A user's table as columns of float64, read the same way in fitting and in prediction."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.features import LARGEST, Columns, Feature, absent, label_of
from mgnam.schema.frames import as_pandas
from mgnam.schema.levels import distinct_cells
from mgnam.schema.numbers import as_cells, parse_numbers, to_float64, unit
from mgnam.schema.text import example, is_text

NUMBERS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")
_EITHER_COMMA = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"  # 1,234 is about one, or over a thousand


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
    return X if has_names(X) else X.set_axis(numbered(X.shape[1]), axis=1)


def numbered(count: int) -> list[str]:
    """The names of an array's columns."""
    return [f"x{at}" for at in range(count)]


def frame_of(X: Any) -> pd.DataFrame:
    """Rows for a judge of any model. Unlike an estimator, it takes an array that holds text."""
    X = as_pandas(X)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects().add_prefix("x")
    if frame.empty:
        raise InputError("An audit or a proof needs at least one row of features.")
    return frame


def with_text_labels(X: pd.DataFrame) -> pd.DataFrame:
    """A label that is not text gives way to x0, x1 and so on, by position."""
    labels = zip(X.columns, numbered(X.shape[1]), strict=True)
    X = X.set_axis([own if isinstance(own, str) else name for own, name in labels], axis=1)
    _require_distinct(X.columns)
    return X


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


def read(X: pd.DataFrame, features: Collection[Feature]) -> Columns:
    for feature in features:
        if feature.name not in X.columns:
            raise absent(feature.name, set(X.columns) - {known.name for known in features})
    return {feature.name: read_column(X[feature.name], feature) for feature in features}


def read_column(column: pd.Series, feature: Feature) -> np.ndarray:
    """One of `Columns`."""
    if feature.levels is None:
        return _numbers(column, feature)
    rows, cells = distinct_cells(column)
    return np.array([*map(feature.position, cells), np.nan])[rows]  # -1 is a missing value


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


def _numbers(column: pd.Series, feature: Feature) -> np.ndarray:
    if column.dtype.kind == "O":
        column = _parsed(column)
    try:
        values = (
            to_float64(column)
            if feature.restores_decimals
            else column.to_numpy(dtype=np.float64, na_value=np.nan)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{column.name!r} must hold numbers: {error}.") from None
    if (np.abs(values) > LARGEST).any():
        raise InputError(f"{column.name!r} holds infinity or a value beyond {LARGEST:g}.")
    if column.dtype.kind == "f" and column.dtype.itemsize == 4:
        for code in feature.special:  # float32 holds a long code only rounded
            values = np.where(values.astype(np.float32) == np.float32(code), code, values)
    return values


def _parsed(column: pd.Series) -> pd.Series:
    """Numbers that come as text or as objects. A model that was fitted on numbers knows no unit."""
    cells = as_cells(column.reset_index(drop=True))
    if sign := unit(cells):
        raise InputError(
            f"{column.name!r} is written with {sign}, and held bare numbers in training. "
            "Give it as numbers, in the unit that it had then."
        )
    numbers, words = parse_numbers(cells, ".")
    if len(words):
        raise InputError(f"{column.name!r} must hold numbers, but has {example(words)}.")
    if is_text(cells) and (doubtful := cells.str.fullmatch(_EITHER_COMMA)).any():
        raise InputError(
            f"{column.name!r} has {example(cells[doubtful])}, whose comma may set off decimals or "
            "thousands. Give the column as numbers."
        )
    return numbers
