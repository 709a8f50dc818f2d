"""How a dominance sum is added and rounded. Every model, proof and export takes it from here.

0.1 + 0.3 and 0.2 + 0.2 differ in float64's last digit. A term that is continuous in the sum turns
that into a gap just as small, and needs only `add`. A tree turns it into a jump, and needs the two
sums made equal again by a `Rounding`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from mgnam.errors import InputError

EPSILON = float(np.finfo(np.float64).eps)
SIGNIFICANT_DIGITS = 13
MAX_DECIMALS = 300  # rounding multiplies by ten to this power, which must not overflow
# The unit of rounding, as a share of the typical size of a sum's addends, and of its own spread.
USUAL_UNIT, FINEST_UNIT, COARSEST_UNIT_OF_SPREAD = 1e-10, 1e-13, 1e-6


def add(
    signs: Iterable[int], addends: Iterable[np.ndarray], start: np.ndarray | float = 0.0
) -> np.ndarray:
    """The signed addends, added to `start` from left to right in float64."""
    total = np.asarray(start, np.float64)
    for sign, addend in zip(signs, addends, strict=True):
        total = total + sign * addend
    return total


@dataclass(frozen=True)
class Rounding:
    """To so many `decimals`, or for a larger sum so many significant `digits`. It keeps order.

    Each addend and each addition is off by at most half an `EPSILON` of the row's *size*, the sum
    of its addends' magnitudes. Where all that comes to under half a unit, rounding restores the
    sum on paper. That fails only if huge addends cancel, and such a row is not `covered`.

    Models stored by release 0.1 have no `digits`, and refuse no row.
    """

    decimals: int
    digits: int | None = SIGNIFICANT_DIGITS

    @classmethod
    def learn(cls, totals: np.ndarray, sizes: np.ndarray) -> Rounding:
        """From typical training rows, so that neither bounds nor outliers coarsen the unit."""
        size = typical(sizes)
        unit = min(USUAL_UNIT * size, COARSEST_UNIT_OF_SPREAD * spread(totals))
        unit = max(unit, FINEST_UNIT * size, 10.0**-MAX_DECIMALS)
        return cls(-math.ceil(math.log10(unit)))

    def __call__(self, totals: np.ndarray) -> np.ndarray:
        if self.digits is None:
            return np.round(totals, self.decimals)
        with np.errstate(divide="ignore", invalid="ignore"):
            decimals = np.fmin(self.digits - 1 - np.floor(np.log10(np.abs(totals))), self.decimals)
        if (decimals == self.decimals).all():
            return np.round(totals, self.decimals)
        rounded = np.array(totals)
        for own in np.unique(decimals[np.isfinite(decimals)]).astype(int).tolist():
            rounded[decimals == own] = np.round(totals[decimals == own], own)
        return rounded

    def limit(self, count: int) -> float:
        """Up to this size, every sum of `count` addends is covered."""
        return 10.0**-self.decimals / (count * EPSILON) if self.digits else math.inf

    def ratio(self, count: int) -> float:
        """So is one whose size is at most this many times the sum."""
        return 10.0**-self.digits / (count * EPSILON) if self.digits else math.inf

    def covers(self, totals: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
        """For each row, whether rounding makes up for the errors of adding."""
        return (sizes <= self.limit(count)) | (sizes / self.ratio(count) <= np.abs(totals))


class UncoveredRows(InputError):
    """Rows that a model refuses, because rounding cannot make their equal sums equal."""

    def __init__(self, message: str, covered: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.covered = covered  # by row; None once it has been pickled


def where_covered(
    score: Callable[[np.ndarray], np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each position below `count`, whether the model takes that row, and its `score` or NaN.

    A check makes up rows in the far corners of the bounds. One that has no score breaks nothing.
    """
    scores, positions = np.full(count, np.nan), np.arange(count)
    while len(positions):
        try:
            scores[positions] = score(positions)
            break
        except UncoveredRows as refusal:
            if refusal.covered is None or len(refusal.covered) != len(positions):
                raise
            positions = positions[refusal.covered]
    covered = np.zeros(count, bool)
    covered[positions] = True
    return covered, scores


def typical(magnitudes: np.ndarray) -> float:
    """The lower median of those that are not zero, or 1 if there are none."""
    found = magnitudes[magnitudes > 0]
    return float(np.quantile(found, 0.5, method="lower")) if len(found) else 1.0


def spread(totals: np.ndarray) -> float:
    """How far a sum typically lies from the median one."""
    if not len(totals) or not np.ptp(totals):
        return typical(np.abs(totals))
    return typical(np.abs(totals - np.quantile(totals, 0.5, method="lower")))
