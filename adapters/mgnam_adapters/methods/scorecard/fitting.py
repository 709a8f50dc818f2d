"""OptBinning chooses the bins. Their evidence then enters a linear model that keeps its signs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from optbinning import ContinuousOptimalBinning, OptimalBinning
from scipy.optimize import isotonic_regression

from mgnam.export.bands import Bands
from mgnam.export.scorecard import Card, Characteristic
from mgnam.schema.special import codes_by_feature, without_codes
from mgnam_adapters.contract import Training
from mgnam_adapters.shared.glm import fit_glm
from mgnam_adapters.shared.targets import average_score, row_weights, standardized

TRENDS = {1: "ascending", -1: "descending"}
PRIOR_ROWS = 1.0  # of average outcome, in every bin: keeps the evidence of a pure bin finite


def fit_card(training: Training, params: Mapping[str, Any]) -> Card:
    training = training.take(np.flatnonzero(row_weights(training)))
    plain, _ = standardized(training)
    codes, signs = codes_by_feature(training.special_values, plain.X), training.constraints.signs
    parts, columns = [], []
    for name, column in without_codes(plain.X, codes).items():
        bands, bins = _binned(column, codes.get(name, ()), plain, params)
        cells = bands.cells(plain.X[name])
        evidence = _evidence(bins[cells], bins.max() + 1, bands, signs.get(name), plain)[bins]
        parts.append((name, bands, evidence))
        columns.append(evidence[cells])
    # A constrained feature's evidence already runs its way, whichever way that is.
    held = [abs(signs.get(name, 0)) for name, _, _ in parts]
    coefficients, intercept = fit_glm(np.column_stack(columns), training, held, params["C"])
    characteristics = (
        Characteristic({name: 1}, bands=bands, effects=tuple((coefficient * evidence).tolist()))
        for (name, bands, evidence), coefficient in zip(parts, coefficients, strict=True)
    )
    return Card(intercept, tuple(characteristics), codes)


def _binned(
    column: pd.Series, codes: tuple[float, ...], training: Training, params: Mapping[str, Any]
) -> tuple[Bands, np.ndarray]:
    """With the bin of each cell. Levels may share one, and an unseen level counts as missing."""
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
        bands = Bands(tuple(_between(distinct, firsts).tolist()), codes)
        return bands, np.arange(len(bands.names))
    bins, missing = np.searchsorted(firsts, rank, side="right"), len(firsts) + 1
    return Bands(levels=tuple(distinct.tolist())), np.array([missing, *bins, missing])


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


def _evidence(
    bins: np.ndarray, count: int, bands: Bands, sign: int | None, training: Training
) -> np.ndarray:
    """Each bin's score less the whole table's: the weight of evidence, for two classes.

    The library's own gives 0 to a missing value, to a code and to a bin of one class.
    """
    loss, weights, start = training.objective, row_weights(training), average_score(training)
    sizes = np.bincount(bins, weights, count) + PRIOR_ROWS
    totals = np.bincount(bins, weights * training.y, count) + PRIOR_ROWS * loss.mean(
        np.array(start)
    )
    evidence = np.where(sizes > PRIOR_ROWS, loss.score(totals / sizes) - start, 0.0)
    if sign:
        # The library orders the bins by weights cut to whole numbers, and without our prior.
        ordinary = slice(bands.ranges)
        ordered = isotonic_regression(
            evidence[ordinary], weights=sizes[ordinary], increasing=sign > 0
        )
        evidence[ordinary] = ordered.x
    return evidence
