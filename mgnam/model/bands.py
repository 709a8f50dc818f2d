"""How well the training rows pin down a main effect."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mgnam.model.axes import ORDINARY, Quantity
from mgnam.model.terms import Names
from mgnam.schema.features import Columns


@dataclass(frozen=True)
class Band:
    """The 95% band of a centred main effect is its value, give or take a half-width.

    Scoring does not read it. A category has states only.
    """

    features: Names  # those of the main effect's term
    quantity: Quantity
    amounts: tuple[float, ...]  # rising
    half_widths: tuple[float, ...]  # at the amounts
    rows: tuple[int, ...]  # the training rows that lie nearest to each amount
    state_half_widths: tuple[float, ...]
    state_rows: tuple[int, ...]

    def __call__(self, columns: Columns) -> np.ndarray:
        """The half-width in each row."""
        amounts, states = self.quantity(columns)
        of_states = np.array([*self.state_half_widths, 0.0])[states]  # ORDINARY is the last
        if not self.amounts:
            return of_states
        of_amounts = np.interp(amounts, self.amounts, self.half_widths)
        return np.where(states == ORDINARY, of_amounts, of_states)
