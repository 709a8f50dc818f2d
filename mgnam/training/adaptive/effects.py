"""Main effects whose capacity follows the evidence.

A scale's amounts get an orthogonal basis: any clear steps, then a line, then ever faster waves.
Each coefficient is shrunk by the posterior mean over a range of priors, so noise leaves a constant
or a line, and a strong signal leaves all its detail. States and levels share one prior variance.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mgnam.training.adaptive.kernels import pool_violators, ridge_sweep
from mgnam.training.adaptive.scales import Scale

WAVES = 24
MOST_STEPS = 16
STEP_EVIDENCE = 16.0  # the squared z-score that a step needs, beyond what the waves explain
LEAST_BESIDE_STEP = 10  # observations on each side
TAIL = 0.005  # the share at each end in which a line stays flat
PRIOR_VARIANCES = np.geomspace(0.5, 1e7, 28)  # of a coefficient, in units of its noise
STATE_PRIOR = 10  # a state holds only some of the rows, so its priors start this much wider
WAVE_DECAYS = np.array([[2.0], [4.0]])  # a rough and a smooth prior
NEGLIGIBLE = 0.01  # a basis function that keeps less of its coefficient is dropped
RARE_RIDGE = 10.0  # over a level's observations: one outlier must not set its value
LONGEST_STEP = 1.5  # in score, where the loss is not quadratic


@dataclass(frozen=True)
class Smoother:
    """Turns the totals of a scale's cells into its main effect."""

    basis: np.ndarray  # functions by ordered cells
    ridges: np.ndarray  # on each function
    state_ridges: np.ndarray
    direction: int
    coefficients: np.ndarray  # where the last call ended, and the next one starts

    def __call__(self, residual: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """`residual` must include the present effect.

        The basis is orthogonal under about these weights, so one sweep nearly solves the fit.
        """
        ordered = self.basis.shape[1]
        values = np.zeros(len(weight))
        line = values[:ordered]
        ridge_sweep(self.basis, self.ridges, self.coefficients, residual, weight, line)
        if self.direction:
            line *= self.direction
            pool_violators(line, weight, np.empty((ordered, 3)))
            line *= self.direction
        if ordered < len(weight):
            values[ordered:] = residual[ordered:] / (weight[ordered:] + self.state_ridges)
        return values

    def copy(self) -> Smoother:
        return replace(self, coefficients=self.coefficients.copy())

    def damped(self, ridge: float, weight: np.ndarray) -> Smoother:
        """One that takes about a share ``1 / (1 + ridge)`` of the effect."""
        state_ridges = self.state_ridges + ridge * weight[self.basis.shape[1] :]
        return replace(self, ridges=self.ridges + ridge, state_ridges=state_ridges)


class Tuner:
    """Chooses a scale's `Smoother`."""

    def __init__(self, scale: Scale) -> None:
        self._scale, count = scale, scale.ordered
        if count > 1:
            shares = scale.mass[:count] / scale.mass[:count].sum()
            running = shares.cumsum()
            ends = np.searchsorted(running, [TAIL, 1 - TAIL]).clip(max=count - 1)
            low, high = scale.centres[ends if ends[0] < ends[1] else [0, -1]]
            raw = _standardized((scale.centres.clip(low, high) - low) / (high - low), shares)
            rank = _standardized(running - shares / 2, shares)
            blend = (raw + rank - raw[0] - rank[0]) / np.ptp(raw + rank)
            place = (blend + np.linspace(0, 1, count)) / 2
            self._lines = np.stack([raw, blend, place, rank])
            self._waves = np.cos(np.pi * np.outer(np.arange(1, min(count, WAVES + 1)), place))
            self._may_step = np.minimum(running, 1 - running)[:-1] * scale.mass[:count].sum()
            self._may_step = self._may_step > LEAST_BESIDE_STEP - 0.5

    def __call__(self, residual: np.ndarray, weight: np.ndarray, noise: float) -> Smoother:
        """`residual` must include the present effect. `noise` is its variance per weight."""
        scale, count = self._scale, self._scale.ordered
        basis, kept = np.zeros((0, count)), np.zeros(0)
        if count > 1:
            basis, kept = self._shrunk_basis(residual[:count], weight[:count] + 1e-12, noise)
            kept[0] = 1 - 1e-6 if len(weight) > count else 1e-3  # the level, beside the states'
            used = (kept > NEGLIGIBLE) | (np.arange(len(kept)) < 2)
            basis, kept = basis[used], kept[used]
        state_ridges = np.zeros(0)
        if len(weight) > count:
            own, mass = residual[count:], weight[count:]
            if not count:
                own = own - mass * own.sum() / mass.sum()
            priors = STATE_PRIOR * PRIOR_VARIANCES / weight.sum()
            spread = priors[:, None] * mass
            fit = priors[:, None] * own**2 / noise / (1 + spread) - np.log1p(spread)
            variance = np.exp(_posterior(fit.sum(1) / 2) @ np.log(priors))
            rarity = RARE_RIDGE * weight.sum() / scale.mass.sum() / scale.mass[count:].clip(min=1)
            state_ridges = 1 / variance + rarity
        basis = np.ascontiguousarray(basis)
        return Smoother(basis, 1 / kept - 1, state_ridges, scale.direction, np.zeros(len(basis)))

    def _shrunk_basis(
        self, residual: np.ndarray, weight: np.ndarray, noise: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal functions, the constant first, and the share of each coefficient to keep."""
        lines = self._lines - (self._lines @ weight / weight.sum())[:, None]
        slopes = (lines @ residual) ** 2 / (lines**2 @ weight)
        best = int(np.argmax(slopes >= slopes.max() * (1 - 1e-9)))
        constant = np.ones((1, len(weight)))
        smooth = np.vstack([lines[best], lines[0 if best else -1], self._waves])
        fits = [_shrunk(np.vstack([constant, smooth]), 0, residual, weight, noise)]
        if steps := self._steps(fits[0].basis, residual, weight, noise):
            functions = np.vstack([constant, *steps, smooth])
            fits.append(_shrunk(functions, len(steps), residual, weight, noise))
        return max(fits, key=lambda fit: fit.log_evidence)[:2]

    def _steps(
        self, basis: np.ndarray, residual: np.ndarray, weight: np.ndarray, noise: float
    ) -> list[np.ndarray]:
        """One at a time, the step that best explains what `basis` and the earlier steps cannot."""
        steps: list[np.ndarray] = []
        above = _above(weight)
        while len(steps) < MOST_STEPS and len(basis) < len(weight):
            left = residual - weight * (basis @ residual @ basis)
            new = np.maximum(above - (_above(basis * weight) ** 2).sum(0), 1e-6 * above)
            evidence = self._may_step * _above(left) ** 2 / new / noise
            if evidence.max() < STEP_EVIDENCE:
                break
            steps.append((np.arange(len(weight)) > evidence.argmax()).astype(float))
            step = steps[-1] - basis @ (steps[-1] * weight) @ basis
            basis = np.vstack([basis, step / np.sqrt(step**2 @ weight + 1e-300)])
        return steps


def _above(values: np.ndarray) -> np.ndarray:
    """For each edge, the sum over the cells beyond it."""
    return values[..., :0:-1].cumsum(-1)[..., ::-1]


def _orthonormal(functions: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Gram-Schmidt in order, without the functions that add nothing."""
    root = np.sqrt(weight)
    while True:
        q, r = np.linalg.qr((functions * root).T)
        idle = np.abs(np.diag(r)) < 1e-5 * np.sqrt(weight.sum())
        if not idle.any():
            return q.T / root
        functions = np.delete(functions, idle.argmax(), axis=0)


class _Shrunk(NamedTuple):
    basis: np.ndarray
    kept: np.ndarray
    log_evidence: float


def _shrunk(
    functions: np.ndarray, steps: int, residual: np.ndarray, weight: np.ndarray, noise: float
) -> _Shrunk:
    """`functions` are a constant, so many steps, a line, and waves."""
    basis = _orthonormal(functions, weight)
    of_steps, of_line, of_waves = np.split((basis @ residual)[1:] ** 2 / noise, [steps, steps + 1])
    line, by_line = _kept(of_line, np.ones((1, 1)))
    waves, by_waves = _kept(of_waves, (np.arange(2, len(of_waves) + 2) / 2) ** -WAVE_DECAYS)
    kept = np.concatenate([np.full(1 + len(of_steps), 0.999), line, waves])
    return _Shrunk(basis, kept, (of_steps - STEP_EVIDENCE).sum() / 2 + by_line + by_waves)


def _kept(squared_z: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, float]:
    """Each coefficient's posterior share, under priors of these shapes; and the log evidence."""
    if not len(squared_z):
        return squared_z, 0.0
    variances = (PRIOR_VARIANCES[:, None, None] * shapes).reshape(-1, len(squared_z))
    shares = variances / (1 + variances)
    fits = (shares * squared_z - np.log1p(variances)).sum(1) / 2
    return _posterior(fits) @ shares, float(np.logaddexp.reduce(fits) - np.log(len(fits)))


def _posterior(log_likelihoods: np.ndarray) -> np.ndarray:
    odds = np.exp(log_likelihoods - log_likelihoods.max())
    return odds / odds.sum()


def _standardized(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = values - shares @ values
    return centred / np.sqrt(shares @ centred**2)
