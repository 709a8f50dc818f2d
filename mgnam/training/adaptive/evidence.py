"""How much the rows can prove: their dispersion, and how far they are from independent."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mgnam.copies import find_copies
from mgnam.training.adaptive.bases import Basis
from mgnam.training.rows import Rows

LEAST_DISPERSION = 1e-7  # of a standardized target
POISSON_DEGREES = 30  # of freedom, at which the residuals' spread counts as much as Poisson's law
LEAST_POISSON = 0.25  # counts that fit better than this share of their variance do so by luck


class Evidence:
    """`weights` have a mean of 1. The dispersion is a gradient's variance over its information."""

    def __init__(self, rows: Rows, counts: np.ndarray | None) -> None:
        """`counts` are the claims in each row, where the target counts some."""
        self._rows, self.weights = rows, rows.shares * len(rows.y)
        repeats = np.ones(len(rows.y)) if rows.repeats is None else rows.repeats
        # A row's squared gradient counts this many times: less where it stands for several
        # independent observations, and more where it is one of several copies.
        self._multiples = _copies(rows, repeats) / repeats
        self.observations = float((1 / self._multiples).sum())
        self.events, self._poisson = self.observations, None
        if counts is not None:
            self.events = max(self.observations, float((counts / self._multiples).sum()))
            variances = np.square(self.weights * rows.y) / np.maximum(counts, 1)  # by Poisson's law
            self._poisson = float(self._multiples @ variances / (self.weights @ rows.y))
        self._clusters = [
            pd.factorize(marks)[0] for marks in (rows.groups, rows.times) if marks is not None
        ]
        self._excess = np.zeros(len(self._clusters))  # of each design effect over 1

    def dispersion(self, scores: np.ndarray, residual: np.ndarray, spent: float) -> float:
        """`residual` is each row's weighted gradient, after `spent` degrees of freedom."""
        squares = residual * residual
        variance = float(self._multiples @ squares)
        by_cluster = np.array([np.square(np.bincount(c, residual)).sum() for c in self._clusters])
        self._excess = np.maximum(by_cluster / (variance or 1) - 1, 0)
        if self._rows.loss.classifies:  # a mean fixes the variance, so only weights add to it
            return variance / float((squares / self.weights).sum()) if variance else 1.0
        degrees = max(self.observations - spent, 1)
        information = self.weights @ self._rows.loss.information(scores)
        pearson = max(variance / information * self.observations / degrees, LEAST_DISPERSION)
        if self._poisson is None:
            return pearson
        trust = degrees / (degrees + POISSON_DEGREES)
        return max(pearson, LEAST_POISSON * self._poisson) ** trust * self._poisson ** (1 - trust)

    def intraclass(self, basis: Basis) -> np.ndarray:
        """How alike a scale is within a group, and within a time: from 0 to 1."""
        alike = np.zeros(len(self._clusters))
        for at, clusters in enumerate(self._clusters):
            sizes = np.bincount(clusters)
            values = basis.at_cells[0].take(basis.scale.cells)
            own = values @ values
            together = np.square(np.bincount(clusters, values)).sum() - own
            alike[at] = together / max(sizes @ (sizes - 1.0) * own / len(values), 1e-300)
        return alike.clip(0, 1)

    def inflation(self, intraclass: Sequence[np.ndarray]) -> float:
        """Moulton's factor for a term in these scales: the design effect of the clusters."""
        return 1 + float(self._excess @ np.prod(intraclass, axis=0)) if self._clusters else 1.0


def _copies(rows: Rows, repeats: np.ndarray) -> np.ndarray:
    """How often each row's observation occurs: 1, unless the table was oversampled.

    A whole weight is judged as that many equal rows would be.
    """
    if repeats.max() == 1:
        copies = rows.splitter.copies
    else:
        doubled = np.concatenate([np.arange(len(repeats)), np.flatnonzero(repeats > 1)])
        copies = find_copies((x[doubled] for x in rows.columns.values()), rows.y[doubled])
    if copies is None:
        return np.ones(len(repeats))
    is_copied = (np.bincount(copies)[copies] > 1)[: len(repeats)]
    observation = pd.factorize(copies[: len(repeats)] + 1j * rows.y)[0]
    return np.where(is_copied, np.bincount(observation, repeats)[observation], 1)
