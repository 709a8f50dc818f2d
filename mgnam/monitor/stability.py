"""Whether rows fall as the training rows did: PSI, unseen levels and the proved domain."""

from math import sqrt

import numpy as np
import pandas as pd

from mgnam.constraints import Bounds
from mgnam.export.bands import Bands
from mgnam.monitor.rows import Figures, effective_rows
from mgnam.schema.special import Codes

QUANTILES = np.arange(101) / 100
DECILES = np.arange(1, 10) / 10
MOST_LEVELS = 30  # rarer ones are counted together
LEAST_NAMED = 10  # rows. A rarer level may be a person, and no page names it
ROUNDING = 0.02  # of the distance between two edges, or of a bound's size


class Spread(Figures):
    """How the training rows fall in a feature, or in the score."""

    bands: Bands
    counts: list[int]
    quantiles: list[float]  # QUANTILES of the ordinary values of a number
    shares: list[float] | None = None  # of the weight, where rows differ in it
    unseen: float | None = None  # the share of new rows that chance gives a new level

    @classmethod
    def of(cls, column: pd.Series, weights: np.ndarray, codes: tuple[float, ...] = ()) -> "Spread":
        """Deciles, and a range beyond each end, which a changed unit fills."""
        bands, quantiles, unseen = Bands.of(column, DECILES, codes), [], None
        if bands.levels is not None:
            bands = Bands(levels=bands.levels[:MOST_LEVELS])
            # Good and Turing: new levels come as often as levels that were seen once.
            is_single = column.isin(column.value_counts().loc[lambda rows: rows == 1].index)
            unseen = float(np.average(is_single, weights=weights))
        elif len(ordinary := column[~column.isin(codes)].dropna()):
            quantiles = np.quantile(ordinary, QUANTILES, method="lower").tolist()
            low, above = quantiles[0], np.nextafter(quantiles[-1], np.inf).item()
            bands = Bands(tuple(sorted({low, *bands.edges, above})), codes)
        cells, size = _forgiving(bands).cells(column), len(bands.names)
        shares = np.bincount(cells, weights / weights.sum(), size)
        return cls(
            bands=bands,
            counts=np.bincount(cells, minlength=size).tolist(),
            quantiles=quantiles,
            shares=shares.tolist() if np.ptp(weights) else None,
            unseen=unseen,
        )

    @property
    def common_levels(self) -> list[str]:
        counted = zip(self.bands.levels or (), self.counts[1:], strict=False)
        return [level for level, rows in counted if rows >= LEAST_NAMED]

    def histograms(
        self, training_rows: float, column: pd.Series, weights: np.ndarray, is_unseen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Effective rows by bin, in training and now. The last bin holds unseen levels."""
        before = np.array([*(self.shares or self.counts), 0], float)
        before *= training_rows / before.sum()
        cells = _forgiving(self.bands).cells(column)
        if self.unseen is not None:
            expected = min(self.unseen * training_rows, before[0])
            before[0], before[-1] = before[0] - expected, expected
            cells = np.where(is_unseen, len(before) - 1, cells)
        now = np.bincount(cells, weights / weights.sum(), len(before)) * effective_rows(weights)
        return before, now


def _forgiving(bands: Bands) -> Bands:
    """With each edge moved aside, so that a value that was only rounded stays in its bin."""
    if not bands.edges:
        return bands
    *starts, above = bands.edges
    marks = np.unique([*starts, np.nextafter(above, -np.inf)])
    gaps = np.diff(marks) if len(marks) > 1 else np.abs(marks)
    padded = np.concatenate([gaps[:1], gaps, gaps[-1:]])
    slack = ROUNDING * np.minimum(padded[:-1], padded[1:])
    lowered = np.array(starts) - slack[: len(starts)]
    return Bands((*lowered.tolist(), above + slack[-1]), bands.codes)


def population_stability(before: np.ndarray, now: np.ndarray) -> tuple[float, float]:
    """The PSI of two histograms, and the chance of as much by sampling."""
    from scipy.stats import chi2_contingency

    counts = np.array([before, now])[:, before + now > 0]
    old, new = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)  # no share is quite zero
    # Unlike Pearson's test, this one is not alarmed by a row or two in a rare bin.
    test = chi2_contingency(counts, correction=False, lambda_="log-likelihood")
    return float((new - old) @ np.log(new / old)), float(test.pvalue)


def is_outside(X: pd.DataFrame, domain: Bounds, codes: Codes) -> np.ndarray:
    """The rows that are beyond a bound by more than rounding."""
    outside = np.zeros(len(X), bool)
    for name, (low, high) in domain.items():
        width, column = high - low, X[name]
        below, above = (ROUNDING / 2 * min(abs(end), width) + 1e-9 * width for end in (low, high))
        beyond = (column < low - below) | (column > high + above)
        outside |= (beyond & ~column.isin(codes.get(name, ()))).to_numpy()
    return outside


def rise_in_errors(before: float, training_rows: float, now: float, rows: float) -> float:
    """How many standard errors a share has risen by."""
    pooled = (before * training_rows + now * rows) / (training_rows + rows)
    error = sqrt(max(pooled * (1 - pooled), 0) * (1 / training_rows + 1 / rows))
    return (now - before) / error if error else 0
