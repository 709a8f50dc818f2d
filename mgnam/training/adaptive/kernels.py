"""Compiled passes over the rows and over a scale's cells.

A row's `residual` is the loss's weighted descent direction, and its `weight` the curvature. The
rows from `start` to `stop` are held out. Kernels fill arrays that they are given: allocating
inside them would double the time that they take to compile.
"""

from functools import partial

import numpy as np

from mgnam import compiling

compiled = partial(
    compiling.compiled, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"}
)


@compiled
def add_up(
    cells: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    start: int,
    stop: int,
    totals: np.ndarray,
) -> None:
    """Add each training row's residual and weight to its cell's two `totals`."""
    for first, last in ((0, start), (stop, len(cells))):
        for row in range(np.uint64(first), np.uint64(last)):
            totals[cells[row], 0] += residual[row]
            totals[cells[row], 1] += weight[row]


@compiled
def move(
    cells: np.ndarray,
    change: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    start: int,
    stop: int,
) -> float:
    """Add each cell's `change` to its rows' scores, and return the held-out rows' fall in loss.

    The loss is taken as quadratic, so the residuals need a refresh now and then.
    """
    gain = 0.0
    for row in range(np.uint64(start), np.uint64(stop)):
        step = change[cells[row]]
        gain += step * (residual[row] - weight[row] * step / 2)
    for row in range(np.uint64(len(cells))):
        residual[row] -= weight[row] * change[cells[row]]
    return gain


@compiled
def ridge_sweep(
    basis: np.ndarray,
    ridges: np.ndarray,
    coefficients: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    line: np.ndarray,
) -> None:
    """Update each coefficient of a ridge fit in turn, and put the fit in `line`, which was zero."""
    for k in range(len(basis)):
        for cell in range(len(line)):
            line[cell] += coefficients[k] * basis[k, cell]
    for k in range(len(basis)):
        slope, curvature = -ridges[k] * coefficients[k], ridges[k]
        for cell in range(len(line)):
            slope += basis[k, cell] * (residual[cell] - weight[cell] * line[cell])
            curvature += basis[k, cell] * basis[k, cell] * weight[cell]
        step = slope / curvature
        coefficients[k] += step
        for cell in range(len(line)):
            line[cell] += step * basis[k, cell]


@compiled
def pool_violators(values: np.ndarray, weight: np.ndarray, blocks: np.ndarray) -> None:
    """Replace `values` by the nearest that never fall. `blocks` is room for three of each."""
    count = 0
    for cell in range(len(values)):
        mean, mass, size = values[cell], weight[cell] + 1e-12, 1.0
        while count and blocks[count - 1, 0] > mean:
            count -= 1
            mean = (mean * mass + blocks[count, 0] * blocks[count, 1]) / (mass + blocks[count, 1])
            mass, size = mass + blocks[count, 1], size + blocks[count, 2]
        blocks[count, 0], blocks[count, 1], blocks[count, 2] = mean, mass, size
        count += 1
    cell = 0
    for block in range(count):
        for _ in range(int(blocks[block, 2])):
            values[cell] = blocks[block, 0]
            cell += 1
