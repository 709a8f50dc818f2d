"""Scored rows, and the form in which figures about them are stored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

LEAST_ROWS = 30  # to judge outcomes


class Figures(BaseModel):
    """Model folders store these as JSON, so a new field needs a default."""

    model_config = ConfigDict(ser_json_inf_nan="strings")


@dataclass(frozen=True)
class Outcomes:
    """Rows with a known outcome. With an `exposure`, `y` is a rate and `weights` include it."""

    y: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    exposure: np.ndarray | float = 1


@dataclass(frozen=True)
class ScoredRows:
    X: pd.DataFrame  # numbers, and categories with any unseen levels after the known ones
    scores: np.ndarray  # before the link
    weights: np.ndarray  # without the exposure
    y: np.ndarray  # for a unit of exposure; NaN where it is not known
    exposure: np.ndarray
    groups: pd.DataFrame  # as text, for those of the fairness groups that the rows have

    @property
    def is_known(self) -> np.ndarray:
        """The rows whose outcome counts."""
        return ~np.isnan(self.y) & (self.weights * self.exposure > 0)

    @property
    def outcomes(self) -> Outcomes:
        known = self.is_known
        weights = self.weights * self.exposure
        return Outcomes(self.y[known], self.scores[known], weights[known], self.exposure[known])

    def shifted(self, by: float) -> Self:
        return replace(self, scores=self.scores + by)

    def take(self, rows: np.ndarray) -> Self:
        arrays = self.scores[rows], self.weights[rows], self.y[rows], self.exposure[rows]
        groups = self.groups.take(rows) if len(self.groups) else self.groups
        return type(self)(self.X.take(rows), *arrays, groups)


def effective_rows(weights: np.ndarray) -> float:
    """Kish's effective sample size: how many rows of equal weight would tell as much."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))
