"""Disparities between each group and a reference group. Ratios are group over reference."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

ALPHA = 0.05
RATIOS = ("air", "fpr_ratio", "fnr_ratio")
FAIRNESS_METRICS = (*RATIOS, "marginal_effect", "smd")
FOUR_FIFTHS = 0.8
MIN_GROUP_ROWS = 30
DRAWS = 1000

Verdict = Literal["flagged", "not significant", "not flagged", "too few to judge", "undefined"]


class Comparison(NamedTuple):
    """Which rows are in a group, and which in its reference."""

    own: np.ndarray
    reference: np.ndarray


def comparisons(groups: pd.DataFrame, references: Mapping[str, str]) -> dict[str, Comparison]:
    """By label, every group but the references. Each column's largest comes first."""
    found = {}
    for column, reference in references.items():
        codes, values = pd.factorize(groups[column], sort=True)
        in_reference = (groups[column] == reference).to_numpy(bool)
        for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"):
            if values[code] != reference:
                found[group_label(column, values[code])] = Comparison(codes == code, in_reference)
    return found


def group_label(column: str, value: object) -> str:
    return f"{column}={value}"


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
    def ratios(self, cells: np.ndarray, favorable: int | None) -> dict[str, np.ndarray]:
        """Infinite where only the reference's rate is zero. `cells` may have leading axes."""
        rates = {name: part / whole for name, (part, whole) in rate_parts(cells, favorable).items()}
        return {name: rate / rate[..., [self.reference]] for name, rate in rates.items()}

    @np.errstate(divide="ignore", invalid="ignore")
    def highest(self, cells: np.ndarray, favorable: int) -> int:
        """The group that is favored most often, of those large enough to judge if there are any.

        Chance alone often puts a tiny group on top, and every other would then seem to fail.
        """
        rate = np.nan_to_num(np.divide(*rate_parts(cells, favorable)["air"]), nan=-1)
        return int(np.lexsort([rate, self.rows >= MIN_GROUP_ROWS])[-1])

    @np.errstate(divide="ignore", invalid="ignore")
    def decision_gaps(self, cells: np.ndarray, favorable: int | None) -> dict[str, np.ndarray]:
        """Without `favorable` there are only the ratios of errors, which do not depend on it."""
        # Kish's effective size: the number of rows when the weights are equal.
        size = np.nan_to_num(cells.sum(axis=(1, 2)) ** 2 / self._sum(self._weights**2))
        gaps = {} if favorable is None else self._approval_gaps(cells, favorable, size)
        drawn = self.ratios(_multinomial_draws(cells, size), favorable)
        for name, ratio in self.ratios(cells, favorable).items():
            low, high = np.where(np.isfinite(ratio), _percentile_interval(drawn[name]), np.nan)
            value = np.where(np.isfinite(ratio), ratio, np.nan)
            gaps |= {name: value, f"{name}_low": low, f"{name}_high": high}
        return gaps

    def verdicts(self, gaps: dict[str, np.ndarray]) -> list[Verdict]:
        smaller = np.minimum(self.rows, self.rows[self.reference])
        return list(map(air_verdict, gaps["air"], gaps["air_p_value"], smaller))

    def _approval_gaps(
        self, cells: np.ndarray, favorable: int, size: np.ndarray
    ) -> dict[str, np.ndarray]:
        rate = np.divide(*rate_parts(cells, favorable)["air"])
        highest = self.highest(cells, favorable)
        return {
            "marginal_effect": rate[self.reference] - rate,
            "air_p_value": _two_proportion_p_value(rate, size, self.reference),
            "four_fifths_ratio": rate / rate[highest],
            "four_fifths_p_value": _two_proportion_p_value(rate, size, highest),
            "reference_four_fifths_ratio": np.full_like(rate, rate[self.reference] / rate[highest]),
        }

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


def rate_parts(
    cells: np.ndarray, favorable: int | None
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The numerator and denominator of the rate behind each ratio."""
    negatives = cells[..., 0, 0] + cells[..., 0, 1]
    positives = cells[..., 1, 0] + cells[..., 1, 1]
    errors = {
        "fpr_ratio": (cells[..., 0, 1], negatives),
        "fnr_ratio": (cells[..., 1, 0], positives),
    }
    if favorable is None:
        return errors
    favored = cells[..., 0, int(favorable)] + cells[..., 1, int(favorable)]
    return {"air": (favored, negatives + positives), **errors}


def _two_proportion_p_value(rate: np.ndarray, size: np.ndarray, reference: int) -> np.ndarray:
    from scipy.special import ndtr  # slow to load, and a saved model needs only the constants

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
