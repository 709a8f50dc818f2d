"""The ways in which a raw feature reaches a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mgnam.model.losses import moments

# Denser in the tails, where equal shares of the rows lie furthest apart.
KNOT_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2
RANK_SHARE = 0.5


@dataclass(frozen=True)
class Line:
    """``rate * (x - centre)``. A grove's features share one rate, so raw steps stay comparable."""

    feature: str
    fill: float  # stands in for a missing value
    centre: float
    rate: float
    kind: Literal["line"] = "line"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.rate * (_filled(x, self.fill) - self.centre)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        return np.full_like(x, self.rate)


@dataclass(frozen=True)
class Curve:
    """A monotone broken line through the feature's quantiles, flat beyond the last of them."""

    feature: str
    fill: float
    knots: tuple[float, ...]
    values: tuple[float, ...]
    kind: Literal["curve"] = "curve"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.interp(_filled(x, self.fill), self.knots, self.values)

    def derivative(self, x: np.ndarray) -> np.ndarray:
        pieces = np.pad(np.diff(self.values) / np.diff(self.knots), 1)
        return pieces[np.searchsorted(self.knots, x)]


@dataclass(frozen=True)
class Level:
    """1 where a category takes this level."""

    feature: str
    code: int
    kind: Literal["level"] = "level"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x == self.code).astype(np.float64)


@dataclass(frozen=True)
class Special:
    """1 where a number is this special value."""

    feature: str
    code: float
    kind: Literal["special"] = "special"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x == self.code).astype(np.float64)


@dataclass(frozen=True)
class Missing:
    """1 where the feature has no value."""

    feature: str
    kind: Literal["missing"] = "missing"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.isnan(x).astype(np.float64)


Numeric = Line | Curve
Input = Line | Curve | Level | Special | Missing


@dataclass(frozen=True)
class Distribution:
    """A feature's distinct values in order, and the share of the rows' weight at each."""

    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray | None = None) -> Distribution:
        if (missing := np.isnan(x)).all():
            return cls(np.zeros(1), np.ones(1))
        if missing.any():
            x, weights = x[~missing], None if weights is None else weights[~missing]
        if counted := as_counts(x):
            mass = np.bincount(counted[0], weights)
            values, mass = counted[1] + np.flatnonzero(mass), mass[mass > 0]
        elif weights is None:
            values, mass = np.unique(x, return_counts=True)
        else:
            values, rows = np.unique(x, return_inverse=True)
            mass = np.bincount(rows, weights)
        return cls(values, mass / mass.sum())

    @classmethod
    def pooled(cls, parts: Sequence[Distribution]) -> Distribution:
        values = np.concatenate([part.values for part in parts])
        return cls.of(values, np.concatenate([part.shares for part in parts]))

    def positions(self, quantiles: np.ndarray | float) -> np.ndarray:
        # The allowance keeps the rounding of a sum from choosing between two values.
        found = np.searchsorted(self._cumulative, quantiles - 1e-9)
        return found.clip(max=len(self.values) - 1)

    def quantile(self, share: float) -> float:
        return float(self.values[self.positions(share)])

    def moments(self) -> tuple[float, float]:
        """The mean and standard deviation, with the most extreme values pulled in."""
        return moments(self._tamed(), self.shares)

    def curve(self, sign: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Knots and values that blend ranks, which tame a long tail, with the raw scale."""
        ranks = _standardized(self._cumulative - self.shares / 2, self.shares)
        blend = RANK_SHARE * ranks + (1 - RANK_SHARE) * _standardized(self._tamed(), self.shares)
        knots = np.arange(len(self.values))
        if len(knots) > len(KNOT_QUANTILES):
            knots = np.union1d(self.positions(KNOT_QUANTILES), knots[-1:])
        return tuple(self.values[knots].tolist()), tuple((sign * blend[knots]).tolist())

    @cached_property
    def _cumulative(self) -> np.ndarray:
        return self.shares.cumsum()

    def _tamed(self) -> np.ndarray:
        low, high = self.quantile(0.001), self.quantile(0.999)
        return self.values.clip(low, high) if low < high else self.values


def as_counts(x: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Whole numbers of a short range, as counts from the least, and that least one.

    Counting them is several times faster than sorting or hashing.
    """
    low, high = float(x.min()), float(x.max())
    if not (high - low < max(len(x), 256) and low.is_integer() and abs(low) < 2**52):
        return None  # as with a missing value
    whole = x.astype(np.intp)
    if not (whole == x).all():
        return None
    return whole - int(low) if low else whole, low


def _standardized(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    mean, spread = moments(values, shares)
    return (values - mean) / (spread or 1)


def _filled(x: np.ndarray, fill: float) -> np.ndarray:
    missing = np.isnan(x)
    return np.where(missing, fill, x) if missing.any() else x
