"""A ridge for each category, from the evidence that its levels differ.

The levels' effects are taken as draws from one normal distribution, whose variance is estimated by
restricted maximum likelihood. A category of noise is then shrunk to nothing, and a rare level
further than a common one.
"""

from __future__ import annotations

import numpy as np
from torch import Tensor

from mgnam.model.levels import LevelTerm
from mgnam.training.networks.objective import Objective

VARIANCES = 10 ** np.linspace(-7, 2, 73)  # those tried, for a standardized score
SETTLED = 0.02  # the mean change in the share of its own effect that a level keeps


def shrink_categories(objective: Objective, theta: Tensor, least: float) -> bool:
    """Set the ridges from the residuals at `theta`, and say whether that changes much."""
    loss = objective.loss
    design, rows, groves = loss.design, loss.rows, loss.groves
    categories = [t for t, term in enumerate(groves.terms) if isinstance(term, LevelTerm)]
    if not (categories and least):
        return False
    at, ridges = loss.at(theta), objective.ridges.numpy()
    information = loss.weights * rows.loss.information(at.scores)
    slopes, masses = design.to_cells(at.by_score), design.to_cells(information)
    # By category: the positions in theta, and among the cells, of the levels that have rows.
    seen = [np.flatnonzero(masses[design.spans[t]][:-1] > 0) for t in categories]
    levels = [
        (groves.spans[t].start + own, design.spans[t].start + own)
        for t, own in zip(categories, seen, strict=True)
    ]
    # Residuals understate the noise by what the levels have already absorbed.
    fitted = [(weights, cells) for weights, cells in levels if theta[weights].any()]
    absorbed = sum(_kept(masses[cells], ridges[weights]).sum() for weights, cells in fitted)
    squares = at.by_score**2 / (1 if rows.repeats is None else rows.repeats)
    noise = squares.sum() / information.sum() * rows.count / max(rows.count - absorbed, 1)

    changed = False
    for t, (weights, cells) in zip(categories, levels, strict=True):
        if len(weights) > 1 and noise > 0:
            mass = masses[cells]
            effects = theta.numpy()[weights] - slopes[cells] / mass
            ridge = max(noise / _variance_between(effects, noise / mass), least)
            change = np.abs(_kept(mass, ridge) - _kept(mass, ridges[weights]))
            changed |= bool(np.average(change, weights=mass) > SETTLED)
            ridges[groves.spans[t]] = ridge
    return changed


def _kept(mass: np.ndarray, ridge: np.ndarray | float) -> np.ndarray:
    return mass / (mass + ridge)


def _variance_between(effects: np.ndarray, errors: np.ndarray) -> float:
    """Of the true effects, given estimates and the variances of their errors."""

    def deviance(between: float) -> float:
        precisions = 1 / (between + errors)
        misfit = precisions * (effects - np.average(effects, weights=precisions)) ** 2
        return float((misfit - np.log(precisions)).sum() + np.log(precisions.sum()))

    return float(min(VARIANCES, key=deviance))
