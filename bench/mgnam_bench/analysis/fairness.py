"""Disparities between each group and a reference group. Ratios are group over reference."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from mgnam.errors import InputError, did_you_mean
from mgnam_bench.analysis.statistics import ALPHA

RATIOS = ("air", "fpr_ratio", "fnr_ratio")
FAIRNESS_METRICS = (*RATIOS, "marginal_effect", "smd")
FOUR_FIFTHS = 0.8
MIN_GROUP_ROWS = 30
DRAWS = 1000

Verdict = Literal["flagged", "not significant", "not flagged", "too few to judge", "undefined"]

# For each ratio: who is counted, and among whom.
_RATE_WORDS = {
    "air": ("favorable predictions", "weight"),
    "fpr_ratio": ("false positives", "negatives"),
    "fnr_ratio": ("false negatives", "positives"),
}


def disparities(
    y: ArrayLike,
    probability: ArrayLike,
    group: ArrayLike,
    reference: Any,
    threshold: float = 0.5,
    favorable: int = 0,
    *,
    weights: ArrayLike | None = None,
) -> pd.DataFrame:
    """Compare each group's predictions with the reference group's.

    Parameters
    ----------
    y, probability, group
        For each row, by position: its label (0 or 1), the predicted probability of 1, and its
        group. Rows whose group is missing are left out, and counted in ``unknown_rows``.
    reference
        The value of `group` that the others are compared with.
    threshold
        A row is predicted 1 at or above this probability.
    favorable
        The predicted class that a person wants.
    weights
        Each row's weight. Intervals and tests then use each group's effective size.

    Returns
    -------
    A row for each other group, indexed by its value: ``air``, ``fpr_ratio``, ``fnr_ratio``,
    ``marginal_effect`` and ``smd``; each ratio's 95% interval (``air_low``, ``air_high`` and so
    on); ``air_p_value``; ``group_rows``, ``reference_rows`` and ``unknown_rows``; the ``verdict``
    on AIR; and a ``note`` that gives the reason for each NaN.

    Examples
    --------
    >>> y, sex = [0, 1, 0, 1], ["f", "f", "m", "m"]
    >>> disparities(y, [0.1, 0.9, 0.1, 0.2], sex, reference="m")[["air", "verdict"]]
       air           verdict
    f  0.5  too few to judge
    """
    codes, values = pd.factorize(pd.Series(group), sort=True)
    labels, scores, row_weights = _checked(y, probability, weights, len(codes))
    if favorable not in (0, 1):
        raise InputError(f"`favorable` is the class that a person wants, 0 or 1: {favorable!r}.")
    if isinstance(threshold, str) or not 0 <= threshold <= 1:
        raise InputError(f"`threshold` is a probability, from 0 to 1: {threshold!r}.")
    names = list(values)
    if reference not in names:
        hint = did_you_mean(str(reference), names) or f" The groups include {names[:10]}."
        raise InputError(f"No row has the reference group {reference!r}.{hint}")
    groups = GroupedRows(codes, len(names), names.index(reference), row_weights)
    cells = groups.confusion(labels, scores >= threshold)
    table = pd.DataFrame(
        groups.decision_gaps(cells, favorable) | groups.score_gaps(scores), index=names
    )
    table = table[[*FAIRNESS_METRICS, *table.columns.drop(list(FAIRNESS_METRICS))]]
    smaller = np.minimum(table["group_rows"], table["reference_rows"])
    table["verdict"] = list(map(air_verdict, table["air"], table["air_p_value"], smaller))
    table["note"] = [
        _why_undefined(own, cells[groups.reference], favorable, smd)
        for own, smd in zip(cells, table["smd"], strict=True)
    ]
    return table.iloc[np.arange(len(names)) != groups.reference]


def air_verdict(air: float, p_value: float, rows: float) -> Verdict:
    """`rows` is the size of the smaller of the two groups."""
    if rows < MIN_GROUP_ROWS:
        return "too few to judge"
    if np.isnan(air):
        return "undefined"
    # A ratio of exactly four fifths can round to just under it.
    if round(air, 12) >= FOUR_FIFTHS:
        return "not flagged"
    return "flagged" if p_value < ALPHA else "not significant"


class GroupedRows:
    """Rows coded by group, with -1 for unknown. Results are arrays with an entry for each group."""

    def __init__(self, codes: np.ndarray, count: int, reference: int, weights: np.ndarray) -> None:
        self.reference, self._count = reference, count
        self._known = (codes >= 0) & (weights > 0)
        self._codes, self._weights = codes[self._known], weights[self._known]
        self._all_weights, self._unknown_rows = weights, np.count_nonzero(codes < 0)
        self.rows = np.bincount(self._codes, minlength=count)

    def confusion(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Weighted counts by group, label and prediction."""
        return self.histogram((2 * y + predicted).astype(int), 4).reshape(-1, 2, 2)

    def histogram(self, bins: np.ndarray, count: int) -> np.ndarray:
        """Weighted counts by group and bin."""
        cell = count * self._codes + bins[self._known]
        return np.bincount(cell, self._weights, count * self._count).reshape(-1, count)

    @np.errstate(divide="ignore", invalid="ignore")
    def ratios(self, cells: np.ndarray, favorable: int) -> dict[str, np.ndarray]:
        """Infinite where only the reference's rate is zero. `cells` may have leading axes."""
        rates = {name: part / whole for name, (part, whole) in _rates(cells, favorable).items()}
        return {name: rate / rate[..., [self.reference]] for name, rate in rates.items()}

    @np.errstate(divide="ignore", invalid="ignore")
    def decision_gaps(self, cells: np.ndarray, favorable: int) -> dict[str, np.ndarray]:
        favored, total = _rates(cells, favorable)["air"]
        rate = favored / total
        # Kish's effective size: the number of rows when the weights are equal.
        size = np.nan_to_num(total**2 / self._sum(self._weights**2))
        gaps = {
            "marginal_effect": rate[self.reference] - rate,
            "air_p_value": _two_proportion_p_value(rate, size, self.reference),
        }
        drawn = self.ratios(_multinomial_draws(cells, size), favorable)
        for name, ratio in self.ratios(cells, favorable).items():
            low, high = np.where(np.isfinite(ratio), _percentile_interval(drawn[name]), np.nan)
            value = np.where(np.isfinite(ratio), ratio, np.nan)
            gaps |= {name: value, f"{name}_low": low, f"{name}_high": high}
        return gaps

    @np.errstate(divide="ignore", invalid="ignore")
    def score_gaps(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """What needs no cutoff, and so serves a regression too."""
        centred = scores - scores[0]  # exactly zero where every score is the same
        share = self._all_weights / self._all_weights.sum()
        deviation = np.sqrt(share @ (centred - share @ centred) ** 2)
        means = self._sum(self._weights * centred[self._known]) / self._sum(self._weights)
        return {
            "smd": (means - means[self.reference]) / deviation,
            "group_rows": self.rows,
            "reference_rows": np.full(self._count, self.rows[self.reference]),
            "unknown_rows": np.full(self._count, self._unknown_rows),
        }

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._codes, values, self._count)


