"""Any model in the one form that explanations read: functions of columns that add up to a score."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mgnam.model.fitted import FittedModel
from mgnam.model.terms import Names, Term
from mgnam.schema.features import Columns, Feature
from mgnam.schema.special import Codes, without_codes

ROWS_IN_A_CALL = 5000

Summand = Callable[[Columns], np.ndarray]
ScoreFunction = Callable[[pd.DataFrame], np.ndarray]
TypicalRow = Mapping[str, float | str | None]  # a number or a level for each feature


@dataclass(frozen=True)
class Scorer:
    """The `summands` add up to the score, less a constant. Each reads only its own features.

    A black box has one summand. An MGNAM has one for each term, so that changing a feature costs
    only the terms that hold it.
    """

    features: tuple[Feature, ...]
    summands: Mapping[Names, Summand]

    @classmethod
    def of_model(cls, model: FittedModel) -> Scorer:
        reading = defaultdict(list)
        for term in model.terms:
            reading[tuple(sorted(term.reads))].append(term)
        return cls(model.features, {read: partial(_total, own) for read, own in reading.items()})

    @classmethod
    def of_function(cls, score: ScoreFunction, features: Sequence[Feature]) -> Scorer:
        """`score` takes a frame of float64 and category columns."""

        def summand(columns: Columns) -> np.ndarray:
            return np.asarray(score(to_frame(columns, features)), np.float64)

        return cls(tuple(features), {tuple(feature.name for feature in features): summand})

    @classmethod
    def of_rows(
        cls, score: ScoreFunction, X: pd.DataFrame, codes: Codes | None = None
    ) -> tuple[Scorer, Columns]:
        """With the features and typical values of `X`, and its columns."""
        features, columns = describe_frame(X, codes)
        typical = typical_row(without_codes(X, codes or {}))
        return cls.of_function(score, features).with_typical(typical), columns

    @cached_property
    def typical(self) -> Columns:
        """One row. A feature that training never saw is missing in it."""
        return {
            f.name: np.array(
                [np.nan if f.levels is not None and f.typical < 0 else f.typical], float
            )
            for f in self.features
        }

    def with_typical(self, row: TypicalRow) -> Scorer:
        def stated(feature: Feature) -> Feature:
            if (value := row[feature.name]) is None:
                return replace(feature, typical=np.nan)
            place = value if feature.levels is None else feature.levels.index(value)
            return replace(feature, typical=float(place))

        return replace(self, features=tuple(map(stated, self.features)))

    def score(self, columns: Columns) -> np.ndarray:
        parts = (summand(columns) for summand in self.summands.values())
        return sum(parts, np.zeros(row_count(columns)))

    def typical_rows(self, varied: Columns) -> Columns:
        """Rows with these columns, and every other feature at its typical value."""
        return repeated(self.typical, row_count(varied)) | varied

    def excess(self, columns: Columns, sets: Sequence[Names]) -> np.ndarray:
        """How far each row's score falls when a set of features is made typical: (sets, rows)."""
        falls = np.zeros((len(sets), row_count(columns)))
        for read, touching in self._touching(sets).items():
            summand, own = self.summands[read], {name: columns[name] for name in read}
            typical = {name: self.typical[name] for name in read}
            values = summand(own)
            if all(len(names) == len(read) for names in touching.values()):
                for at in touching:
                    falls[at] += values - summand(typical)
                continue
            for at, rows, changed in self._swapped(summand, own, touching, keep_own=False):
                falls[at][rows] += values[rows] - changed
        return falls

    def alone(self, columns: Columns, sets: Sequence[Names]) -> np.ndarray:
        """How far the typical row's score rises when it takes a set from each row: (sets, rows)."""
        rises = np.zeros((len(sets), row_count(columns)))
        for read, touching in self._touching(sets).items():
            summand, own = self.summands[read], {name: columns[name] for name in read}
            usual = summand({name: self.typical[name] for name in read})
            for at, rows, changed in self._swapped(summand, own, touching, keep_own=True):
                rises[at, rows] += changed - usual
        return rises

    def _swapped(
        self, summand: Summand, columns: Columns, sets: Mapping[int, list[str]], *, keep_own: bool
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each set: its number, the rows that are not typical in it, and their new values.

        The set is made typical in those rows, or with `keep_own` everything else is. Sets with few
        rows share a call, since a wrapped model takes milliseconds over even one row.
        """
        waiting: list[tuple[int, np.ndarray, Columns]] = []
        for number, (at, names) in enumerate(sets.items(), start=1):
            differs = np.any([columns[name] != self.typical[name] for name in names], axis=0)
            rows = np.flatnonzero(differs)
            mixed = {
                name: own[rows]
                if (name in names) == keep_own
                else self.typical[name].repeat(len(rows))
                for name, own in columns.items()
            }
            waiting.append((at, rows, mixed))
            ends = np.cumsum([len(rows) for _, rows, _ in waiting])
            if ends[-1] >= ROWS_IN_A_CALL or (ends[-1] and number == len(sets)):
                values = summand(stacked([mixed for _, _, mixed in waiting]))
                for entry, part in zip(waiting, np.split(values, ends[:-1]), strict=True):
                    yield entry[0], entry[1], part
                waiting = []

    def _touching(self, sets: Sequence[Names]) -> dict[Names, dict[int, list[str]]]:
        """For each summand that reads any, the features that it reads of each set."""
        sets_with = defaultdict(list)
        for at, names in enumerate(sets):
            for name in names:
                sets_with[name].append(at)
        touching: dict[Names, dict[int, list[str]]] = defaultdict(dict)
        for read in self.summands:
            for name in read:
                for at in sets_with[name]:
                    touching[read].setdefault(at, []).append(name)
        return touching


def _total(terms: Sequence[Term], columns: Columns) -> np.ndarray:
    return sum((term(columns) for term in terms[1:]), terms[0](columns))


def undescribed(name: str, levels: Iterable[str] | None, codes: Iterable[float] = ()) -> Feature:
    """A feature whose range and typical value are not known."""
    known = None if levels is None else tuple(levels)
    return Feature(name, np.nan, np.nan, np.nan, False, known, special=tuple(codes))


def describe_frame(
    X: pd.DataFrame, codes: Codes | None = None
) -> tuple[tuple[Feature, ...], Columns]:
    """The features and columns of a frame of numbers and categories, as methods are given it."""
    features, columns = [], {}
    for name, column in X.items():
        levels = None
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels, positions = column.cat.categories, column.cat.codes.to_numpy()
            columns[name] = np.where(positions < 0, np.nan, positions)
        else:
            columns[name] = column.to_numpy(np.float64, na_value=np.nan)
        features.append(undescribed(name, levels, (codes or {}).get(name, ())))
    return tuple(features), columns


def to_frame(columns: Columns, features: Sequence[Feature]) -> pd.DataFrame:
    def column(feature: Feature) -> np.ndarray | pd.Categorical:
        if feature.levels is None:
            return columns[feature.name]
        codes = np.nan_to_num(columns[feature.name], nan=-1).astype(np.intp)
        return pd.Categorical.from_codes(codes, list(feature.levels))

    return pd.DataFrame({feature.name: column(feature) for feature in features})


def typical_row(X: pd.DataFrame) -> dict[str, float | str | None]:
    """Each number's lower median, and each category's commonest level."""

    def typical(values: pd.Series) -> float | str | None:
        if values.empty:
            return None
        if isinstance(values.dtype, pd.CategoricalDtype):
            return values.mode().iloc[0]
        return float(values.quantile(0.5, interpolation="lower"))

    return {name: typical(column.dropna()) for name, column in X.items()}


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def stacked(parts: Sequence[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def repeated(row: Columns, count: int) -> Columns:
    return {name: value.repeat(count) for name, value in row.items()}
