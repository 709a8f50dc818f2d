"""The term of a category: a weight for each level."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from mgnam.model.terms import Names, Term
from mgnam.schema.features import UNSEEN, Columns


@dataclass(frozen=True)
class LevelTerm(Term):
    """An unseen level and a missing value get zero."""

    features: Names
    category: str
    weights: tuple[float, ...]  # by the level's position
    kind: Literal["levels"] = "levels"

    def __call__(self, columns: Columns) -> np.ndarray:
        return self._table[self.codes(columns)]

    @property
    def size(self) -> int:
        return len(self.weights)

    def codes(self, columns: Columns) -> np.ndarray:
        return np.nan_to_num(columns[self.category], nan=UNSEEN).astype(np.intp)

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array([*self.weights, 0.0])  # UNSEEN reaches the last
