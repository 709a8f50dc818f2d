"""The parts of a smooth min-max network as columns, whose slopes have bounds."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mgnam.importers.columns import ANYHOW, STILL, Combined, Span, Step, added, scaled
from mgnam.importers.forms import matrix_of


@dataclass(frozen=True, eq=False)
class SmoothMinMax(Combined):
    """The soft minimum over groups of the soft maximum over each group's linear units."""

    weights: np.ndarray = field(repr=False)  # by group, unit and part
    biases: np.ndarray = field(repr=False)  # by group and unit
    sharpness: float

    def values(self, X: pd.DataFrame) -> np.ndarray:
        units = self.weights @ matrix_of(self.parts, X).T + self.biases[:, :, None]
        largest = np.logaddexp.reduce(self.sharpness * units, axis=1)
        return -np.logaddexp.reduce(-largest, axis=0) / self.sharpness

    def slope(self, step: Step) -> Span:
        """The slope of a soft minimum or maximum is a weighted mean of those of its arguments."""
        slopes = [part.slope(step) for part in self.parts]
        moved = [at for at, slope in enumerate(slopes) if slope != STILL]
        if ANYHOW in slopes:
            return ANYHOW
        by_unit = [
            added(*(scaled(slopes[at], (unit[at], unit[at])) for at in moved))
            for unit in self.weights.reshape(-1, len(self.parts))
        ]
        return min(least for least, _ in by_unit), max(most for _, most in by_unit)


@dataclass(frozen=True, eq=False)
class Perceptron(Combined):
    """One hidden layer of rectified units. Nothing is known of it once one of its parts moves."""

    weights: np.ndarray = field(repr=False)  # by unit and part
    biases: np.ndarray = field(repr=False)
    output: np.ndarray = field(repr=False)

    def values(self, X: pd.DataFrame) -> np.ndarray:
        return np.maximum(matrix_of(self.parts, X) @ self.weights.T + self.biases, 0) @ self.output
