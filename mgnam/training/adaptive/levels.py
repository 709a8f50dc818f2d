"""The rare levels of a large category, which are too many to be fitted with all else at once."""

from __future__ import annotations

import numpy as np

from mgnam.training.adaptive import kernels, priors
from mgnam.training.adaptive.bases import JUMP
from mgnam.training.adaptive.scales import Scale
from mgnam.training.rows import Rows


class RareLevels:
    """Each one's departure from the cell that they share: a random effect."""

    def __init__(self, scale: Scale, rows: Rows) -> None:
        self._states = scale.source.quantity(rows.columns)[1]
        self._is_rare = scale.state_cells == len(scale.mass) - 1
        self.values, self.variances = np.zeros((2, len(scale.state_cells)))  # by state
        self.counts = np.bincount(self._states, rows.repeats, len(self.values))
        self.degrees = 0.0  # of freedom

    def __call__(self) -> np.ndarray:
        """Its value in each row."""
        return self.values[self._states]

    def refit(self, residual: np.ndarray, weight: np.ndarray, noise: float) -> None:
        """`residual` must be without the present values."""
        totals = np.zeros((len(self.values), 2))
        kernels.add_up(self._states, residual, weight, totals)
        score, information = totals[self._is_rare].T
        score = score - information * score.sum() / information.sum()
        likelihood = priors.Likelihood(
            groups=np.zeros(len(score), np.intp),
            sizes=np.full((len(score), len(priors.TILTS)), JUMP**2),
            precision=information / noise,
            squared_z=score**2 / np.maximum(information, 1e-300) / noise,
        )
        prior = priors.fixed_prior(weight.sum() / noise)
        ridges = noise / likelihood.variances(priors.updated(prior, likelihood.log_evidence(1)))
        self.values[self._is_rare] = score / (information + ridges)
        self.variances[self._is_rare] = noise / (information + ridges)
        self.degrees = float((information / (information + ridges)).sum())