def _rates(cells: np.ndarray, favorable: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The numerator and denominator of the rate behind each ratio."""
    negatives = cells[..., 0, 0] + cells[..., 0, 1]
    positives = cells[..., 1, 0] + cells[..., 1, 1]
    favored = cells[..., 0, int(favorable)] + cells[..., 1, int(favorable)]
    return {
        "air": (favored, negatives + positives),
        "fpr_ratio": (cells[..., 0, 1], negatives),
        "fnr_ratio": (cells[..., 1, 0], positives),
    }


def _two_proportion_p_value(rate: np.ndarray, size: np.ndarray, reference: int) -> np.ndarray:
    pooled = (rate * size + rate[reference] * size[reference]) / (size + size[reference])
    error = np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / size[reference]))
    gap = np.abs(rate - rate[reference])
    return np.where(gap == 0, 1.0, 2 * ndtr(-gap / error))


def _multinomial_draws(cells: np.ndarray, size: np.ndarray) -> np.ndarray:
    flat = cells.reshape(-1, 4)
    counts = np.nan_to_num(flat / flat.sum(axis=1, keepdims=True)) * size[:, None]
    # An empty cell gets half a row: never having seen an outcome does not make it impossible.
    counts[counts == 0] = 0.5
    shares = counts / counts.sum(axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    drawn = rng.multinomial(np.round(size).astype(int), shares, size=(DRAWS, len(flat)))
    return drawn.reshape(DRAWS, *cells.shape)


def _percentile_interval(draws: np.ndarray) -> np.ndarray:
    """Order statistics of the draws that are defined, so that an infinite end stays infinite."""
    last = np.maximum(np.count_nonzero(~np.isnan(draws), axis=0) - 1, 0)
    tail = np.floor(last * ALPHA / 2).astype(int)
    return np.take_along_axis(np.sort(draws, axis=0), np.stack([tail, last - tail]), axis=0)


def _why_undefined(own: np.ndarray, reference: np.ndarray, favorable: int, smd: float) -> str:
    reasons = []
    ours, theirs = _rates(own, favorable), _rates(reference, favorable)
    for name, (counted, among) in _RATE_WORDS.items():
        if not ours[name][1]:
            reasons.append(f"{name}: the group has no {among}")
        elif not theirs[name][0]:
            reasons.append(f"{name}: the reference has no {counted if theirs[name][1] else among}")
    if np.isnan(smd) and own.any() and reference.any():
        reasons.append("smd: every score is the same")
    return "; ".join(reasons)


def _checked(
    y: ArrayLike, probability: ArrayLike, weights: ArrayLike | None, rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = _numbers("y", y, rows)
    scores = _numbers("probability", probability, rows)
    row_weights = np.ones(rows) if weights is None else _numbers("weights", weights, rows)
    if not np.isin(labels, (0, 1)).all():
        raise InputError("`y` must hold only 0 and 1.")
    if ((scores < 0) | (scores > 1)).any():
        raise InputError("`probability` must lie between 0 and 1. Log-odds need a sigmoid first.")
    if (row_weights < 0).any():
        raise InputError("`weights` must not be negative.")
    return labels, scores, row_weights


def _numbers(name: str, values: ArrayLike, rows: int) -> np.ndarray:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must hold numbers.") from None
    if numbers.shape != (rows,):
        raise InputError(
            f"`{name}` needs one number for each of the {rows} rows of `group`, "
            f"and has shape {numbers.shape}."
        )
    if not np.isfinite(numbers).all():
        raise InputError(f"`{name}` holds a missing or infinite value.")
    return numbers
