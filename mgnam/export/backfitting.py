"""Weighted least squares for a sum of tables, some of which must be monotone."""

from collections.abc import Sequence

import numpy as np

from mgnam.export.bands import Bands

SWEEPS = 500
LEAST_PROGRESS = 1e-4  # of a sweep, as a share of the squared error that is left
NO_MASS = 1e-300


def backfit(
    cells: Sequence[np.ndarray],
    bands: Sequence[Bands | int],
    signs: Sequence[int],
    y: np.ndarray,
    shares: np.ndarray,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each table's effects and weights by cell. One table at a time, on what the others leave.

    A table that is free of any sign may be given by its number of cells.
    """
    sizes = [own if isinstance(own, int) else len(own.names) for own in bands]
    masses = [
        np.maximum(np.bincount(own, shares, size), NO_MASS)
        for own, size in zip(cells, sizes, strict=True)
    ]
    effects, residuals, error = list(map(np.zeros, sizes)), y.copy(), shares @ y**2
    for _ in range(SWEEPS):
        for at, (own, mass) in enumerate(zip(bands, masses, strict=True)):
            best = effects[at] + np.bincount(cells[at], shares * residuals, len(mass)) / mass
            if isinstance(own, Bands):
                best = monotone(best, mass, own, signs[at])
            residuals -= (best - effects[at]).take(cells[at])
            effects[at] = best
        before, error = error, shares @ residuals**2
        if before - error <= LEAST_PROGRESS * error:
            break
    for table, own, reached in zip(effects, bands, cells, strict=True):
        if isinstance(own, Bands):
            _fill_unreached(table, own, reached)
    return effects, masses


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
