"""How well scores fit outcomes. A classifier's scores are log-odds.

Every metric is a function of the weighted means of a few per-row terms. So a bootstrap resample,
which only reweights the rows, costs one matrix product.
"""

import numpy as np
from scipy.special import expit

from mgnam_adapters.contract import Task

# The first metric of each task ranks the methods.
FIT_METRICS: dict[Task, tuple[str, ...]] = {
    "classification": ("auc", "accuracy", "error", "log_loss", "brier"),
    "regression": ("rmse", "mae", "r2"),
}
HIGHER_IS_BETTER = frozenset({"auc", "accuracy", "r2"})


def smallest_step(metric: str, rows: int, base_rate: float) -> float:
    """What one row, or for AUC one pair of rows, is worth. Zero for a continuous metric."""
    if metric == "auc":
        return 1 / max(rows**2 * base_rate * (1 - base_rate), 1)
    return 1 / rows if metric in ("accuracy", "error") else 0


@np.errstate(divide="ignore", invalid="ignore")
def fit_metrics(
    task: Task, y: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """Every metric of the task. One that these rows leave undefined is NaN."""
    means = row_terms(task, y, score, weights) @ weights / weights.sum()
    return {name: float(value) for name, value in metrics_from_means(task, means).items()}


@np.errstate(divide="ignore", invalid="ignore")
def row_terms(task: Task, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The terms, one above the other, with a column for each row of data."""
    if task == "regression":
        centred = y - y[0]  # keeps the variance exact for a constant or a far-off target
        return np.stack([(score - y) ** 2, np.abs(score - y), centred, centred**2])
    return np.stack(
        [
            _auc_influence(y, score, weights),
            (score >= 0) == y,
            np.logaddexp(0, np.where(y == 1, -score, score)),
            (expit(score) - y) ** 2,
        ]
    )


@np.errstate(divide="ignore", invalid="ignore")
def metrics_from_means(task: Task, means: np.ndarray) -> dict[str, np.ndarray]:
    if task == "regression":
        squared, absolute, first_moment, second_moment = means
        variance = second_moment - first_moment**2
        r2 = np.where(variance > 0, 1 - squared / variance, np.nan)
        return {"rmse": np.sqrt(squared), "mae": absolute, "r2": r2}
    auc, accuracy, log_loss, brier = means
    return {
        "auc": np.clip(auc, 0, 1),
        "accuracy": accuracy,
        "error": 1 - accuracy,
        "log_loss": log_loss,
        "brier": brier,
    }


def _auc_influence(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The AUC plus each row's influence on it (DeLong's placements). Their mean is the AUC."""
    _, rank = np.unique(score, return_inverse=True)
    positives, negatives = np.bincount(rank, weights * y), np.bincount(rank, weights * (1 - y))
    negatives_below = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    positives_above = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    auc = positives @ negatives_below / positives.sum()
    placement = np.where(y == 1, negatives_below[rank], positives_above[rank])
    class_share = np.where(y == 1, positives.sum(), negatives.sum()) / weights.sum()
    return auc + (placement - auc) / class_share
