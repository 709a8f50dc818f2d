"""OptBinning chooses the bins. Their evidence then enters a linear model that keeps its signs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from optbinning import ContinuousOptimalBinning, OptimalBinning
from scipy.optimize import isotonic_regression

from mgnam.schema.special import codes_by_feature, without_codes
from mgnam_adapters.contract import Training
from mgnam_adapters.methods.scorecard.model import Card, Characteristic
from mgnam_adapters.shared.glm import fit_glm
from mgnam_adapters.shared.targets import average_score, row_weights, standardized

TRENDS = {1: "ascending", -1: "descending"}
PRIOR_ROWS = 1.0  # of average outcome, in every bin: keeps the evidence of a pure bin finite


def fit_card(training: Training, params: Mapping[str, Any]) -> Card:
    training = training.take(np.flatnonzero(row_weights(training)))
    plain, _ = standardized(training)
    codes, signs = codes_by_feature(training.special_values, plain.X), training.constraints.signs
    parts = []
    for name, column in without_codes(plain.X, codes).items():
        part = _binned(column, plain, params)
        part.codes = list(codes.get(name, ()))
        part.values = _evidence(part, plain).tolist()
        parts.append(part)
    matrix = np.column_stack([part.points(plain.X[part.feature]) for part in parts])
    # A constrained feature's evidence already runs its way, whichever way that is.
    held = [abs(signs.get(part.feature, 0)) for part in parts]
    coefficients, intercept = fit_glm(matrix, training, held, params["C"])
    for part, coefficient in zip(parts, coefficients, strict=True):
        part.values = [coefficient * value for value in part.values]
    return Card(intercept=intercept, characteristics=parts)


def _binned(column: pd.Series, training: Training, params: Mapping[str, Any]) -> Characteristic:
    known = column.notna().to_numpy()
    name, y, weights = column.name, training.y[known], row_weights(training)[known]
    least_share = max(params["min_prebin_size"], params["min_bin_rows"] / max(len(y), 1))
    is_number = column.dtype.kind in "biuf"
    if is_number:
        distinct, places = np.unique(column[known].to_numpy(np.float64), return_inverse=True)
        trend = TRENDS.get(training.constraints.signs.get(name, 0), params["monotonic_trend"])
    else:
        distinct, level = np.unique(column[known].astype(str).to_numpy(str), return_inverse=True)
        rank = _ranks_by_outcome(level, y, weights, params["min_bin_rows"])
        places, trend = rank[level], "ascending"
    firsts = np.empty(0, int)  # the first place in each bin but the first
    if least_share <= 0.5 and np.ptp(places) and np.ptp(y):
        kind = OptimalBinning if training.objective.classifies else ContinuousOptimalBinning
        binning = kind(
            monotonic_trend=None if trend == "none" else trend,
            max_n_prebins=params["max_n_prebins"],
            min_prebin_size=least_share,
        )
        # Places stand in for values, which the library's first cut would round to float32.
        with np.errstate(invalid="ignore"):  # of the deviation in a bin whose targets are equal
            splits = binning.fit(places, y, weights / weights.mean()).splits
        firsts = np.ceil(splits).astype(int)
    if is_number:
        return Characteristic(feature=name, cuts=_between(distinct, firsts).tolist())
    bins = np.searchsorted(firsts, rank, side="right").tolist()
    return Characteristic(feature=name, levels=dict(zip(distinct.tolist(), bins, strict=True)))


def _between(distinct: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Cuts halfway to the value below, or at the value itself where no float lies between."""
    below, above = distinct[firsts - 1], distinct[firsts]
    halfway = below / 2 + above / 2
    return np.where(halfway > below, halfway, above)


def _ranks_by_outcome(
    level: np.ndarray, y: np.ndarray, weights: np.ndarray, least_rows: int
) -> np.ndarray:
    """Each level's rank by its mean outcome. Rare levels share one, or they would fit noise."""
    is_rare = np.bincount(level) < least_rows
    totals, sizes = (np.bincount(level, values).astype(float) for values in (weights * y, weights))
    totals[is_rare], sizes[is_rare] = totals[is_rare].sum(), sizes[is_rare].sum()
    return np.unique(totals / sizes, return_inverse=True)[1]


def _evidence(part: Characteristic, training: Training) -> np.ndarray:
    """Each bin's score less the whole table's: the weight of evidence, for two classes.

    The library's own gives 0 to a missing value, to a code and to a bin of one class.
    """
    loss, weights, start = training.objective, row_weights(training), average_score(training)
    bins, count = part.bins(training.X[part.feature]), part.missing_bin + 1
    sizes = np.bincount(bins, weights, count) + PRIOR_ROWS
    totals = np.bincount(bins, weights * training.y, count) + PRIOR_ROWS * loss.mean(
        np.array(start)
    )
    evidence = np.where(sizes > PRIOR_ROWS, loss.score(totals / sizes) - start, 0.0)
    if sign := training.constraints.signs.get(part.feature):
        # The library orders the bins by weights cut to whole numbers, and without our prior.
        ordinary = slice(part.ordinary_bins)
        ordered = isotonic_regression(
            evidence[ordinary], weights=sizes[ordinary], increasing=sign > 0
        )
        evidence[ordinary] = ordered.x
    return evidence
