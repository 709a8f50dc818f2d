"""Backward elimination: what has too little evidence, given all that stays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from mgnam.training.adaptive.gaussian import Gaussian

Candidate = tuple[np.ndarray, float]  # some columns, and the noise that they are judged by


class Elimination:
    """Each removal passes its part on to the rest, so that of two like features one stays."""

    def __init__(self, gaussian: Gaussian) -> None:
        self._mean, self._ridges = gaussian.coefficients, gaussian.ridges
        self._inverse = gaussian.inverse
        self._removed = np.empty((0, len(self._mean)))  # its Gram matrix has left the inverse
        self.stays = np.ones(len(self._mean), bool)

    def sift(self, candidates: Sequence[Candidate], least: float, most: float = np.inf) -> None:
        """From the weakest up, remove those under this log Bayes factor or beyond this count."""
        factors = [self._judge(*candidate)[0] for candidate in candidates]
        staying, has_removed = len(candidates), False
        for at in np.argsort(factors, kind="stable"):
            if factors[at] >= least and staying <= most and not has_removed:
                break
            factor, rows, z = self._judge(*candidates[at])
            if factor < least or staying > most:
                self._mean = self._mean - z @ rows
                self._removed = np.vstack([self._removed, rows])
                self.stays[candidates[at][0]] = False
                staying, has_removed = staying - 1, True

    def _judge(self, columns: np.ndarray, noise: float) -> tuple[float, np.ndarray, np.ndarray]:
        """Savage and Dickey's ratio of densities at zero; whitened covariances and coefficients."""
        own = columns[self.stays[columns]]
        rows = self._inverse[own] - self._removed[:, own].T @ self._removed
        if not len(own):
            return -np.inf, rows, np.empty(0)
        root, failure = lapack.dpotrf(rows[:, own])
        if failure:  # the constraints leave it no room at all
            return -np.inf, rows[:0], np.empty(0)
        whitening = lapack.dtrtri(root)[0].T
        z = whitening @ self._mean[own]
        occam = np.log(root.diagonal() ** 2 * self._ridges[own]).sum()
        return float(z @ z / noise + occam) / 2, whitening @ rows, z
