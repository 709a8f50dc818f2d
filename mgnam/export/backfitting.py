"""Weighted least squares for a sum of tables, some of which must be monotone."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from mgnam.export.bands import Bands

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SWEEPS = 500
LEAST_PROGRESS = 1e-4  # of a sweep, as a share of the squared error that is left
NO_MASS = 1e-300


def indicators(
    cells: Sequence[np.ndarray], sizes: Sequence[int], weights: np.ndarray
) -> "csr_array":
    """A column for each cell of each table. A row holds the root of its weight in its own."""
    from scipy.sparse import csr_array

    starts = np.cumsum([0, *sizes])
    places = (np.transpose(cells) + starts[:-1]).ravel(), np.arange(len(weights) + 1) * len(sizes)
    return csr_array((np.sqrt(weights).repeat(len(sizes)), *places), (len(weights), starts[-1]))


def backfit(
    cells: Sequence[np.ndarray],
    bands: Sequence[Bands | int],
    signs: Sequence[int],
    y: np.ndarray,
    shares: np.ndarray,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each table's effects and weights by cell. One table at a time, on the normal equations.

    A table that is free of any sign may be given by its number of cells.
    """
    sizes = [own if isinstance(own, int) else len(own.names) for own in bands]
    blocks = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
    design = indicators(cells, sizes, shares)
    gram, moments = (design.T @ design).tocsr(), design.T @ (np.sqrt(shares) * y)
    mass, effects = np.maximum(gram.diagonal(), NO_MASS), np.zeros(len(moments))
    tables = list(zip(blocks, (gram[block] for block in blocks), bands, signs, strict=True))
    error = shares @ y**2
    for _ in range(SWEEPS):
        for block, rows, own, sign in tables:
            best = effects[block] + (moments[block] - rows @ effects) / mass[block]
            effects[block] = (
                best if isinstance(own, int) else monotone(best, mass[block], own, sign)
            )
        before, error = error, np.sum((design @ effects - np.sqrt(shares) * y) ** 2)
        if before - error <= LEAST_PROGRESS * error:
            break
    for block, own, reached in zip(blocks, bands, cells, strict=True):
        if isinstance(own, Bands):
            _fill_unreached(effects[block], own, reached)
    return [effects[block] for block in blocks], [mass[block] for block in blocks]


def monotone(effects: np.ndarray, mass: np.ndarray, bands: Bands, sign: int) -> np.ndarray:
    """The nearest effects whose ranges run the way of the sign, if there is one."""
    from scipy.optimize import isotonic_regression

    if not sign:
        return effects
    ranges = slice(bands.ranges)
    ordered = isotonic_regression(effects[ranges], weights=mass[ranges], increasing=sign > 0)
    return np.concatenate([ordered.x, effects[bands.ranges :]])


def _fill_unreached(effects: np.ndarray, bands: Bands, cells: np.ndarray) -> None:
    """A range without rows counts as its neighbours do, and any other cell as the median row.

    For a category that is the mean, zero.
    """
    ordinary = cells[cells < bands.ranges]
    is_empty = np.bincount(cells, minlength=len(effects)) == 0
    if bands.levels is None and len(ordinary):
        filled = np.unique(ordinary)
        ranges = np.interp(np.arange(bands.ranges), filled, effects[filled])
        effects[is_empty] = effects[np.sort(ordinary)[len(ordinary) // 2]]
        effects[: bands.ranges] = ranges
    else:
        effects[is_empty] = 0
