"""Where a feature's rows lie: the points at which to show it, and the rows behind each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mgnam.model.axes import Category, Number
from mgnam.model.bands import Band
from mgnam.model.fitted import FittedModel
from mgnam.model.tables import ShapeTerm
from mgnam.schema.features import UNSEEN, Feature, label_of

MISSING = "(missing)"  # a level may be called missing
MOST_POINTS = 50  # of a count that is shown at every value
QUANTILES = np.array([0, 0.001, 0.003, 0.01, *np.arange(1, 40) / 40, 0.99, 0.997, 0.999, 1])
EVEN_POINTS = 16


@dataclass(frozen=True)
class Marginal:
    """A feature's values as `Columns` hold them: amounts in order, then levels, codes and NaN."""

    feature: Feature
    values: np.ndarray
    rows: np.ndarray  # that hold each value, or lie nearest to it
    is_counted: bool = True  # otherwise the rows are only a guess at the proportions

    @classmethod
    def of(
        cls,
        feature: Feature,
        values: np.ndarray,
        rows: np.ndarray | None = None,
        points: Sequence[float] | np.ndarray | None = None,
    ) -> Marginal:
        """From a column, or from values with their rows. `points` fixes the amounts to show."""
        rows = np.ones(len(values)) if rows is None else rows
        if feature.levels is None:
            states = np.array(feature.special, float)
            is_amount = ~np.isnan(values) & ~np.isin(values, states)
            state_rows = np.array([rows[values == code].sum() for code in states])
        else:
            states, is_amount = (
                np.arange(len(feature.levels), dtype=float),
                np.zeros(len(rows), bool),
            )
            known = values >= 0
            state_rows = np.bincount(values[known].astype(np.intp), rows[known], len(states))
        if missing := rows[np.isnan(values)].sum():
            states, state_rows = np.append(states, np.nan), np.append(state_rows, missing)
        amounts, mass = values[is_amount], rows[is_amount]
        shown = np.setdiff1d(_points(amounts, mass) if points is None else points, states)
        nearest = np.bincount(_nearest(shown, amounts), mass, len(shown))
        return cls(feature, np.append(shown, states), np.append(nearest, state_rows))

    @classmethod
    def of_model(cls, model: FittedModel, feature: Feature) -> Marginal:
        """From the counts that the model stored, or else from the feature's range."""
        for band in model.bands:
            if band.features == (feature.name,):
                return cls._of_band(feature, band, _corners(model, feature))
        if feature.levels is not None:
            spread = np.arange(len(feature.levels), dtype=float)
        else:
            spread = _knots(model, feature)
        return replace(cls.of(feature, spread), is_counted=False)

    @classmethod
    def _of_band(cls, feature: Feature, band: Band, corners: np.ndarray) -> Marginal:
        quantity = band.quantity
        if isinstance(quantity, Category):
            states = [np.nan, UNSEEN, *range(quantity.levels)]
        else:
            states = [np.nan, *quantity.codes] if isinstance(quantity, Number) else []
        values, rows = np.array([*band.amounts, *states]), np.array([*band.rows, *band.state_rows])
        if feature.levels is not None:
            return cls.of(feature, values.round(), rows)
        points = np.array([*band.amounts, *corners, feature.low, feature.high])
        if feature.whole and feature.high - feature.low < MOST_POINTS:
            points = np.arange(feature.low, feature.high + 1)
        return cls.of(feature, values, rows, points.clip(feature.low, feature.high))

    @property
    def is_amount(self) -> np.ndarray:
        is_code = np.isin(self.values, self.feature.special)
        return ~np.isnan(self.values) & ~is_code & (self.feature.levels is None)

    @property
    def labels(self) -> list[str]:
        """Empty for an amount."""
        levels = self.feature.levels

        def label(value: float) -> str:
            if np.isnan(value):
                return MISSING
            return label_of(value) if levels is None else str(levels[int(value)])

        return ["" if a else label(v) for v, a in zip(self.values, self.is_amount, strict=True)]

    def coarse(self, most: int) -> Marginal:
        """At most so many amounts, from the least to the greatest, and the commonest states."""
        amounts, states = np.flatnonzero(self.is_amount), np.flatnonzero(~self.is_amount)
        if len(amounts) > most:
            # Half by rows and half by points, so that one common value does not take every place.
            mass = self.rows[amounts] / (self.rows[amounts].sum() or 1) + 1 / len(amounts)
            middles = mass.cumsum() - mass / 2
            amounts = amounts[
                np.unique(_nearest(middles, np.linspace(middles[0], middles[-1], most)))
            ]
        commonest = np.sort(states[np.argsort(-self.rows[states], kind="stable")[:most]])
        kept = np.append(amounts, commonest)
        return replace(self, values=self.values[kept], rows=self.rows[kept])

    def positions(self, column: np.ndarray) -> np.ndarray:
        """Each row's place among the values, or -1 for a state that is not among them."""
        amounts = self.values[self.is_amount]
        is_amount = ~np.isnan(column) & ~np.isin(column, self.feature.special)
        found = np.where(is_amount & (len(amounts) > 0), _nearest(amounts, column), -1)
        for at in np.flatnonzero(~self.is_amount):
            state = self.values[at]
            found[np.isnan(column) if np.isnan(state) else column == state] = at
        return found

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """A column with these proportions, in random order."""
        if not self.rows.sum():
            return np.full(count, np.nan)
        shares = (np.arange(count) + 0.5) / count
        found = np.searchsorted(self.rows.cumsum(), shares * self.rows.sum())
        return random.permutation(self.values[found])


def _points(amounts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Every value of a short count. Otherwise quantiles, with even steps across the gaps."""
    amounts, rows = amounts[rows > 0], rows[rows > 0]
    distinct = np.unique(amounts)
    if len(distinct) < 2:
        return distinct
    low, high = distinct[[0, -1]]
    is_whole = np.array_equal(distinct, distinct.round())
    if is_whole and high - low < MOST_POINTS:
        return np.arange(low, high + 1)
    if len(distinct) <= EVEN_POINTS:
        return distinct
    even = np.linspace(low, high, EVEN_POINTS)
    quantiles = np.quantile(amounts, QUANTILES, weights=rows, method="inverted_cdf")
    return np.union1d(quantiles, even.round() if is_whole else even)


def _nearest(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted(points[:-1] / 2 + points[1:] / 2, values)


def _corners(model: FittedModel, feature: Feature) -> np.ndarray:
    own = (t for t in model.terms if isinstance(t, ShapeTerm) and t.features == (feature.name,))
    return np.array([corner for term in own for corner in term.corners])


def _knots(model: FittedModel, feature: Feature) -> np.ndarray:
    """Amounts that follow the training rows as far as the model tells, over their whole range."""
    known = (term.knots(feature.name) for term in model.terms if feature.name in term.features)
    knots = np.array([feature.low, *next(filter(len, known), [feature.typical]), feature.high])
    places = np.linspace(0, len(knots) - 1, 4 * MOST_POINTS)
    spread = np.interp(places, range(len(knots)), knots).clip(feature.low, feature.high)
    return spread.round() if feature.whole else spread
