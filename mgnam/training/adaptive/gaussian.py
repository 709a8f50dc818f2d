"""The posterior of the coefficients while the loss is held quadratic."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from mgnam.training.adaptive.projection import Projection


@dataclass(frozen=True)
class Gaussian:
    """Its matrices are covariances over the dispersion."""

    coefficients: np.ndarray  # the most probable that obey the constraints
    ridges: np.ndarray
    free_coefficients: np.ndarray  # as if there were no constraints
    free_inverse: np.ndarray  # likewise
    inverse: np.ndarray  # narrowed by each constraint that binds, as a logarithmic barrier would

    @property
    def degrees(self) -> float:
        """Of freedom."""
        return float(len(self.ridges) - self.ridges @ self.inverse.diagonal())

    def cavities(self) -> tuple[np.ndarray, np.ndarray]:
        """Each coefficient's information and score, with the others integrated out."""
        precision = 1 / self.inverse.diagonal()
        information = np.maximum(precision - self.ridges, 1e-9 * self.ridges)
        return information, self.coefficients * precision


@dataclass(frozen=True)
class NormalEquations:
    gram: np.ndarray
    moments: np.ndarray
    rounding: float  # the relative error of `gram`

    def only(self, columns: np.ndarray) -> NormalEquations:
        gram = self.gram[columns][:, columns]
        return NormalEquations(gram, self.moments[columns], self.rounding)

    def solve(
        self, ridges: np.ndarray, dispersion: float, projection: Projection, rounds: int
    ) -> Gaussian:
        free = self._inverse(ridges)
        mean = free @ self.moments
        coefficients, binding = projection(mean, free, dispersion, rounds)
        inverse = free
        if len(binding):  # Woodbury's identity
            pulls = binding @ free
            whitened = _inverse_root(pulls @ binding.T + np.eye(len(binding))).T @ pulls
            inverse = free - whitened.T @ whitened
        return Gaussian(coefficients, ridges, mean, free, inverse)

    def _inverse(self, ridges: np.ndarray) -> np.ndarray:
        matrix = self.gram.copy()
        matrix.flat[:: len(matrix) + 1] += ridges + self.rounding * self.gram.diagonal()
        root = _inverse_root(matrix)
        return root @ root.T


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R, such that ``R @ R.T`` is the inverse. Where rounding has left none, the diagonal grows."""
    for exponent in range(-9, 1):
        root, failure = lapack.dpotrf(matrix.T)
        if not failure:
            return lapack.dtrtri(root, overwrite_c=True)[0]
        matrix.flat[:: len(matrix) + 1] *= 1 + 10.0**exponent
    raise FloatingPointError("The adaptive fit's curvature is not positive definite.")
