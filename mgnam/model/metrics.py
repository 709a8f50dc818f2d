"""How well scores, which come before the link, fit outcomes.

Every metric is a function of the weighted means of a few per-row terms. So a bootstrap resample,
which only reweights the rows, costs one matrix product.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mgnam.model.losses import Loss

HIGHER_IS_BETTER = frozenset({"auc", "gini", "ks", "accuracy", "r2", "d2"})
NEITHER_IS_BETTER = frozenset({"predicted_over_observed", "calibration_slope"})
_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Metrics(ABC):
    """The metrics of fit that suit a loss."""

    loss: Loss
    names: ClassVar[tuple[str, ...]]  # the first ranks the methods on a dataset
    # Free of units and higher when better, so one margin and one leaderboard serve every loss.
    accuracy: ClassVar[str]
    chance: ClassVar[float]  # the accuracy of a constant prediction
    score_unit: ClassVar[str]

    @np.errstate(divide="ignore", invalid="ignore")
    def measure(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> dict[str, float]:
        """Every metric. One that these rows leave undefined is NaN."""
        means = self.row_terms(y, score, weights) @ weights / weights.sum()
        return {name: float(value) for name, value in self.from_means(means).items()}

    @abstractmethod
    def row_terms(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The terms, one above the other, with a column for each row of data."""

    @abstractmethod
    def from_means(self, means: np.ndarray) -> dict[str, np.ndarray]:
        """Every metric, from the means of the terms."""


class _Probabilities(Metrics):
    names = ("auc", "accuracy", "error", "log_loss", "brier", "gini", "ks")
    accuracy, chance, score_unit = "auc", 0.5, "Log-odds"

    @np.errstate(divide="ignore", invalid="ignore")
    def row_terms(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        losses = self.loss.value(y, score), (self.loss.mean(score) - y) ** 2
        return np.stack([*_ranking_terms(y, score, weights), (score >= 0) == y, *losses])

    def from_means(self, means: np.ndarray) -> dict[str, np.ndarray]:
        auc, ks, accuracy, log_loss, brier = means
        auc = np.clip(auc, 0, 1)
        values = auc, accuracy, 1 - accuracy, log_loss, brier, 2 * auc - 1, np.clip(ks, 0, 1)
        return dict(zip(self.names, values, strict=True))


class _Numbers(Metrics):
    names = ("rmse", "mae", "r2")
    accuracy, chance, score_unit = "r2", 0, "Prediction"

    def row_terms(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        centred = y - y[0]  # keeps the variance exact for a constant or a far-off target
        return np.stack([(score - y) ** 2, np.abs(score - y), centred, centred**2])

    def from_means(self, means: np.ndarray) -> dict[str, np.ndarray]:
        squared, absolute, first_moment, second_moment = means
        variance = second_moment - first_moment**2
        r2 = np.where(variance > 0, 1 - squared / variance, np.nan)
        return {"rmse": np.sqrt(squared), "mae": absolute, "r2": r2}


class _Rates(Metrics):
    """With exposure, `y` is per unit of it and the weights include it."""

    names = ("d2", "deviance", "predicted_over_observed", "rmse", "mae")
    accuracy, chance, score_unit = "d2", 0, "Log of the prediction"

    def row_terms(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        predicted, level = self.loss.mean(score), self.loss.best_constant(y, weights)
        constant = np.full(len(y), level if np.ptp(y) else np.nan)
        losses = self.loss.value(y, score), self.loss.value(y, constant)
        return np.stack([*losses, constant, y, predicted, (predicted - y) ** 2, abs(predicted - y)])

    def from_means(self, means: np.ndarray) -> dict[str, np.ndarray]:
        own, at_constant, constant, observed, predicted, squared, absolute = means
        # A resample has its own best constant, and a deviance splits exactly around it.
        at_best = at_constant - self.loss.value(observed, constant)
        ratio = np.where(observed > 0, predicted / observed, np.nan)
        values = 1 - own / at_best, 2 * own, ratio, np.sqrt(squared), absolute
        return dict(zip(self.names, values, strict=True))


BY_LINK: dict[str, type[Metrics]] = {"logit": _Probabilities, "log": _Rates, "identity": _Numbers}


def metrics_of(loss: Loss) -> Metrics:
    return BY_LINK[loss.link](loss)


def calibration_slope(loss: Loss, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> float:
    """The slope of the outcome's regression on the score, under the loss (Cox 1958).

    It is 1 where scores are as spread as they should be, and below 1 where they are overconfident.
    It is NaN for a constant score, and for one that parts the classes completely.
    """
    shares = weights / weights.sum()
    centred = score - score @ shares
    if not (spread := np.sqrt(centred**2 @ shares)) > 1e-12 * np.abs(score).max():
        return np.nan
    design = np.stack([np.ones(len(y)), centred / spread])
    line = np.array([loss.best_constant(y, weights), 0.0])
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            fitted = line @ design
            curvature = (design * (shares * loss.curvature(y, fitted))) @ design.T
            if not np.linalg.det(curvature) > 0:
                break
            step = np.linalg.solve(curvature, design @ (shares * loss.gradient(y, fitted)))
            if np.abs(step).max() <= 1e-7 * max(np.abs(line).max(), spread):
                return float(line[1] / spread)
            # One far outlier can throw a whole step past the optimum.
            before = loss.value(y, fitted) @ shares
            while loss.value(y, (line - step) @ design) @ shares > before * (1 + 1e-12):
                step /= 2
            line -= step
    return np.nan


def smallest_step(metric: str, rows: int, base_rate: float) -> float:
    """What one row, or for AUC one pair of rows, is worth. Zero for a continuous metric."""
    pair = 1 / max(rows**2 * base_rate * (1 - base_rate), 1)
    steps = {"auc": pair, "gini": 2 * pair, "ks": pair * rows * min(base_rate, 1 - base_rate)}
    return (steps | {"accuracy": 1 / rows, "error": 1 / rows}).get(metric, 0)


def _ranking_terms(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """AUC and KS, each plus every row's influence on it (for AUC, DeLong's placements)."""
    _, rank = np.unique(score, return_inverse=True)
    positives, negatives = np.bincount(rank, weights * y), np.bincount(rank, weights * (1 - y))
    class_share = np.where(y == 1, positives.sum(), negatives.sum()) / weights.sum()
    positives, negatives = positives / positives.sum(), negatives / negatives.sum()
    positives_up_to, negatives_up_to = np.cumsum(positives), np.cumsum(negatives)

    negatives_below = negatives_up_to - negatives / 2
    positives_above = 1 - positives_up_to + positives / 2
    auc = positives @ negatives_below
    on_auc = np.where(y == 1, negatives_below[rank], positives_above[rank]) - auc

    gaps = negatives_up_to - positives_up_to
    cut = np.abs(gaps).argmax()
    on_gap = np.where(
        y == 1, positives_up_to[cut] - (rank <= cut), (rank <= cut) - negatives_up_to[cut]
    )
    return [auc + on_auc / class_share, np.sign(gaps[cut]) * (gaps[cut] + on_gap / class_share)]
