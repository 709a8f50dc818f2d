"""What every summand of a model can do, whatever it is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from mgnam.schema.features import Columns

Names = tuple[str, ...]


class Term(ABC):
    """A function of some features.

    Each kind is a frozen dataclass of plain numbers and text, with a literal field `kind` by which
    a model file tells it apart, and is listed in `fitted.StoredTerm`.
    """

    features: Names  # identify it: terms with the same features are shown as one

    @abstractmethod
    def __call__(self, columns: Columns) -> np.ndarray:
        """Its value in each row. `columns` may hold its own features only."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of fitted values."""

    def main_effects(self) -> Sequence[Term]:
        """What an interaction holds of its features' own effects, each with a mean of zero."""
        return ()

    def knots(self, feature: str) -> Sequence[float]:
        """Rising values that follow the feature's distribution, for plots. There may be none."""
        return ()
