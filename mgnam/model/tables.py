"""The adaptive model's terms: broken lines for main effects, and tables for the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mgnam.model.axes import ORDINARY, Axis, Number, Quantity, Total
from mgnam.model.terms import Names, Term
from mgnam.schema.features import Columns


@dataclass(frozen=True)
class ShapeTerm(Term):
    """A broken line through its corners, flat beyond them, and a value for each state."""

    features: Names
    quantity: Number | Total
    corners: tuple[float, ...]
    values: tuple[float, ...]  # at the corners
    state_values: tuple[float, ...]
    kind: Literal["shape"] = "shape"

    def __call__(self, columns: Columns) -> np.ndarray:
        amounts, states = self.quantity(columns)
        line = np.interp(amounts, self.corners, self.values)
        return np.where(states == ORDINARY, line, np.array([*self.state_values, 0])[states])

    @property
    def size(self) -> int:
        return len(self.values) + len(self.state_values)

    @property
    def quantities(self) -> Sequence[Quantity]:
        return [self.quantity]

    def knots(self, feature: str) -> Sequence[float]:
        is_curved = isinstance(self.quantity, Number) and len(self.corners) > 5
        return self.corners[1:-1] if is_curved else ()  # the outermost lie far out in the tails


@dataclass(frozen=True)
class Margin:
    """A table's mean over the axes of its other owners, centred on the training rows."""

    owner: Names
    values: tuple[float, ...]


class GridTerm(Term):
    """A term with a value for each combination of its axes' cells."""

    axes: tuple[Any, ...]
    values: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def quantities(self) -> Sequence[Quantity]:
        return [axis.quantity for axis in self.axes]

    @cached_property
    def grid(self) -> np.ndarray:
        """The values, with a dimension for each axis."""
        return np.reshape(self.values, [axis.size for axis in self.axes])


@dataclass(frozen=True)
class TableTerm(GridTerm):
    """Constant within each cell."""

    features: Names
    axes: tuple[Axis, ...]
    values: tuple[float, ...]  # the last axis runs fastest
    margins: tuple[Margin, ...] = ()  # shown with the main effects; scoring does not read them
    kind: Literal["table"] = "table"

    def __call__(self, columns: Columns) -> np.ndarray:
        return self.grid[tuple(axis(columns) for axis in self.axes)]

    def main_effects(self) -> Sequence[Term]:
        return [
            TableTerm(m.owner, tuple(axis for axis in self.axes if axis.owner == m.owner), m.values)
            for m in self.margins
        ]
