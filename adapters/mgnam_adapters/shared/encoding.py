"""Raw features as a matrix of numbers, for methods that take nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.explain.terms import Terms
from mgnam.importers import columns as plain
from mgnam.schema.levels import Levels

# Rarer levels count as unseen, which bounds the matrix's width.
MAX_INDICATED_LEVELS = 100


@dataclass(frozen=True)
class Column:
    """A column of the matrix: a feature's value, or an indicator of one level or of no value."""

    feature: str
    kind: Literal["number", "level", "missing"]
    level: str = ""
    centre: float = 0.0
    scale: float = 1.0

    @property
    def name(self) -> str:
        suffix = {"number": "", "level": f"={self.level}", "missing": " is missing"}
        return self.feature + suffix[self.kind]


@dataclass(frozen=True)
class Encoder:
    """Learns from training rows how to turn numbers and categories into float64 columns.

    A missing number becomes the median, and a category becomes one indicator per level. A feature
    with missing values in the training rows also gets an indicator of that. An unseen level sets
    no indicator. Each number's column increases with the feature, so its direction carries over;
    standardizing scales each on its own, so dominance between features does not. Make one with
    `Encoder.fit`.

    Parameters
    ----------
    features
        The names of the raw features, in order.
    medians
        What stands in for each number's missing values.
    levels
        Each category's levels, most frequent first.
    columns
        What each column of the matrix holds.
    """

    features: tuple[str, ...]
    medians: dict[str, float]
    levels: dict[str, list[str]]
    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, X: pd.DataFrame, *, standardize: bool = False) -> Encoder:
        """Learn the medians, the levels and the columns.

        Parameters
        ----------
        X
            The training rows.
        standardize
            Whether each number gets mean 0 and variance 1. Indicators stay 0 or 1.
        """
        medians = {name: _median(X[name]) for name in X if X[name].dtype.kind in "biuf"}
        levels = {name: _levels(X[name]) for name in X if name not in medians}
        columns: list[Column] = []
        for name in X:
            if name in levels:
                columns += [Column(name, "level", v) for v in levels[name][:MAX_INDICATED_LEVELS]]
            elif standardize:
                columns.append(_standardized(name, _filled(X[name], medians[name])))
            else:
                columns.append(Column(name, "number"))
            if X[name].isna().any():
                columns.append(Column(name, "missing"))
        return cls(tuple(X.columns), medians, levels, tuple(columns))

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """`X` as a finite matrix, with one column for each of `columns`."""
        matrix = np.empty((len(X), len(self.columns)), order="F")
        for position, values in enumerate(self._encoded(X)):
            matrix[:, position] = values
        return matrix

    def codes(self, X: pd.DataFrame) -> np.ndarray:
        """`X` for trees, a column per feature: levels are numbered; NaN is missing or unseen."""
        matrix = np.empty((len(X), len(self.features)))
        for position, name in enumerate(self.features):
            is_category = name in self.levels
            matrix[:, position] = self._codes(X[name]) if is_category else _filled(X[name], np.nan)
        return matrix

    def plain_codes(self) -> list[plain.Column]:
        """The columns of `codes`, as plain data."""
        return [
            plain.coded(name, self.levels[name]) if name in self.levels else plain.Feature(name)
            for name in self.features
        ]

    def plain_columns(self) -> list[plain.Column]:
        """The columns of `transform` before they are centred and scaled, as plain data."""

        def made(column: Column) -> plain.Column:
            name = column.feature
            if column.kind == "number":
                return plain.Fill(plain.Feature(name), self.medians[name])
            if column.kind == "level":
                return plain.Level(name, {column.level: 1.0}, other=0.0, missing=0.0)
            if name in self.levels:
                return plain.Level(name, {}, other=0.0, missing=1.0)
            return plain.Flag(plain.Feature(name))

        return list(map(made, self.columns))

    @property
    def names(self) -> list[str]:
        """The name of each column."""
        return [column.name for column in self.columns]

    @property
    def sources(self) -> list[str]:
        """The feature behind each column."""
        return [column.feature for column in self.columns]

    def signs(self, constraints: Constraints) -> tuple[int, ...]:
        """Each column's direction under `constraints`: 1, -1, or 0 if free, as indicators are."""
        signs = constraints.signs
        return tuple(signs.get(c.feature, 0) if c.kind == "number" else 0 for c in self.columns)

    def by_feature(self, values: np.ndarray) -> pd.DataFrame:
        """Add up `values` by row and column, such as contributions, into one per feature."""
        sources = np.array(self.sources, dtype=object)
        return pd.DataFrame({f: values[:, sources == f].sum(axis=1) for f in self.features})

    def terms(self, values: np.ndarray) -> Terms:
        """`by_feature` of `values`, as a model's terms."""
        return {(name,): part.to_numpy() for name, part in self.by_feature(values).items()}

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Encoder:
        """The encoder whose `to_dict` is `stored`."""
        columns = tuple(Column(**column) for column in stored["columns"])
        return replace(cls(**stored), features=tuple(stored["features"]), columns=columns)

    def _encoded(self, X: pd.DataFrame) -> Iterator[np.ndarray]:
        codes = {name: self._codes(X[name]) for name in self.levels}
        for column in self.columns:
            name = column.feature
            if column.kind == "number":
                yield (_filled(X[name], self.medians[name]) - column.centre) / column.scale
            elif column.kind == "level":
                yield codes[name] == self.levels[name].index(column.level)
            else:
                yield X[name].isna().to_numpy()

    def _codes(self, column: pd.Series) -> np.ndarray:
        positions = Levels(str(column.name), self.levels[column.name]).positions(column)
        return np.where(positions < 0, np.nan, positions)


def _filled(column: pd.Series, fill: float) -> np.ndarray:
    return column.astype(np.float64).fillna(fill).to_numpy()


def _median(column: pd.Series) -> float:
    return float(column.median()) if column.notna().any() else 0.0


def _levels(column: pd.Series) -> list[str]:
    counts = column.dropna().astype(str).value_counts()
    return list(counts.sort_index().sort_values(ascending=False, kind="stable").index)


def _standardized(name: str, values: np.ndarray) -> Column:
    # A constant's deviation can come out as rounding error in place of 0.
    scale = float(values.std()) if np.ptp(values) else 1.0
    return Column(name, "number", centre=float(values.mean()), scale=scale)
