"""The rows that a proof about a plain model covers: what each feature may hold."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints, Requirement
from mgnam.importers.columns import Step, around
from mgnam.order import Domain, takes_whole_steps
from mgnam.schema.special import Codes, is_special, without_codes

MOST_COUNT_LEVELS = 50  # a whole-valued feature with so few levels steps by one, as in the audit
SAMPLED_ROWS = 128
SPECK = 1e-30  # libraries take numbers that are nearer to 0 for 0, so the domain leaves them out

Point = dict[str, float]  # a row, with a category as its level's position
Points = dict[str, np.ndarray]


@dataclass(frozen=True)
class Range(Domain):
    """A feature's ordinary values, and the `extras` that it may hold but never steps from."""

    extras: tuple[float, ...] = ()  # special codes, and NaN if it may be missing
    dtype: Any = np.float64  # as the model takes it
    sample: np.ndarray = field(kw_only=True)  # its values in some real rows

    @property
    def is_category(self) -> bool:
        return isinstance(self.dtype, pd.CategoricalDtype)

    @property
    def codes(self) -> tuple[float, ...]:
        """The special codes that lie among its ordinary values."""
        return tuple(code for code in self.extras if self.low <= code <= self.high)

    def cells(self, cuts: Iterable[float]) -> tuple[np.ndarray, np.ndarray]:
        """The first and last ordinary value of each stretch that ends at a cut."""
        if self.is_category:
            return (np.arange(self.low, self.high + 1),) * 2
        ends = np.array([*cuts, *around(self.codes), self.high])
        speck = SPECK if self.room > 1e20 * SPECK else 0.0
        ends = np.where(np.abs(ends) < speck, 0.0 - speck * (ends < 0), ends)
        ends = np.floor(ends) if self.whole else ends
        lasts = np.unique(ends[(self.low <= ends) & (ends <= self.high)])
        firsts = np.append(
            self.low, lasts[:-1] + 1 if self.whole else np.nextafter(lasts[:-1], np.inf)
        )
        firsts = np.where(np.abs(firsts) < speck, speck * (firsts > 0), firsts)
        ordinary = ~np.isin(lasts, self.codes)
        return firsts[ordinary], lasts[ordinary]

    def column(self, values: np.ndarray) -> Any:
        if self.is_category:
            return pd.Categorical.from_codes(
                np.nan_to_num(values, nan=-1).astype(int), dtype=self.dtype
            )
        with np.errstate(invalid="ignore"):
            typed = values.astype(self.dtype)
        return typed if (typed == values).all() else values


@dataclass(frozen=True)
class Moves:
    """The steps that a requirement compares. Its features' `ranges` say where they may stand."""

    requirement: Requirement
    ranges: tuple[Range, ...]
    whole: bool
    longest: float

    @property
    def exist(self) -> bool:
        return self.longest > 0

    def points(self, smalls: Iterable[Any], bigs: Iterable[Any]) -> tuple[dict[str, Any], ...]:
        """The lower and the higher point, from the two ends of each feature's step."""
        lower, higher = {}, {}
        steps = zip(self.requirement.names, self.ranges, smalls, bigs, strict=True)
        for position, (name, own, small, big) in enumerate(steps):
            rises = (own.sign > 0) == (position == 0)  # the lesser feature takes its step back
            lower[name], higher[name] = (small, big) if rises else (big, small)
        return lower, higher


