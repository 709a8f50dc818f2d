"""Compiled loops. Each docstring states in NumPy what its loop does, and a test holds it to that.

Kernels fill arrays that they are given: allocating inside them would slow their compilation.
"""

import math
from functools import partial

import numpy as np

from mgnam import compiling

compiled = partial(
    compiling.compiled, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}
)


@compiled
def add_up(cells: np.ndarray, first: np.ndarray, second: np.ndarray, totals: np.ndarray) -> None:
    """``np.add.at(totals, cells, np.stack([first, second], axis=1))``"""
    for row in range(len(cells)):
        totals[cells[row], 0] += first[row]
        totals[cells[row], 1] += second[row]


@compiled
def look_up(cells: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None:
    """``scores += values[cells]``"""
    for row in range(len(cells)):
        scores[row] += values[cells[row]]


@compiled
def interpolate_pair(
    cells: np.ndarray, last: np.ndarray, places: np.ndarray, grid: np.ndarray, scores: np.ndarray
) -> None:
    """``scores += (1 - share) * grid[cells, lower] + share * grid[cells, lower + 1]``

    where ``lower + share`` is ``places[last]``. The grid has a spare last column.
    """
    for row in range(len(cells)):
        place = places[last[row]]
        lower = np.uint32(place)
        here = grid[cells[row], lower]
        scores[row] += here + (place - lower) * (grid[cells[row], lower + np.uint32(1)] - here)


@compiled
def spread_pair(
    cells: np.ndarray,
    last: np.ndarray,
    places: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    totals: np.ndarray,
) -> None:
    """The transpose of `interpolate_pair`, for two values of each row at once."""
    for row in range(len(cells)):
        cell, place = cells[row], places[last[row]]
        lower = np.uint32(place)
        share, upper = place - lower, lower + np.uint32(1)
        totals[cell, lower, 0] += (1 - share) * first[row]
        totals[cell, lower, 1] += (1 - share) * second[row]
        totals[cell, upper, 0] += share * first[row]
        totals[cell, upper, 1] += share * second[row]


@compiled
def multiply_out(
    cells: np.ndarray,
    start: int,
    scales: np.ndarray,
    functions: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    gathered: np.ndarray,
    products: np.ndarray,
) -> None:
    """For the rows from `start`, with a factor of -1 standing for ones:

    ``gathered[f] = functions[f, cells[scales[f], rows]]``
    ``products[p] = weights * gathered[factors[p]].prod(axis=0)``
    """
    count = len(weights)
    for f in range(len(scales)):
        own, function, target = cells[scales[f], start : start + count], functions[f], gathered[f]
        for row in range(count):
            target[row] = function[own[row]]
    for p in range(len(factors)):
        target, factor = products[p], gathered[factors[p, 0]]
        for row in range(count):
            target[row] = weights[row] * factor[row]
        for f in factors[p, 1:]:
            if f >= 0:
                factor = gathered[f]
                for row in range(count):
                    target[row] *= factor[row]


@compiled
def add_log_evidence(
    groups: np.ndarray,
    signal: np.ndarray,
    squared_z: np.ndarray,
    variances: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """With ``ratio = signal[:, :, None] * variances``, and each group's members together:

    ``np.add.at(evidence, groups, (squared_z * ratio / (1 + ratio) - np.log1p(ratio)) / 2)``
    """
    running = np.ones(evidence.shape[1:])  # a product spares most of the logarithms
    for d in range(len(groups)):
        own = evidence[groups[d]]
        for tilt in range(signal.shape[1]):
            for v in range(len(variances)):
                spread = 1 + signal[d, tilt] * variances[v]
                own[tilt, v] += squared_z[d] * (0.5 - 0.5 / spread)
                running[tilt, v] *= spread
        if d % 12 == 11 or d + 1 == len(groups) or groups[d + 1] != groups[d]:
            for tilt in range(signal.shape[1]):
                for v in range(len(variances)):
                    own[tilt, v] -= 0.5 * math.log(running[tilt, v])
                    running[tilt, v] = 1


@compiled
def match_variances(
    groups: np.ndarray,
    sizes: np.ndarray,
    precision: np.ndarray,
    variances: np.ndarray,
    beliefs: np.ndarray,
    matched: np.ndarray,
) -> None:
    """With ``prior = sizes[:, :, None] * variances``, over the last two axes:

    ``matched = np.average(prior, weights=beliefs[groups] / (1 + prior * precision))``
    """
    for d in range(len(groups)):
        belief, total, weight = beliefs[groups[d]], 0.0, 0.0
        for tilt in range(sizes.shape[1]):
            for v in range(len(variances)):
                prior = sizes[d, tilt] * variances[v]
                share = belief[tilt, v] / (1 + prior * precision[d])
                total += share * prior
                weight += share
        matched[d] = total / weight
