"""How well predictions rank outcomes, and whether they are right on average."""

from math import nan

import numpy as np
import pandas as pd

from mgnam.model.losses import Loss
from mgnam.model.metrics import Metrics, metrics_of
from mgnam.monitor.rows import Figures, Outcomes
from mgnam.monitor.stability import DECILES

NUDGE = 1e-6


class Accuracy(Figures):
    rows: int
    value: float  # AUC, or the share of deviance explained
    error: float  # its standard error
    predicted: float  # the mean
    observed: float
    calibration: list[tuple[float, float]]  # those two, in tenths of the rows
    gini: float = nan  # from AUC, or for counts and amounts from the Lorenz curve
    ks: float = nan
    dispersion: float = 0  # the residuals' variance, over the one that the loss implies


def metric_name(loss: Loss) -> str:
    return metrics_of(loss).accuracy.upper()


def accuracy(loss: Loss, rows: Outcomes) -> Accuracy | None:
    """None where the outcomes are all alike."""
    y, scores, weights = (part[rows.weights > 0] for part in (rows.y, rows.scores, rows.weights))
    if not len(y) or not np.ptp(y):
        return None
    shares, means = weights / weights.sum(), loss.mean(scores)
    metrics = metrics_of(loss)
    found = metrics.measure(y, scores, weights)
    tenths = np.searchsorted(np.quantile(means, DECILES), means)
    mass, predicted, observed = (np.bincount(tenths, shares * v) for v in (1, means, y))
    filled = mass > 0
    implied, seen = _variances(loss, rows)
    return Accuracy(
        rows=len(y),
        value=found[metrics.accuracy],
        error=np.linalg.norm(influence(metrics, Outcomes(y, scores, weights))),
        predicted=predicted.sum(),
        observed=observed.sum(),
        calibration=np.transpose(
            [predicted[filled] / mass[filled], observed[filled] / mass[filled]]
        ).tolist(),
        gini=lorenz_gini(y, scores, weights) if loss.link == "log" else found.get("gini", nan),
        ks=found.get("ks", nan),
        dispersion=seen.sum() / implied.sum(),
    )


def influence(metrics: Metrics, rows: Outcomes) -> np.ndarray:
    """Each row's part in the error of the accuracy, from giving it a little more weight."""
    shares = rows.weights / rows.weights.sum()
    terms = metrics.row_terms(rows.y, rows.scores, rows.weights)
    centre = terms @ shares
    nudged = metrics.from_means(centre[:, None] + NUDGE * (terms - centre[:, None]))
    change = nudged[metrics.accuracy] - metrics.from_means(centre)[metrics.accuracy]
    return shares * change / NUDGE


def lorenz_gini(y: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Twice the area between the diagonal and the share of outcomes, by the share of exposure.

    Rows are taken from the lowest prediction up, and equal predictions together.
    """
    _, rank = np.unique(scores, return_inverse=True)
    exposure, outcomes = np.bincount(rank, weights), np.bincount(rank, weights * y)
    heights = (np.cumsum(outcomes) - outcomes / 2) / outcomes.sum()
    return float(1 - 2 * heights @ exposure / exposure.sum())


@np.errstate(divide="ignore", invalid="ignore")
def actual_against_expected(
    loss: Loss, rows: Outcomes, cells: np.ndarray, dispersion: float = 0
) -> pd.DataFrame:
    """For each number in `cells`: its `rows`, the `expected` and `actual` mean, and `z`.

    `z` is the signed root of the deviance between the two means, which stays near normal where
    events are few. `dispersion` is the least to assume, since a few rows can show no spread.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells, values)[filled]

    filled = np.unique(cells)
    weight = total(rows.weights)
    expected = total(rows.weights * loss.mean(rows.scores)) / weight
    actual = total(rows.weights * rows.y) / weight
    implied, seen = (total(part) / weight**2 for part in _variances(loss, rows))
    if not loss.classifies:
        variance = np.maximum(dispersion * implied, seen)
    else:  # weights that depend on the outcome can add to the binomial variance
        variance = np.maximum(implied, seen) if np.ptp(rows.weights) else implied
    score = loss.score(expected)
    deviance = 2 * (loss.value(actual, score) - loss.value(actual, loss.score(actual)))
    size = np.sqrt(np.maximum(deviance, 0) * _variance_function(loss, score) / variance)
    z = np.where(actual == expected, 0, np.sign(actual - expected) * size)
    found = {"rows": np.bincount(cells)[filled], "expected": expected, "actual": actual, "z": z}
    return pd.DataFrame(found, index=filled)


def _variances(loss: Loss, rows: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Each row's part in the variance of the weighted total: as the loss implies, and as seen."""
    implied = rows.weights**2 * _variance_function(loss, rows.scores) / rows.exposure
    return implied, (rows.weights * (rows.y - loss.mean(rows.scores))) ** 2


def _variance_function(loss: Loss, scores: np.ndarray) -> np.ndarray:
    information = loss.information(scores)
    return loss.mean(scores) ** 2 / information if loss.link == "log" else information