@dataclass(frozen=True)
class Space:
    ranges: dict[str, Range]
    special: Codes
    inexact: frozenset[int] = frozenset()  # as in `Step`

    @classmethod
    def of(
        cls, X: pd.DataFrame, constraints: Constraints, special: Codes, closed: Iterable[str] = ()
    ) -> Space:
        """Each feature takes what `X` shows, unless the constraints state its bounds.

        One that is `closed` takes only the very values in `X`, as the levels of a category.
        """
        stepped_in_units = {*constraints.bounds, *chain(*constraints.weak, *constraints.strong)}
        X = X.assign(
            **{name: _as_levels(X[name]) for name in closed if name not in stepped_in_units}
        )
        levels = {
            name: X[name].astype("category") for name in X if X[name].dtype.kind not in "biuf"
        }
        ranks = {
            n: own.cat.codes.where(own.notna()) for n, own in levels.items() if own.cat.ordered
        }
        signs, numbers = constraints.signs, X.assign(**ranks)
        constraints.bounded_by(without_codes(numbers, special))  # for its complaints
        rows = np.random.default_rng(0).integers(len(X), size=SAMPLED_ROWS)
        ranges = {}
        for name in X:
            bounds = constraints.bounds.get(name)
            own = (
                _of_levels(levels[name], bounds, rows)
                if name in levels
                else _of_numbers(X[name], bounds, special.get(name, ()), rows)
            )
            ranges[name] = replace(own, sign=signs.get(name, 1), interrupted=bool(own.extras))
        return cls(ranges, special)

    def bounding(self, constraints: Constraints) -> Constraints:
        """The constraints, with the bounds of each of their features."""
        ranges = {name: self.ranges[name] for name in constraints.signs}
        return constraints.with_bounds({name: (own.low, own.high) for name, own in ranges.items()})

    def step(self, requirement: Requirement) -> Step:
        rates = zip(requirement.names, (1, -1), strict=False)
        return Step(
            {name: way * self.ranges[name].sign for name, way in rates}, self.special, self.inexact
        )

    def moves(self, requirement: Requirement) -> Moves:
        own = [self.ranges[name] for name in requirement.names]
        whole = takes_whole_steps(own[0], own[-1])
        if not whole:
            own = [replace(r, whole=False) for r in own]
        if requirement.kind == "weak":
            low, high = max(r.low for r in own), min(r.high for r in own)
            low, high = (math.ceil(low), math.floor(high)) if whole else (low, high)
            extras = own[0].extras + own[1].extras
            own = [replace(r, low=low, high=high, whole=whole, extras=extras) for r in own]
        longest = min(r.room for r in own)
        is_count = whole and any(r.whole and r.room < MOST_COUNT_LEVELS for r in own)
        # Unit steps imply the longer ones, unless they leave a weak pair's diagonal or meet a code.
        if is_count and requirement.kind != "weak" and not any(r.codes for r in own):
            longest = 1
        if not whole and any(r.is_category for r in own):
            longest = 0  # there is nothing between two levels
        return Moves(requirement, tuple(own), whole, math.floor(longest) if whole else longest)

    def frame(self, points: Points) -> pd.DataFrame:
        """These features as the model takes them. Shorter columns repeat."""
        rows = max(map(len, points.values()), default=0)
        columns = {n: self.ranges[n].column(np.resize(x, rows)) for n, x in points.items()}
        return pd.DataFrame(columns, copy=False)

    def rows(self, *points: Point) -> pd.DataFrame:
        """Whole rows. A feature that the points leave open is as in one real row."""
        return self.frame(
            {
                name: np.array([point.get(name, own.sample[0]) for point in points], np.float64)
                for name, own in self.ranges.items()
            }
        )


def roundest(first: float, last: float) -> float:
    """A number of few digits from `first` to `last`, and away from both where there is room."""
    margin = 0 if first.is_integer() and last.is_integer() else (last - first) / 16
    middle = first / 2 + last / 2
    for decimals in range(17):
        if first + margin <= (rounded := round(middle, decimals)) <= last - margin:
            return rounded + 0.0
    return min(max(middle, first), last)


def _as_levels(column: pd.Series) -> pd.Series:
    levels = column.astype("category").cat.remove_unused_categories()
    return levels.cat.as_ordered() if column.dtype.kind in "biuf" else levels


def _of_levels(column: pd.Series, bounds: tuple[float, float] | None, rows: np.ndarray) -> Range:
    last = len(column.cat.categories) - 1
    low, high = (max(math.ceil(bounds[0]), 0), min(bounds[1] // 1, last)) if bounds else (0, last)
    codes = column.cat.codes.to_numpy()[rows]
    sample = np.where(codes < 0, np.nan, codes.clip(low, high))
    extras = (math.nan,) if column.hasnans else ()
    return Range(low, high, whole=True, extras=extras, dtype=column.dtype, sample=sample)


def _of_numbers(
    column: pd.Series,
    bounds: tuple[float, float] | None,
    codes: tuple[float, ...],
    rows: np.ndarray,
) -> Range:
    values = column.to_numpy(np.float64, na_value=np.nan)
    is_ordinary = (
        np.isfinite(values) & ~is_special(column.to_numpy(), codes)
        if codes
        else np.isfinite(values)
    )
    ordinary = values[is_ordinary]
    low, high = bounds or (
        (float(ordinary.min()), float(ordinary.max())) if len(ordinary) else (0.0, 0.0)
    )
    whole = low.is_integer() and high.is_integer() and max(-low, high) < 2**52
    whole = whole and bool((ordinary == np.rint(ordinary)).all())
    extras = (*codes, math.nan) if column.hasnans else codes
    sample = np.where(
        is_ordinary[rows] | np.isinf(values[rows]), values[rows].clip(low, high), values[rows]
    )
    dtype = {"b": np.bool_, "i": np.int64, "u": np.int64}.get(column.dtype.kind, np.float64)
    return Range(low, high, whole=whole, extras=extras, dtype=dtype, sample=sample)
