"""Curves from a method's test predictions, averaged over its repeats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mgnam_bench.statistics.predictions import Predictions
from mgnam_bench.store.records import DatasetRecord

CUTOFFS = np.arange(1, 100) / 100
FALSE_POSITIVE_RATES = np.linspace(0, 1, 61) ** 2  # closest where the curve bends most
CALIBRATION_BINS = 10
MIN_FAVORED_ROWS = 10

Curve = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Curves:
    calibration: Curve  # mean prediction and mean outcome, in bins of equal weight
    roc: Curve | None
    air: dict[str, Curve]  # over the cutoff, by group


def curves(dataset: DatasetRecord, repeats: Iterable[Predictions]) -> Curves:
    classifies = dataset.objective.classifies
    bins, rocs, airs = [], [], defaultdict(list)
    for test in repeats:
        prediction = dataset.objective.mean(test.score)
        order = np.argsort(prediction, kind="stable")
        ranked = prediction[order], test.y[order], test.weights[order]
        bins.append(_calibration_sums(*ranked))
        if classifies and np.ptp(test.y):
            rocs.append(_true_positive_rates(*ranked))
        if classifies and (favorable := dataset.scored_rule.favorable) is not None:
            for group, air in _air_by_cutoff(test, prediction, favorable):
                airs[group].append(air)
    weight, predicted, observed = np.sum(bins, axis=0)
    filled = weight > 0
    return Curves(
        calibration=(predicted[filled] / weight[filled], observed[filled] / weight[filled]),
        roc=(FALSE_POSITIVE_RATES, np.mean(rocs, axis=0)) if rocs else None,
        air={group: (CUTOFFS, np.mean(found, axis=0)) for group, found in airs.items()},
    )


def _calibration_sums(prediction: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equal predictions share a bin, so that the order of the rows cannot shape the curve."""
    below = (np.cumsum(weights) - weights)[np.searchsorted(prediction, prediction)]
    bins = np.minimum((CALIBRATION_BINS * below / weights.sum()).astype(int), CALIBRATION_BINS - 1)
    return np.array([np.bincount(bins, weights * v, CALIBRATION_BINS) for v in (1, prediction, y)])


def _true_positive_rates(prediction: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from sklearn.metrics import roc_curve  # slow to load

    false, true, _ = roc_curve(y, prediction, sample_weight=weights)
    return np.interp(FALSE_POSITIVE_RATES, false, true)


def _air_by_cutoff(
    test: Predictions, probability: np.ndarray, favorable: int
) -> Iterator[tuple[str, np.ndarray]]:
    """NaN where so few of the reference are favored that the ratio would be mostly noise."""
    cutoffs_reached = np.searchsorted(CUTOFFS, probability, side="right")
    for labels, groups in test.groups:
        below = groups.histogram(cutoffs_reached, len(CUTOFFS) + 1).cumsum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            negative = below[:, :-1] / below[:, -1:]
            rate = 1 - negative if favorable else negative
            reference = rate[groups.reference]
            enough = reference * groups.rows[groups.reference] >= MIN_FAVORED_ROWS
            air = np.where(enough, rate / reference, np.nan)
        yield from zip(labels, air, strict=True)
