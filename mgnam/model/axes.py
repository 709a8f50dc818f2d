"""What a table or a shape runs along: one feature, or a sum that carries a dominance.

In each row a quantity has an *amount*, or else a *state* that has no place among the amounts:
missing, a special value, or a category's level.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mgnam.schema.features import UNSEEN, Columns
from mgnam.sums.arithmetic import add

ORDINARY = -1  # the state of a row that has an amount
MISSING = 0


class _OneFeature:
    feature: str

    @property
    def rates(self) -> dict[str, int]:
        """How fast the quantity changes with each feature that it reads."""
        return {self.feature: 1}


@dataclass(frozen=True)
class Number(_OneFeature):
    """A numeric feature. Its states are missing, then each special value."""

    feature: str
    codes: tuple[float, ...] = ()
    kind: Literal["number"] = "number"

    @property
    def state_count(self) -> int:
        return 1 + len(self.codes)

    def __call__(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        amounts = columns[self.feature]
        states = np.where(np.isnan(amounts), MISSING, ORDINARY)
        for state, code in enumerate(self.codes, start=1):
            states[amounts == code] = state
        return amounts, states


@dataclass(frozen=True)
class Category(_OneFeature):
    """It has no amounts. Its states are missing, an unseen level, then each level."""

    feature: str
    levels: int
    kind: Literal["category"] = "category"

    @property
    def state_count(self) -> int:
        return 2 + self.levels

    def __call__(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        positions = columns[self.feature]
        states = np.nan_to_num(positions + (1 - UNSEEN), nan=MISSING)
        return positions, states.astype(np.intp)


@dataclass(frozen=True)
class Addend:
    number: Number
    sign: int
    fill: float  # stands in for a missing or special value

    def __call__(self, columns: Columns) -> np.ndarray:
        amounts, states = self.number(columns)
        return np.where(states == ORDINARY, amounts, self.fill)


@dataclass(frozen=True)
class Total:
    """A paired feature plus all that dominate it, each in its own direction. It has no states."""

    addends: tuple[Addend, ...]
    kind: Literal["total"] = "total"

    @property
    def state_count(self) -> int:
        return 0

    @property
    def rates(self) -> dict[str, int]:
        rates: dict[str, int] = {}
        for addend in self.addends:
            rates[addend.number.feature] = rates.get(addend.number.feature, 0) + addend.sign
        return rates

    def __call__(self, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
        total = add((a.sign for a in self.addends), (a(columns) for a in self.addends))
        return total, np.full(len(total), ORDINARY)


Quantity = Number | Category | Total


@dataclass(frozen=True)
class Axis:
    """A quantity, cut into cells.

    The first cells hold the amounts in order, each up to and including its edge. Cells for states
    follow them, though a state that training never saw borrows another's.
    """

    quantity: Quantity
    owner: tuple[str, ...]  # the feature, or the whole group of a paired one
    edges: tuple[float, ...]
    state_cells: tuple[int, ...]

    @cached_property
    def size(self) -> int:
        return 1 + max((len(self.edges), *self.state_cells))

    def __call__(self, columns: Columns) -> np.ndarray:
        """Each row's cell."""
        amounts, states = self.quantity(columns)
        cells = np.searchsorted(self._edges, amounts)
        return np.where(states == ORDINARY, cells, self._state_cells[states])

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.array(self.edges)

    @cached_property
    def _state_cells(self) -> np.ndarray:
        return np.array([*self.state_cells, 0])  # ORDINARY reaches the last
