"""Finding the places where a term jumps, and no smooth curve will do."""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mgnam.training.adaptive import kernels
from mgnam.training.adaptive.bases import Basis, Family
from mgnam.training.adaptive.blocks import Block
from mgnam.training.adaptive.posterior import Posterior

# A step needs this squared z-score beyond what the curve explains, less twice the log of the rows'
# share in the cell beside it: about 15 among many amounts, and less beside a common one such as 0.
STEP_EVIDENCE = 4.0
LEAST_EVIDENCE, EVIDENCE_TO_STAY = 10.0, 7.0
TABLE_STEP_EVIDENCE = 30.0
MOST_STEPS, FEWEST_CELLS = 16, 4
LEAST_BESIDE_STEP = 20  # observations on each side
LEAST_PRECISION = 3.0  # of each side's mean: a few rare events make no z-score


def clear_steps(posterior: Posterior, main: Block) -> list[int]:
    """Those of its steps that still have evidence, now that all else has been fitted with them."""
    if not (steps := main.bases[0].steps):
        return []
    own, noise = main.family_of == Family.STEPS, _noise(posterior, main)
    is_clear = main.score[own] ** 2 > EVIDENCE_TO_STAY * main.information[own] * noise
    return list(compress(steps, is_clear))


def new_steps(posterior: Posterior, main: Block, columns: slice, material: float) -> list[int]:
    """The cells after which a main effect jumps. A step must gain `material` log-likelihood."""
    [basis] = main.bases
    if basis.scale.ordered < FEWEST_CELLS or basis.scale.source.binds_curvature:
        return []
    curve = _Curve(basis, main.chosen, main.coefficients, posterior.gaussian.ridges[columns])
    totals, noise = main.totals(posterior.residual, posterior.weight), _noise(posterior, main)
    return _find(curve, totals, noise, material, basis.scale.source.direction)


def table_steps(posterior: Posterior, table: Block, axis: int, material: float) -> list[int]:
    """Where a pair's table jumps along one axis, in proportion to its pattern along the other."""
    basis, other = table.bases[axis], table.bases[1 - axis]
    if basis.scale.ordered < FEWEST_CELLS or not basis.can_be_refined:
        return []
    by_cell = np.interp(other.places, np.arange(len(other.at_nodes)), _pattern(table, 1 - axis))
    pattern, totals = by_cell[other.scale.cells], np.zeros((len(basis.places), 2))
    residual, weight = posterior.residual * pattern, posterior.weight * pattern**2
    kernels.add_up(basis.scale.cells, residual, weight, totals)
    count = len(basis.families)  # the table is taken to be free in all of them
    curve = _Curve(basis, np.arange(count), np.zeros(count), np.zeros(count))
    return _find(curve, totals, _noise(posterior, table), max(material, TABLE_STEP_EVIDENCE / 2), 0)


class _Curve(NamedTuple):
    """The part of a basis that is being fitted."""

    basis: Basis
    chosen: np.ndarray
    coefficients: np.ndarray
    ridges: np.ndarray


def _pattern(table: Block, axis: int) -> np.ndarray:
    """The table's first principal component, at the nodes of this axis, with a variance of 1."""
    roots = [
        np.sqrt(np.bincount(np.rint(basis.places).astype(np.intp), basis.scale.mass))
        for basis in table.bases
    ]
    values = table.values()
    if axis:
        values, roots = values.T, roots[::-1]
    weights = np.linalg.svd(values * np.outer(*roots), full_matrices=False)[2][0]
    pattern = values @ (roots[1] * weights)
    return pattern / (np.linalg.norm(roots[0] * pattern) or 1)


def _noise(posterior: Posterior, block: Block) -> float:
    return posterior.dispersion * block.inflation


def _find(
    curve: _Curve, totals: np.ndarray, noise: float, material: float, direction: int
) -> list[int]:
    """One at a time, the step that best explains what the curve leaves in the cells' `totals`."""
    basis, scale, (residual, weight) = curve.basis, curve.basis.scale, totals.T
    ordered = slice(scale.ordered)
    functions = np.vstack([np.ones(len(weight)), basis.at_cells[curve.chosen]])
    ridges = np.append(0, curve.ridges) + 1e-9 * weight.sum() + 1e-100
    root = lapack.dpotrf(functions * weight @ functions.T + np.diag(ridges))[0]
    whitening = lapack.dtrtri(root)[0].T
    whitened = whitening @ functions
    # The part of each step that the curve can take over, and what the curve has yet to take.
    overlap, above = _above((whitened * weight)[:, ordered]), _above(weight[ordered])
    pull = functions @ residual - ridges * np.append(0, curve.coefficients)
    untaken = whitening @ pull @ whitened
    score = _above((residual - weight * untaken)[ordered])
    information = above - np.square(overlap).sum(0)

    counts = _above(scale.counts[ordered])
    allowed = np.minimum(counts, scale.counts[ordered].sum() - counts) >= LEAST_BESIDE_STEP
    allowed &= np.minimum(above, weight[ordered].sum() - above) >= LEAST_PRECISION * noise
    allowed[list(basis.steps)] = False
    beside = np.maximum(scale.mass[ordered][1:], scale.mass[ordered][:-1])
    needed = np.maximum(STEP_EVIDENCE - 2 * np.log(beside), max(LEAST_EVIDENCE, 2 * material))
    found: list[int] = []
    while len(basis.steps) + len(found) < MOST_STEPS:
        squared_z = score**2 / np.maximum(information, 1e-6 * above + 1e-100) / noise
        squared_z *= allowed & (direction * score >= 0)
        best = int(np.argmax(squared_z - needed))
        if squared_z[best] < needed[best]:
            break
        found.append(best)
        allowed[best] = False
        error = np.sqrt(max(information[best], 1e-6 * above[best]))
        shared = (np.minimum(above, above[best]) - overlap[:, best] @ overlap) / error
        score, information = score - shared * score[best] / error, information - shared**2
        overlap = np.vstack([overlap, shared])
    return found


def _above(values: np.ndarray) -> np.ndarray:
    """For each edge, the sum over the cells beyond it."""
    return values[..., :0:-1].cumsum(-1)[..., ::-1]
