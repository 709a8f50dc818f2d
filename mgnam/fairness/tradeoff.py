"""A classifier's accuracy and AIR on held-out rows, with what a paired comparison needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mgnam.fairness.groups import Comparison
from mgnam.model.losses import loss_named
from mgnam.model.metrics import metrics_of


@dataclass(frozen=True)
class Statistic:
    """A figure and each row's influence on it. Subtracting pairs two that share their rows."""

    value: float
    influence: np.ndarray

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.influence))

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence - other.influence)

    @classmethod
    def mean_of(cls, terms: np.ndarray, weights: np.ndarray) -> "Statistic":
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = weights / weights.sum()
        return cls(mean := float(shares @ terms), shares * (terms - mean))

    @classmethod
    def average(cls, repeats: Sequence["Statistic"]) -> "Statistic":
        """Over several fits that were judged on the same rows."""
        value = float(np.mean([repeat.value for repeat in repeats]))
        return cls(value, np.mean([repeat.influence for repeat in repeats], axis=0))

    def over(self, other: "Statistic") -> "Statistic":
        """The ratio, by the delta method. NaN where `other` is zero."""
        divisor = other.value or np.nan
        ratio = self.value / divisor
        return Statistic(ratio, (self.influence - ratio * other.influence) / divisor)


@dataclass(frozen=True)
class Tradeoff:
    auc: Statistic
    air: dict[str, Statistic]  # by group
    approval_rate: float

    @classmethod
    def measure(
        cls,
        y: np.ndarray,
        scores: np.ndarray,
        approved: np.ndarray,
        weights: np.ndarray,
        comparisons: Mapping[str, Comparison],
        folds: np.ndarray | None = None,
    ) -> "Tradeoff":
        """`folds` tells which fit scored each row, as only one fit's scores rank each other."""
        metrics, placements = metrics_of(loss_named("log")), np.empty(len(y))
        folds = np.zeros(len(y)) if folds is None else folds
        for rows in (folds == fold for fold in np.unique(folds)):
            placements[rows] = metrics.row_terms(y[rows], scores[rows], weights[rows])[0]

        def rate(rows: np.ndarray) -> Statistic:
            return Statistic.mean_of(approved.astype(float), weights * rows)

        air = {name: rate(c.own).over(rate(c.reference)) for name, c in comparisons.items()}
        overall = float(np.average(approved, weights=weights))
        return cls(Statistic.mean_of(placements, weights), air, overall)

    @property
    def worst_group(self) -> str:
        """A group whose AIR is undefined comes first."""
        return min(self.air, key=lambda group: np.nan_to_num(self.air[group].value, nan=-1))

    @property
    def lowest_air(self) -> Statistic:
        return self.air[self.worst_group]
