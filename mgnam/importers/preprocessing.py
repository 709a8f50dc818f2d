"""Scikit-learn's scalers, imputers and encoders as columns over the raw features."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import preprocessing as library
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from mgnam.importers.columns import (
    Blank,
    Clip,
    Column,
    Feature,
    Fill,
    Flag,
    Level,
    NoPlainForm,
    Recode,
    Scale,
    sum_columns,
)
from mgnam.importers.inputs import is_number
from mgnam.schema.special import Codes
from mgnam.sums.transformer import DominanceSums

SCALERS = (library.StandardScaler, library.RobustScaler, library.MaxAbsScaler, library.MinMaxScaler)


@dataclass(frozen=True)
class Text:
    """A category on its way to an encoder."""

    name: str
    levels: tuple[str, ...]
    values: tuple[Any, ...]  # what each level has become so far, and last a missing value
    is_changed: bool = False

    @classmethod
    def of(cls, column: pd.Series) -> Text:
        levels = column.astype("category").cat.categories
        return cls(str(column.name), tuple(map(str, levels)), (*levels, missing_marker(column)))

    def numbered(self, numbers: Sequence[float]) -> Level:
        """With a number for each of `values`."""
        *known, missing = map(float, numbers)
        nonzero = {level: n for level, n in zip(self.levels, known, strict=True) if n}
        return Level(self.name, nonzero, other=0.0, missing=missing)


Made = Column | Text


def missing_marker(column: pd.Series) -> Any:
    """How the column spells a missing value."""
    markers = {type(cell): cell for cell in column[column.isna()]}
    if len(markers) > 1:
        raise NoPlainForm(
            f"{column.name!r} spells a missing value in several ways, which scikit-learn tells "
            "apart. Use NaN throughout."
        )
    return next(iter(markers.values()), math.nan)


class Preprocessing:
    """Follows the columns of `X` through fitted steps."""

    def __init__(self, X: pd.DataFrame) -> None:
        self._raw = [Feature(name) if is_number(X[name]) else Text.of(X[name]) for name in X]
        self.special_values: Codes = {}
        self.closed: set[str] = set()  # features of which an encoder refuses new values

    def through_all(self, steps: Iterable[Any], given: Sequence[Made] | None = None) -> list[Made]:
        made = list(self._raw if given is None else given)
        for step in steps:
            made = list(self._through(step, made))
        return made

    def _through(self, step: Any, given: list[Made]) -> Iterable[Made]:
        match step:
            case None | "passthrough" | library.FunctionTransformer(func=None):
                return given
            case "drop":
                return []
            case Pipeline():
                return self.through_all((own for _, own in step.steps), given)
            case ColumnTransformer():
                return self._side_by_side(step, given)
            case SelectorMixin():
                return [given[at] for at in step.get_support(indices=True)]
            case SimpleImputer():
                return self._imputed(step, given)
            case library.OneHotEncoder() | library.OrdinalEncoder():
                return self._encoded(step, given)
            case DominanceSums():
                return self._summed(step, given)
            case _ if isinstance(step, SCALERS):
                return (_scaled(step, at, _number(own)) for at, own in enumerate(given))
        raise NoPlainForm(f"There is no prover for a pipeline with a {type(step).__name__}.")

    def _side_by_side(self, step: ColumnTransformer, given: list[Made]) -> Iterator[Made]:
        weights = step.transformer_weights or {}
        for name, transformer, _ in step.transformers_:
            chosen = [given[at] for at in step._transformer_to_input_indices[name]]
            for made in self._through(transformer, chosen) if chosen else ():
                if weights.get(name, 1) <= 0:
                    raise NoPlainForm(
                        f"The transformer {name!r} has a weight that is not positive."
                    )
                yield Scale(_number(made), factor=weights[name]) if name in weights else made

    def _imputed(self, step: SimpleImputer, given: list[Made]) -> Iterator[Made]:
        """A feature that had no value in training is dropped. Indicators come last."""
        code = step.missing_values
        marks: list[Column] = []
        for own, fill in zip(given, step.statistics_, strict=True):
            filled: Made
            if isinstance(own, Text):
                found = [_is_code(value, code) for value in own.values]
                values = (fill if hit else v for v, hit in zip(own.values, found, strict=True))
                filled = replace(own, values=tuple(values), is_changed=True)
                marks.append(own.numbered(found))
            else:
                blank = own if pd.isna(code) else Blank(own, (float(code),))
                filled = Fill(blank, float(fill))
                marks.append(Flag(blank))
                if not pd.isna(code):
                    self._declare(own, (float(code),))
            if step.keep_empty_features or not pd.isna(fill):
                yield filled
        if step.add_indicator:
            yield from (marks[at] for at in step.indicator_.features_)

    def _encoded(self, step: Any, given: list[Made]) -> Iterator[Made]:
        """The encoder itself is asked what each value becomes, so that no setting is misread."""
        is_one_hot = isinstance(step, library.OneHotEncoder)
        ends = np.cumsum([0, *(step._n_features_outs if is_one_hot else [1] * len(given))])
        for at, own in enumerate(given):
            outputs = slice(ends[at], ends[at + 1])
            if step.handle_unknown == "error":
                self.closed.update([own.name] if isinstance(own, Text) else own.features)
            if isinstance(own, Text):
                yield from map(own.numbered, _encodings(step, at, own.values, outputs).T)
                continue
            known = [float(level) for level in step.categories_[at] if not pd.isna(level)]
            unseen = 2 * max(map(abs, known), default=0.0) + 1
            for *numbers, other, missing in _encodings(
                step, at, [*known, unseen, math.nan], outputs
            ).T:
                yield Recode(own, dict(zip(known, numbers, strict=True)), other, missing)

    def _summed(self, step: DominanceSums, given: list[Made]) -> Iterator[Made]:
        by_name = dict(zip(step.plan_.features, given, strict=True))
        numbers = {name: own for name, own in by_name.items() if isinstance(own, Column)}
        for name, codes in (step.plan_.codes or {}).items():
            self._declare(by_name[name], codes)
        made = sum_columns(step.plan_)
        for name in step.plan_.origins:
            yield made[name].after(numbers) if name in made else by_name[name]

    def _declare(self, column: Made, codes: tuple[float, ...]) -> None:
        if isinstance(column, Feature):
            self.special_values[column.name] = codes


def _is_code(value: Any, code: Any) -> bool:
    """As an imputer decides: NaN finds only NaN, and pandas' NA finds whatever is missing."""
    if code is pd.NA or value is pd.NA:
        return bool(pd.isna(value) and pd.isna(code))
    return bool(value == code or (value != value and code != code))


