"""Intervals and tests for means over splits that overlap."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean over splits. The ends and the p-value, against zero, are NaN with no interval."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
    splits: int = 0

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


@dataclass(frozen=True)
class Sample:
    """One metric of one method, by repeat. Subtracting pairs two samples on their shared repeats.

    `test_ratio` is test rows over training rows, or None where all repeats share one test set.
    There, `resamples` holds the metric on bootstrap resamples of the test rows, if they are known.
    `grain` is the spread to assume when all repeats agree exactly, as counts can by chance.
    """

    values: Mapping[int, float]
    test_ratio: float | None
    resamples: np.ndarray | None = None
    grain: float = 0.0

    def __sub__(self, other: Sample) -> Sample:
        shared = [repeat for repeat in self.values if repeat in other.values]
        differences = {repeat: self.values[repeat] - other.values[repeat] for repeat in shared}
        if self.resamples is None or other.resamples is None:
            return replace(self, values=differences, resamples=None)
        return replace(self, values=differences, resamples=self.resamples - other.resamples)

    def estimate(self, confidence: float = 1 - ALPHA) -> Estimate:
        values = np.fromiter(self.values.values(), float)
        mean = float(values.mean()) if len(values) else math.nan
        variance, freedom = self._variance_of_mean(values)
        if not math.isfinite(variance + mean):
            return Estimate(mean, splits=len(values))
        error = math.sqrt(variance)
        margin = error * float(stdtrit(freedom, (1 + confidence) / 2))
        p_value = 2 * float(stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
        return Estimate(mean, mean - margin, mean + margin, p_value, len(values))

    @property
    def standard_error(self) -> float:
        return math.sqrt(self._variance_of_mean(np.fromiter(self.values.values(), float))[0])

    def _variance_of_mean(self, values: np.ndarray) -> tuple[float, float]:
        """With its degrees of freedom."""
        count = len(values)
        between = float(values.var(ddof=1)) if count > 1 else math.nan
        if self.test_ratio is not None:
            if between < _ROUNDING**2 and values.any():
                between = max(between, self.grain**2)
            # Nadeau and Bengio (2003): splits share rows, so more repeats cannot shrink it to zero.
            return between * (1 / count + self.test_ratio) if count else math.nan, count - 1
        drawn = np.empty(0) if self.resamples is None else self.resamples[~np.isnan(self.resamples)]
        if len(drawn) < 2:
            return math.nan, 0
        from_rows, freedom = float(drawn.var(ddof=1)), len(drawn) - 1
        if not between > 0:
            return from_rows, freedom
        from_seeds = between / count
        total = from_rows + from_seeds
        welch = 1 / ((from_rows / total) ** 2 / freedom + (from_seeds / total) ** 2 / (count - 1))
        return total, welch


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment. A NaN is no test: it stays NaN and does not count."""
    raw = np.asarray(p_values, dtype=float)
    tests = np.count_nonzero(~np.isnan(raw))
    order = np.argsort(raw)[:tests]
    adjusted = np.full(len(raw), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(raw[order] * np.arange(tests, 0, -1)), 1)
    return adjusted.tolist()
