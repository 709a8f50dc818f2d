"""Empirical Bayes: how large and how rough each group of coefficients is.

A group's *belief* is a distribution over a grid of prior variances and roughnesses. Averaging over
it, and not picking its peak, makes a fit change smoothly with the data.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mgnam.training.adaptive import kernels
from mgnam.training.adaptive.bases import Family

VARIANCES = np.geomspace(1e-7, 1e3, 21)
TILTS = np.array([2.0, 0.0, -2.0])  # a wave's variance, as a further power of its frequency
TILT_WEIGHTS = np.array([0.15, 0.5, 0.35])
FAINTEST = 1.0  # variances below this many squared standard errors of a mean are unlikely
LARGE = 1.0  # and so, more gently, are those above this
OWN_PRIOR = 10.0  # the groups that the fixed prior counts as, beside the others of a family
TINY = 1e-200
_STEPS_APART = np.subtract.outer(np.arange(len(VARIANCES)), np.arange(len(VARIANCES)))
_BLUR = np.exp(-(_STEPS_APART**2) / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Likelihood:
    """What the rows say of each coefficient, once the others are integrated out."""

    groups: np.ndarray  # in order
    sizes: np.ndarray  # (coefficients, tilts): the prior variance, as a multiple of its group's
    precision: np.ndarray
    squared_z: np.ndarray

    def log_evidence(self, count: int) -> np.ndarray:
        """(groups, tilts, variances), against coefficients that are all zero."""
        evidence = np.zeros((count, len(TILTS), len(VARIANCES)))
        signal = self.sizes * self.precision[:, None]
        kernels.add_log_evidence(self.groups, signal, self.squared_z, VARIANCES, evidence)
        return evidence

    def variances(self, beliefs: np.ndarray) -> np.ndarray:
        """For each coefficient, the one prior variance that shrinks it as its belief does."""
        matched = np.empty(len(self.groups))
        kernels.match_variances(
            self.groups, self.sizes, self.precision, VARIANCES, beliefs, matched
        )
        return matched


def sizes_of(log_frequencies: np.ndarray) -> np.ndarray:
    return np.exp(np.outer(log_frequencies, TILTS))


def fixed_prior(precision: float) -> np.ndarray:
    """Even in the logarithm of the variance, over the range that the rows could tell apart."""
    signal = VARIANCES * min(max(precision, 1), 1e7) / FAINTEST
    weights = (signal / (1 + signal)) ** 2 / np.sqrt(1 + VARIANCES / LARGE)
    return np.outer(TILT_WEIGHTS, weights / weights.sum())


def pooled_priors(beliefs: np.ndarray, families: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Each group expects to be like the others of its family.

    So many weak lines lend each other weight, and many straight effects make a curve less likely.
    """
    blurred = beliefs @ _BLUR
    blurred[(families == Family.TABLE) | (families == Family.STEPS)] = 0  # chosen for their size
    flat = blurred.reshape(len(beliefs), -1)
    members = np.equal.outer(families, np.arange(len(Family))).astype(np.float64)
    others = np.maximum(members @ (members.T @ flat) - flat, 0).reshape(beliefs.shape)
    return normalized(others + OWN_PRIOR * fixed)


def updated(priors: np.ndarray, log_evidence: np.ndarray) -> np.ndarray:
    return normalized(priors * np.exp(log_evidence - log_evidence.max((1, 2), keepdims=True)))


def between(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each group, the geometric mean of two beliefs that takes this share of the first."""
    shares = shares[:, None, None]
    return normalized(np.exp(shares * np.log(first + TINY) + (1 - shares) * np.log(second + TINY)))


def normalized(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum((1, 2), keepdims=True)