def _number(made: Made) -> Column:
    if isinstance(made, Column):
        return made
    try:
        return made.numbered(np.array(made.values, np.float64).tolist())
    except (TypeError, ValueError):
        raise NoPlainForm(f"The pipeline scales {made.name!r}, which holds text.") from None


def _scaled(step: Any, at: int, column: Column) -> Column:
    if isinstance(step, library.MinMaxScaler):
        scaled = Scale(column, factor=float(step.scale_[at]), offset=float(step.min_[at]))
        return Clip(scaled, *step.feature_range) if step.clip else scaled
    centres = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    centre = 0.0 if centres is None else float(centres[at])
    scaled = Scale(column, centre, 1.0 if step.scale_ is None else float(step.scale_[at]))
    return Clip(scaled, -1.0, 1.0) if getattr(step, "clip", False) else scaled


def _encodings(step: Any, at: int, values: Sequence[Any], outputs: slice) -> np.ndarray:
    """A row for each value of the encoder's input `at`. It is NaN for one that is refused."""
    rows = np.array([[own[0] for own in step.categories_]] * len(values), dtype=object)
    rows[:, at] = values
    try:
        with warnings.catch_warnings(action="ignore"):  # of unseen values and of missing names
            encoded = step.transform(rows)
    except (TypeError, ValueError):
        if len(values) == 1:
            return np.full((1, outputs.stop - outputs.start), np.nan)
        halves = values[: len(values) // 2], values[len(values) // 2 :]
        return np.vstack([_encodings(step, at, half, outputs) for half in halves])
    return np.asarray(encoded.toarray() if issparse(encoded) else encoded, np.float64)[:, outputs]
