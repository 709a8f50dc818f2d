"""From values by cell to the terms of a fitted model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mgnam.model.axes import Axis, Category
from mgnam.model.tables import Margin, ShapeTerm, TableTerm
from mgnam.training.adaptive.scales import Scale

STRAIGHT = 1e-3  # of a standardized score: a corner that bends it less is left out
DIGITS = 7  # of a standardized score


@dataclass(frozen=True)
class Assembler:
    """Makes terms in the target's own unit."""

    unit: float

    def main_effect(self, scale: Scale, values: np.ndarray) -> ShapeTerm | TableTerm:
        axis, values = scale.axis, self.stored(values)
        if isinstance(axis.quantity, Category):
            return TableTerm(axis.owner, (axis,), tuple(values.tolist()))
        line = _monotone(values[: scale.ordered], scale.direction)
        kept = _corners(scale.centres, line, STRAIGHT * min(self.unit, np.ptp(line) * 10))
        return ShapeTerm(
            features=axis.owner,
            quantity=axis.quantity,
            corners=tuple(scale.centres[kept].tolist()),
            values=tuple(line[kept].tolist()),
            state_values=tuple(values[list(axis.state_cells)].tolist()),
        )

    def interaction(self, axes: Sequence[Axis], values: np.ndarray, mass: np.ndarray) -> TableTerm:
        """`mass` is the training rows' weight in each cell."""
        shape, axes = [axis.size for axis in axes], list(axes)
        grid, mass = self.stored(values).reshape(shape), mass.reshape(shape)
        for at in range(len(axes)):
            axes[at], grid, mass = _without_idle_edges(axes[at], at, grid, mass)
        owners = list(dict.fromkeys(axis.owner for axis in axes))
        margins = []
        if len(owners) > 1:
            masses = [_own_mass(mass, axes, owner) for owner in owners]
            margins = [_margin(grid, masses, number, owner) for number, owner in enumerate(owners)]
        features = tuple(name for owner in owners for name in owner)
        return TableTerm(features, tuple(axes), tuple(grid.ravel().tolist()), tuple(margins))

    def stored(self, values: np.ndarray) -> np.ndarray:
        """Rounding keeps their order, and a file short."""
        decimals = DIGITS - int(np.floor(np.log10(self.unit)))
        return np.round(values * self.unit, decimals) + 0.0


def _monotone(line: np.ndarray, direction: int) -> np.ndarray:
    """A damped step mixes two monotone lines, which rounding may leave a last digit out."""
    return direction * np.maximum.accumulate(direction * line) if direction else line


def _corners(x: np.ndarray, y: np.ndarray, tolerance: float) -> list[int]:
    """Ramer, Douglas and Peucker's points: a broken line through them stays close to all."""
    kept, pending = {0, len(x) - 1}, [(0, len(x) - 1)]
    while pending:
        first, last = pending.pop()
        if last - first > 1:
            chord = np.interp(x[first:last], x[[first, last]], y[[first, last]])
            error = np.abs(y[first:last] - chord)
            if error.max() > tolerance:
                kept.add(worst := first + int(error.argmax()))
                pending += [(first, worst), (worst, last)]
    return sorted(kept)


def _without_idle_edges(
    axis: Axis, at: int, grid: np.ndarray, mass: np.ndarray
) -> tuple[Axis, np.ndarray, np.ndarray]:
    """Join neighbouring cells that no tree told apart."""
    slices = np.moveaxis(grid, at, 0).reshape(axis.size, -1)
    begins = np.ones(axis.size, bool)
    begins[1 : len(axis.edges) + 1] = np.diff(slices[: len(axis.edges) + 1], axis=0).any(1)
    edges = np.array(axis.edges)[begins[1 : len(axis.edges) + 1]]
    state_cells = (begins.cumsum() - 1)[list(axis.state_cells)]
    joined = replace(axis, edges=tuple(edges.tolist()), state_cells=tuple(state_cells.tolist()))
    return joined, grid.compress(begins, at), np.add.reduceat(mass, np.flatnonzero(begins), at)


def _own_mass(mass: np.ndarray, axes: Sequence[Axis], owner: tuple[str, ...]) -> np.ndarray:
    others = tuple(at for at, axis in enumerate(axes) if axis.owner != owner)
    return mass.sum(others, keepdims=True) / mass.sum()


def _margin(
    grid: np.ndarray, masses: Sequence[np.ndarray], number: int, owner: tuple[str, ...]
) -> Margin:
    """The table's partial dependence on one owner: a mean of monotone slices, and so monotone."""
    for other, mass in enumerate(masses):
        if other != number:
            grid = (grid * mass).sum(tuple(np.flatnonzero(np.array(mass.shape) > 1)), keepdims=True)
    return Margin(owner, tuple((grid - (grid * masses[number]).sum()).ravel().tolist()))
