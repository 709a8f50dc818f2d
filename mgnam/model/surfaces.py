"""The adaptive model's interactions: tables that interpolate, so a small step makes no jump."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from mgnam.model.axes import ORDINARY, Quantity
from mgnam.model.tables import GridTerm
from mgnam.model.terms import Names
from mgnam.schema.features import Columns


class Between(NamedTuple):
    """For each row, the two cells that it lies between, and its share of the way to the second."""

    lower: np.ndarray
    upper: np.ndarray
    share: np.ndarray


@dataclass(frozen=True)
class KnotAxis:
    """A quantity with a cell at each knot, and then cells for its states.

    A category has no knots. A state that training never saw borrows another's cell, or a knot's.
    """

    quantity: Quantity
    owner: Names  # the feature, or the whole group of a paired one
    knots: tuple[float, ...]  # rising
    state_cells: tuple[int, ...]

    @cached_property
    def size(self) -> int:
        return 1 + max((len(self.knots) - 1, *self.state_cells))

    def __call__(self, columns: Columns) -> Between:
        return self.locate(*self.quantity(columns))

    def locate(self, amounts: np.ndarray, states: np.ndarray) -> Between:
        """Beyond the knots, an amount is read as the outermost one."""
        place = np.array([*self.state_cells, 0], dtype=np.float64)[states]  # ORDINARY is the last
        if self.knots:
            along = np.interp(amounts, self.knots, np.arange(len(self.knots)))
            place = np.where(states == ORDINARY, along, place)
        lower = place.astype(np.intp)
        share = place - lower
        return Between(lower, lower + (share > 0), share)


@dataclass(frozen=True)
class SurfaceTerm(GridTerm):
    """Multilinear between the knots.

    Training centres it along every axis, so it holds no main effects. It need not be monotone on
    its own: it may take back as much slope as the main effect gives.
    """

    features: Names
    axes: tuple[KnotAxis, ...]
    values: tuple[float, ...]  # the last axis runs fastest
    kind: Literal["surface"] = "surface"

    def __call__(self, columns: Columns) -> np.ndarray:
        return interpolate(self.grid, [axis(columns) for axis in self.axes])


def interpolate(grid: np.ndarray, places: Sequence[Between]) -> np.ndarray:
    """The weighted mean of the grid's values at the corners around each row."""
    sides = [((at.lower, 1 - at.share), (at.upper, at.share)) for at in places]
    total = np.zeros(())
    for corner in product(*sides):
        value = grid[tuple(cells for cells, _ in corner)]
        for _, weight in corner:
            value = value * weight
        total = total + value
    return total
