"""What is measured on the training rows and again on later ones: spread, accuracy and fairness."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mgnam.export.bands import Bands
from mgnam.fairness.disparities import group_gaps
from mgnam.model.losses import Loss
from mgnam.model.metrics import metrics_of
from mgnam_bench.model_folder.manifest import QUANTILES, Accuracy, Disparity, Spread

DECILES = np.arange(1, 10) / 10
NUDGE = 1e-6
MOST_LEVELS = 30  # rarer ones are counted together


@dataclass(frozen=True)
class Outcomes:
    """Rows with a known outcome. With an exposure, `y` is a rate and `weights` include it."""

    y: np.ndarray
    scores: np.ndarray
    weights: np.ndarray


def spread(column: pd.Series, codes: tuple[float, ...] = ()) -> Spread:
    """Deciles, and a range above the greatest value, which a changed unit fills."""
    bands, quantiles = Bands.of(column, DECILES, codes), []
    if bands.levels is not None:
        bands = Bands(levels=bands.levels[:MOST_LEVELS])
    elif len(ordinary := column[~column.isin(codes)].dropna()):
        quantiles = np.quantile(ordinary, QUANTILES, method="lower").tolist()
        low, high = quantiles[0], quantiles[-1]
        bands = Bands(tuple(sorted({low, *bands.edges, np.nextafter(high, np.inf).item()})), codes)
    counts = np.bincount(bands.cells(column), minlength=len(bands.names))
    return Spread(bands=bands, counts=counts.tolist(), quantiles=quantiles)


def stability(before: np.ndarray, now: np.ndarray) -> tuple[float, float]:
    """The population stability index of two histograms, and the chance of as much by sampling."""
    from scipy.stats import chi2_contingency

    counts = np.array([before, now])[:, before + now > 0]
    old, new = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)  # no share is quite zero
    # Unlike Pearson's test, this one is not alarmed by a row or two in a rare bin.
    test = chi2_contingency(counts, correction=False, lambda_="log-likelihood")
    return float((new - old) @ np.log(new / old)), float(test.pvalue)


def metric_name(loss: Loss) -> str:
    return metrics_of(loss).accuracy.upper()


def accuracy(loss: Loss, rows: Outcomes) -> Accuracy | None:
    """AUC, or the share of deviance explained. None where the outcomes are all alike."""
    y, scores, weights = (part[rows.weights > 0] for part in (rows.y, rows.scores, rows.weights))
    if not len(y) or not np.ptp(y):
        return None
    shares, means = weights / weights.sum(), loss.mean(scores)
    metrics = metrics_of(loss)
    terms = metrics.row_terms(y, scores, weights)
    centre = terms @ shares
    value = metrics.from_means(centre)[metrics.accuracy]
    # Each row's influence, from giving it a little more weight.
    nudged = metrics.from_means(centre[:, None] + NUDGE * (terms - centre[:, None]))
    influence = (nudged[metrics.accuracy] - value) / NUDGE
    tenths = np.searchsorted(np.quantile(means, DECILES), means)
    mass, predicted, observed = (np.bincount(tenths, shares * v) for v in (1, means, y))
    filled = mass > 0
    return Accuracy(
        rows=len(y),
        value=value,
        error=np.linalg.norm(shares * influence),
        predicted=predicted.sum(),
        observed=observed.sum(),
        calibration=np.transpose(
            [predicted[filled] / mass[filled], observed[filled] / mass[filled]]
        ).tolist(),
    )


def fairness(
    predictions: np.ndarray,
    groups: pd.DataFrame,
    references: dict[str, str],
    weights: np.ndarray,
    threshold: float | None,
    favorable: int,
) -> list[Disparity]:
    """What needs no outcome. Without a `threshold`, as for a regression, there is only SMD."""
    table = group_gaps(predictions, groups, references, weights, threshold, favorable)
    return [Disparity(**row) for row in table.to_dict("records")]
